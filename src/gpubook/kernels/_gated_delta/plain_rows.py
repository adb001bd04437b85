"""The one layout that the chunked kernels are compiled for, and copies that bring tensors into it.

Triton compiles other code for other strides, and on Hopper its assembler gets some of that code
wrong. So the kernels see only rows that are unbroken, aligned, and a multiple of 16 long.
"""

import torch
from torch import Tensor


def padded(dim: int) -> int:
    return dim + -dim % 16


def has_plain_rows(x: Tensor) -> bool:
    sizes = (x.data_ptr(), x.shape[3], *x.stride()[:3])
    return x.stride(3) == 1 and all(size % 16 == 0 for size in sizes)


def with_plain_rows(x: Tensor, rows: int, dtype: torch.dtype) -> Tensor:
    """`x` itself if it will do, or else a copy in the corner of a block of zeros."""
    if has_plain_rows(x) and (x.shape[2], x.dtype) == (rows, dtype):
        return x
    copy = x.new_zeros((*x.shape[:2], rows, padded(x.shape[3])), dtype=dtype)
    copy[:, :, : x.shape[2], : x.shape[3]] = x
    return copy
