"""Everything that a page's `exercises.py` describes its exercises with."""

from gpubook.learn._cases import Budget, Case, Descriptor, Out, cdiv, padded, randn, strides
from gpubook.learn._diagnose import Outcome
from gpubook.learn._exercise import Custom, can_compile
from gpubook.learn._kinds import CudaKernel, Function, TritonKernel
from gpubook.learn._prediction import Prediction
from gpubook.learn._race import Race
from gpubook.learn._verdict import Mistake

__all__ = [
    "Budget",
    "Case",
    "CudaKernel",
    "Custom",
    "Descriptor",
    "Function",
    "Mistake",
    "Out",
    "Outcome",
    "Prediction",
    "Race",
    "TritonKernel",
    "can_compile",
    "cdiv",
    "padded",
    "randn",
    "strides",
]
