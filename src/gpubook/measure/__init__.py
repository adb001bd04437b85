"""Check a result against a reference, time it, and report both. Each is imported on first use."""

from typing import TYPE_CHECKING

from gpubook.lazy import lazy_names

if TYPE_CHECKING:
    from gpubook.measure._benchmark import Case, benchmark, sweep
    from gpubook.measure._check import check
    from gpubook.measure._claim import claim
    from gpubook.measure._limits import copy_bandwidth, matmul_rate
    from gpubook.measure._memory import peak_memory
    from gpubook.measure._table import table
    from gpubook.measure._timing import Timing, time_calls

__all__ = [
    "Case",
    "Timing",
    "benchmark",
    "check",
    "claim",
    "copy_bandwidth",
    "matmul_rate",
    "peak_memory",
    "sweep",
    "table",
    "time_calls",
]

_HOMES = {
    **dict.fromkeys(["Case", "sweep"], "_benchmark"),
    **dict.fromkeys(["copy_bandwidth", "matmul_rate"], "_limits"),
    "peak_memory": "_memory",
    "Timing": "_timing",
    "time_calls": "_timing",
}
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
