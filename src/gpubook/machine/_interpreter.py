"""Decide whether Triton runs on the GPU or in its interpreter, and mend the interpreter."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gpubook.machine._hardware import gpus
from gpubook.machine._versions import require_recent
from gpubook.machine.architectures import Feature


def interpreting() -> bool:
    """Say whether Triton kernels run on the CPU, in Triton's interpreter."""
    return os.environ.get("TRITON_INTERPRET", "").lower() in ("1", "true", "on", "yes", "y")


def prepare_triton() -> None:
    """Switch to the interpreter unless this computer's GPU can run Triton kernels."""
    require_recent("triton")
    os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")  # 3.6's way; 3.9 warns unless told
    if find_spec("triton") and (interpreting() or not _runs_on_gpu()):
        use_interpreter()


def use_interpreter() -> None:
    """Make Triton run kernels on the CPU. This must come before `import triton`."""
    if "triton" in sys.modules and not interpreting():
        raise RuntimeError(
            "Triton was imported before its interpreter was switched on. Restart Python "
            "(in Jupyter: Kernel > Restart) and run the set-up cell first."
        )
    os.environ["TRITON_INTERPRET"] = "1"
    mend_interpreter()


def mend_interpreter() -> None:
    """Let an interpreted kernel loop up to a bound that is only known at run time.

    Before 3.7.1 the interpreter calls `int()` on a one-element array, which NumPy 2.4 refuses.
    """
    from triton.runtime import interpreter

    original = interpreter._patch_lang_tensor
    if original.__module__ == __name__:
        return

    def patch(tensor: Any, scope: Any) -> None:
        original(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))

    interpreter._patch_lang_tensor = patch


def _runs_on_gpu() -> bool:
    found = gpus()
    if not found:
        return False
    if found[0].has(Feature.BFLOAT16):
        return True
    # Triton does not support older cards, yet often works on them. Only a trial can tell, and it
    # needs a process of its own, since importing Triton here would settle the matter.
    trial = [sys.executable, str(Path(__file__).with_name("_trial_kernel.py"))]
    try:
        return subprocess.run(trial, capture_output=True, timeout=120).returncode == 0
    except subprocess.TimeoutExpired:
        return False
