"""The error messages of a faulty set-up, each with its cause and its cure."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpubook.machine.sets import CLOUD, choose


@dataclass(frozen=True)
class Diagnosis:
    """Why something failed, and what to do about it. `evidence` is the line that told."""

    cause: str
    cure: str
    evidence: str = ""


@dataclass(frozen=True)
class Symptom:
    """`cause` may quote the groups of `pattern` as {0}, {1}; `cure` may use {reinstall}."""

    pattern: str
    cause: str
    cure: str
    below: tuple[int, int] | None = None  # cannot be the cause from this compute capability on


NEWER_GPU = f"Use an A100, L4, RTX 30 or newer, or {CLOUD}."
_NO_PLAN = (
    r"No (?:valid )?execution plans|No valid engine configs|proposed a plan for this graph"
    r"|no plan in the list could be built"
)
_FIND_OUT = (
    "Remove operations until it builds, to find the one at fault. To see each engine's reason, run "
    "again with `CUDNN_LOGLEVEL_DBG=2 CUDNN_LOGDEST_DBG=stderr`."
)
# Frontend 1.35 ends a refusal with thousands of characters on engines that were never in question.
_OTHER_ENGINES = re.compile(r"; python engines declined: .*")

# The first match wins, so a cause comes before the vaguer messages that follow from it.
_SPECIFIC = (
    Symptom(
        r"Jupyter Book (\d[\w.]*) is installed",
        "Jupyter Book {0} reads neither _config.yml nor _toc.yml; the book needs version 1.",
        'Run `{pip} install "jupyter-book>=1.0.4,<2"`.',
    ),
    Symptom(
        r"CuPy failed to load libnvrtc\.so\.(\d+)",
        "This CuPy is cupy-cuda{0}x, but CUDA {0}'s libraries are not here, as happens with "
        "cupy-cuda12x on a CUDA 13 machine. CuPy imports anyway and fails at its first kernel.",
        "Run `{pip} uninstall cupy-cuda12x cupy-cuda13x`, then {reinstall}.",
    ),
    Symptom(
        r"Could not load library libnvrtc\.so\.(\d+)",
        "NVRTC {0}, the compiler with which cuDNN builds its kernels, is missing.",
        "Import torch before cudnn, as that loads its copy of NVRTC. Otherwise run {reinstall}.",
    ),
    Symptom(
        r"Failure finding \W?(lib\w+\.so)",
        "CuPy cannot find {0} for the CUDA version that it was built for.",
        "Run `{pip} uninstall cupy-cuda12x cupy-cuda13x`, then {reinstall}.",
    ),
    Symptom(
        r"\.bf16' requires \.target sm_80",
        "bfloat16 needs compute capability 8.0. A T4 lacks it, although "
        "torch.cuda.is_bf16_supported() says yes there, since it counts emulation.",
        "Use float16 or float32 on this GPU.",
    ),
    Symptom(
        r"Cannot call @triton\.jit'd outside of the scope of a kernel",
        "Triton's interpreter was switched on after Triton was imported, or a kernel was called "
        "without its [grid].",
        "Restart Python with `export TRITON_INTERPRET=1`, or run the page's set-up cell first.",
    ),
    Symptom(
        r"only 0-dimensional arrays can be converted",
        "Before Triton 3.7.1, its interpreter cannot loop up to a run-time bound under NumPy 2.4 "
        "or later.",
        "Call `gpubook.machine.use_interpreter()` before importing Triton, or run "
        '`{pip} install "numpy<2.4"`.',
    ),
    Symptom(
        r"out of resource: shared memory",
        "The kernel's tiles, times its stages, need more shared memory than this card has.",
        "Halve a block size or lower `num_stages`.",
    ),
    Symptom(
        r"Failed to find C compiler|Python\.h: No such file",
        "Triton builds each kernel's launcher with a C compiler and Python's headers, and one of "
        "them is missing.",
        "Run `sudo apt install gcc python3-dev`, or the same for your distribution.",
    ),
    Symptom(
        r"driver on your system is too old|cudaErrorInsufficientDriver|driver version is insuffic",
        "These packages were built for a newer CUDA than the driver supports.",
        "Update the driver to 580 or newer, or run {reinstall}.",
    ),
    Symptom(
        r"no kernel image is available|NO_BINARY_FOR_GPU|not compiled with CUDA",
        "These packages hold no code for this GPU.",
        "Run {reinstall}.",
    ),
    Symptom(
        r"out of memory|OutOfMemoryError|cudaErrorMemoryAllocation",
        "The GPU's memory is full.",
        "Run `nvidia-smi` to see what holds it. Each open notebook keeps its share until its "
        "kernel is shut down.",
    ),
    Symptom(
        r"cuDNN version incompatibility|SUBLIBRARY_(?:VERSION_MISMATCH|LOADING_FAILED)",
        "Parts of two cuDNN versions were loaded, usually one of them through LD_LIBRARY_PATH.",
        "Run `unset LD_LIBRARY_PATH`.",
    ),
)
_VAGUE = (
    Symptom(
        _NO_PLAN,
        "cuDNN has no kernel for this graph on this GPU. Its SDPA needs compute capability 8.0, "
        "so a T4 or V100 always answers this way.",
        f"{NEWER_GPU} If the graph is not attention: {_FIND_OUT}",
        below=(8, 0),
    ),
    Symptom(
        _NO_PLAN,
        "cuDNN has no kernel for this graph on this GPU.",
        _FIND_OUT,
    ),
    Symptom(
        r"No module named '([\w.]+)'",
        "The module {0} is not installed.",
        "Run {reinstall}.",
    ),
    Symptom(
        r"(lib[\w.+-]+): cannot open shared object file",
        "The library {0} is missing.",
        "Run {reinstall}.",
    ),
    # Last, because newer frontends print this as a warning beside whatever else goes wrong.
    Symptom(
        r"Multiple libcudart libraries found",
        "The CUDA 12 and CUDA 13 runtimes are both visible, and cuDNN's frontend must pick one.",
        "Run `export CUDNN_FRONTEND_CUDART_LIB_NAME=libcudart.so.13` (.12 for the cu12 set). "
        "Frontend 1.23 lacks that setting: take the other CUDA out of LD_LIBRARY_PATH and "
        "/etc/ld.so.conf.d instead.",
    ),
)


def diagnose(
    text: str, capability: tuple[int, int] | None = None, mistakes: Sequence[Symptom] = ()
) -> Diagnosis | None:
    """Return the likely cause of the error `text`, on a GPU of `capability` if that is known.

    `mistakes` are further symptoms, of faulty code, to try before the vague ones.
    """
    text = _OTHER_ENGINES.sub("", text)
    for symptom in (*_SPECIFIC, *mistakes, *_VAGUE):
        if symptom.below and capability and capability >= symptom.below:
            continue
        if match := re.search(symptom.pattern, text):
            cure = symptom.cure.format(pip=_pip(), reinstall=reinstall())
            line = text.split("\n")[text.count("\n", 0, match.start())]
            return Diagnosis(symptom.cause.format(*match.groups()), cure, line.strip())
    return None


def reinstall() -> str:
    """Return the command that gives this Python the packages that suit this computer."""
    if _made_by_make():
        return "`rm -rf .venv && make setup` in the checkout"
    return f'`pip install --force-reinstall ".[{choose().name}]"` in the checkout'


def install() -> str:
    """Return the command that adds the packages that suit this computer."""
    if _made_by_make():
        return "`make setup GPUBOOK_SET=auto` in the checkout"
    return f'`pip install ".[{choose().name}]"` in the checkout'


def _pip() -> str:
    if not _made_by_make():
        return "pip"
    # That environment has no pip, and uv is in the checkout unless the computer had one.
    return ".uv/bin/uv pip" if Path(sys.prefix, "../.uv/bin/uv").exists() else "uv pip"


def _made_by_make() -> bool:
    return Path(sys.prefix, "gpubook.json").exists()
