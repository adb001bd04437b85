"""Runs benchmarks in a child process, since a kernel that faults ruins its whole process."""

import multiprocessing
import os
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from importlib import import_module
from typing import Any

from gpubook import machine
from gpubook.bench._rows import Row
from gpubook.graphs.quiet import hide_compiler_warnings

Outcome = list[dict[str, Any]] | str  # each case's figures, or why there are none


def measure(rows: Iterable[Row]) -> Iterator[tuple[Row, Outcome]]:
    """Yield each row's outcome in turn. After a failure the rest get a fresh process."""
    waiting = list(rows)
    while waiting:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
            outcome: Outcome = []
            while waiting and not isinstance(outcome, str):
                row = waiting.pop(0)
                try:
                    outcome = child.submit(_measure_here, row.cases).result()
                except BrokenExecutor:
                    outcome = "its process died. The lines above may say why."
                yield row, outcome


def _measure_here(cases: str) -> Outcome:
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # choosing a BLAS library logs a warning
    warnings.filterwarnings("ignore", "Attempting to run cuBLAS")  # autograd's thread, first use
    hide_compiler_warnings()
    from gpubook.bench._case import Case, run_case

    module, function = cases.split(":")
    try:
        if machine.gpus():
            import_module("torch").manual_seed(0)
        generate = getattr(import_module(module, __package__), function)
        return [run_case(case) if isinstance(case, Case) else case for case in generate()]
    except AssertionError as mismatch:
        return str(mismatch)
    except Exception as error:
        if "out of memory" in str(error):
            return "the GPU ran out of memory. Close other programs that use it; see nvidia-smi."
        return f"{type(error).__name__}: {error}"
