"""The online softmax of attention's forward kernels, and the LSE that it leaves for the backward.

A weight is exp2(score · scale − top), which is one fused multiply-add and one exponential. `top` is
the row's largest score times the scale, rounded, whereas the fused product is not rounded. The two
differ by up to half a unit in top's last place, and near 1e10 that overflows the exponential.

So a row with a huge top uses the next power of two as its scale, with which products are exact.
That changes no weight: float32's scores lie so far apart there that each is 1 or next to 0.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from ..types import Block, Float
from .plan import per_query

_HUGE = tl.constexpr(2.0**27)


class Lse(NamedTuple):
    """Each query's log-sum-exp, in two parts: a huge `top` would swallow what is added to it.

    A weight over the row's total is exp2((score − top) · scale − log_total).
    """

    top: torch.Tensor
    log_total: torch.Tensor


def new_lse(q: torch.Tensor) -> Lse:
    return Lse(per_query(q), per_query(q))


@triton.jit
def _row_scale(top: Block, scale: Float) -> Block:
    bits = tl.cast(scale, tl.float32).to(tl.int32, bitcast=True)
    power_of_two = ((bits + 0x007FFFFF) & 0x7F800000).to(tl.float32, bitcast=True)
    return tl.where(tl.abs(top) < _HUGE, scale, power_of_two)


@triton.jit
def weigh(scores: Block, largest: Block, top: Block, scale: Float) -> tuple[Block, Block, Block]:
    """Turn a tile of scores (queries, keys), of which each row's `largest` is known, into weights.

    Also returns the factor by which all earlier weights must shrink, and the new running maximum.
    """
    new_top = tl.maximum(top, largest * _row_scale(largest * scale, scale))
    shrink = tl.exp2(top - new_top)
    weights = tl.exp2(scores * _row_scale(new_top, scale)[:, None] - new_top[:, None])
    return weights, shrink, new_top


@triton.jit
def inverse(total: Block) -> Block:
    """What the outputs are multiplied by. A query that sees no key gives zeros, not 0/0."""
    return 1 / tl.where(total == 0, 1.0, total)


@triton.jit
def store_lse(lse: Lse, rows: Block, top: Block, total: Block, scale: Float) -> None:
    top, total = tl.where(total == 0, 0.0, top), tl.where(total == 0, 1.0, total)
    row_scale = _row_scale(top, scale)
    unscaled = top / row_scale
    tl.store(lse.top + rows, unscaled)
    tl.store(lse.log_total + rows, tl.log2(total) - tl.fma(unscaled, row_scale, -top))
