"""Moves tiles of a (batch, heads, length, dim) tensor between memory and an attention kernel.

A tile is some consecutive rows of one head. Whatever lies past the tensor's length or dim is read
as zero and never written, so the kernels work on whole power-of-two tiles at any size.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from ..card import card_of
from ..types import Block, Int, Tiled


class Strided(NamedTuple):
    """A tensor as a kernel sees it where there is no copy engine to work out the addresses."""

    pointer: torch.Tensor
    length: int
    dim: int
    batch_stride: int
    head_stride: int
    row_stride: int


def tile_width(dim: int) -> int:
    """A tile's sides are powers of two, and tl.dot needs them to be 16 or more."""
    return max(16, triton.next_power_of_2(dim))


def suits_tma(x: torch.Tensor) -> bool:
    # The TMA engine copies a whole tile into shared memory for one instruction, so the threads
    # spend no registers on addresses. Rows must align to 16 bytes. float32 gains nothing: without
    # Tensor Cores its tiles pass through registers anyway, and TMA makes them spill.
    steps = [stride * x.itemsize for stride in x.stride()[:3]]
    aligned = x.data_ptr() % 16 == 0 and all(0 < step < 2**40 and step % 16 == 0 for step in steps)
    return aligned and x.stride(3) == 1 and x.itemsize == 2 and card_of(x).uses_tma


def tiled(x: torch.Tensor, rows: int, tma: bool) -> TensorDescriptor | Strided:
    """Describe `x` to a kernel that takes it `rows` rows at a time, by TMA if it may and can."""
    if x.stride(3) != 1:
        x = x.clone(memory_format=torch.contiguous_format)  # rows are read in wide, unbroken runs
    if tma and suits_tma(x):
        return TensorDescriptor.from_tensor(x, [1, 1, rows, tile_width(x.shape[3])])
    return Strided(x, *x.shape[2:], *x.stride()[:3])


@triton.jit
def load_tile(
    x: Tiled, batch: Int, head: Int, first: Int, ROWS: tl.constexpr, DIM: tl.constexpr
) -> Block:
    """x[batch, head, first : first + ROWS], as (ROWS, DIM)."""
    if isinstance(x, tl.tensor_descriptor):
        tile = x.load([batch, head, first, 0]).reshape(ROWS, DIM)
    else:
        pointers, inside = _addresses(x, batch, head, first, ROWS, DIM)
        tile = tl.load(pointers, mask=inside, other=0.0)
    return tile


@triton.jit
def store_tile(x: Tiled, batch: Int, head: Int, first: Int, tile: Block) -> None:
    """x[batch, head, first : first + rows] = tile, rounded to x's dtype."""
    if isinstance(x, tl.tensor_descriptor):
        x.store([batch, head, first, 0], tile.to(x.dtype).reshape(x.block_shape))
    else:
        pointers, inside = _addresses(x, batch, head, first, tile.shape[0], tile.shape[1])
        tl.store(pointers, tile, mask=inside)


@triton.jit
def _addresses(
    x: Tiled, batch: Int, head: Int, first: Int, ROWS: tl.constexpr, DIM: tl.constexpr
) -> tuple[Block, Block]:
    # In 64 bits: a tensor may hold more than 2³¹ elements.
    batch, head, first = tl.cast(batch, tl.int64), tl.cast(head, tl.int64), tl.cast(first, tl.int64)
    corner = x.pointer + batch * x.batch_stride + head * x.head_stride + first * x.row_stride
    rows, columns = tl.arange(0, ROWS)[:, None], tl.arange(0, DIM)[None, :]
    inside = (rows < (x.length - first).to(tl.int32)) & (columns < x.dim)
    return corner + (rows.to(tl.int64) * x.row_stride + columns), inside
