"""Measure the two ceilings of this GPU: how fast it moves bytes, and how fast it multiplies."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from gpubook import machine
from gpubook.measure._precision import precision_of
from gpubook.measure._timing import time_calls


@dataclass(frozen=True)
class Limit:
    """A measured ceiling, in bytes or operations a second."""

    name: str
    rate: float


@cache
def copy_bandwidth() -> float:
    """Return the bytes a second, read plus written, of a large copy within GPU memory."""
    torch = _torch()
    source = torch.rand(2**27, device="cuda")  # 512 MiB, many times any L2 cache
    copy = partial(torch.empty_like(source).copy_, source)
    return 2 * source.nbytes / time_calls({"copy": copy})["copy"].median


def matmul_rate(dtype: Any = "bfloat16") -> float:
    """Return the operations a second of a large cuBLAS matmul in `dtype`, "tf32" or "fp8"."""
    return _matmul_rate(precision_of(dtype).name)


@cache
def _matmul_rate(name: str) -> float:
    torch = _torch()
    n = 4096 if name in ("float64", "float32") or machine.missing("sm80") else 8192
    dtype = getattr(torch, "float32" if name == "tf32" else name)
    a, b = (torch.randn(n, n, device="cuda").to(dtype) for _ in range(2))
    multiply = partial(torch.mm, a, b.T)
    if name.startswith("float8"):
        one = torch.ones((), device="cuda")
        options = {"out_dtype": torch.bfloat16, "use_fast_accum": True}
        multiply = partial(torch._scaled_mm, a, b.T, one, one, **options)
    before = torch.backends.cuda.matmul.allow_tf32
    torch.backends.cuda.matmul.allow_tf32 = name == "tf32"
    try:
        return 2 * n**3 / time_calls({"matmul": multiply}, seconds=0.03)["matmul"].median
    finally:
        torch.backends.cuda.matmul.allow_tf32 = before


def _torch() -> Any:
    if lacks := machine.missing("gpu"):
        raise RuntimeError(f"Measuring a GPU's limits needs {lacks[0]}. Run `gpubook doctor`.")
    import torch

    return torch
