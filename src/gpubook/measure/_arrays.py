"""Treat NumPy, CuPy and torch arrays alike, without importing a library that is not in use."""

import sys
from typing import Any

import numpy as np


def library(array: object) -> str:
    """Return "torch", "cupy" or, for anything else, "numpy"."""
    for name, kind in (("torch", "Tensor"), ("cupy", "ndarray")):
        if isinstance(array, getattr(sys.modules.get(name), kind, ())):
            return name
    return "numpy"


def on_gpu(array: Any) -> bool:
    """Say whether an array lives in GPU memory."""
    return library(array) == "cupy" or (library(array) == "torch" and array.is_cuda)


def arrays_in(result: Any) -> list[Any]:
    """Return the array that a call gave, or all those in the tuple, list or dictionary it gave."""
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, tuple | list):
        return [array for item in result for array in arrays_in(item)]
    return [result] if hasattr(result, "dtype") else []


def is_several(result: Any) -> bool:
    """Say whether this is a collection of results, and not one array or one list of numbers."""
    if isinstance(result, tuple | list):
        return any(array.ndim or library(array) != "numpy" for array in arrays_in(result))
    return isinstance(result, dict)


def as_array(value: Any, name: str) -> Any:
    """Return an array as it is, and numbers or lists of them as a NumPy array."""
    if library(value) != "numpy":
        return value
    array = np.asarray(value)
    if array.dtype.kind in "OUS":
        advice = " Does the function return its result?" if value is None else ""
        raise TypeError(
            f"`{name}` must be an array of numbers, not {type(value).__name__}.{advice}"
        )
    return array


def type_name(dtype: Any) -> str:
    """Return a data type's plain name, such as "bfloat16", whichever library it comes from."""
    return getattr(dtype, "__name__", None) or str(dtype).removeprefix("torch.")


def widen(array: Any, dtype: str, *, to_gpu: bool) -> Any:
    """Convert to `dtype`: as a torch tensor on the GPU, or else as a NumPy array."""
    if library(array) == "torch":
        wide = array.detach().to(getattr(sys.modules["torch"], dtype))
        return wide.cuda() if to_gpu else wide.cpu().numpy()
    wide = array.astype(dtype)
    if not to_gpu:
        return wide.get() if library(array) == "cupy" else wide
    torch = sys.modules["torch"]
    return torch.from_dlpack(wide) if library(array) == "cupy" else torch.as_tensor(wide).cuda()
