"""From NumPy to cuDNN: the plumbing that the book's pages share, and its tuned kernels.

Every name is imported on first use, so `import gpubook` is quick and loads no GPU library.
"""

from typing import TYPE_CHECKING

from gpubook.lazy import lazy_names

if TYPE_CHECKING:
    from gpubook._page import setup
    from gpubook.figures import picture
    from gpubook.machine.explanation import explain
    from gpubook.measure import Case, benchmark, check, claim, sweep, table

__all__ = ["Case", "benchmark", "check", "claim", "explain", "picture", "setup", "sweep", "table"]

_HOMES = dict.fromkeys(__all__, "measure") | {
    "explain": "machine.explanation",
    "picture": "figures",
    "setup": "_page",
}
_PACKAGES = ("figures", "graphs", "kernels", "learn", "machine", "measure", "model")
__getattr__, __dir__ = lazy_names(__name__, _HOMES, _PACKAGES)
