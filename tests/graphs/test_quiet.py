"""CuTe DSL's warnings about the frontend's source are hidden, and no others are."""

import os
import subprocess
import sys

import pytest

from gpubook import machine

pytestmark = pytest.mark.skipif(
    not machine.versions().get("cute-dsl", "").startswith("4.9."), reason="needs CuTe DSL 4.9"
)

PROGRAM = """
import sys, warnings
if sys.argv[1] == "quiet":
    from gpubook.graphs.quiet import hide_compiler_warnings
    hide_compiler_warnings()
import cutlass
from cutlass import cute
from cutlass.base_dsl.common import DSLDeprecationWarning

@cute.jit
def remainder(a: cutlass.Int32, b: cutlass.Int32):
    cute.printf(a % b)

cute.compile(remainder, cutlass.Int32(7), cutlass.Int32(2))
warnings.warn_explicit("theirs", DSLDeprecationWarning, "/site/cudnn/kernel.py", 1)
warnings.warn_explicit("mine", DSLDeprecationWarning, "/home/kernel.py", 1)
"""


@pytest.mark.parametrize("mode", ["quiet", "plain"])
def test_only_warnings_about_the_readers_code_remain(tmp_path, mode):
    (tmp_path / "program.py").write_text(PROGRAM)
    variables = {k: v for k, v in os.environ.items() if k != "CUTE_DSL_COMPILER_OPT"}
    variables |= {"CUTE_DSL_ARCH": "sm_90a", "CUTE_DSL_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, tmp_path / "program.py", mode]
    said = subprocess.run(command, env=variables, capture_output=True, text=True).stderr
    assert "Warning: mine" in said
    assert ("DivmodMigration" in said, "Warning: theirs" in said) == (mode == "plain",) * 2
