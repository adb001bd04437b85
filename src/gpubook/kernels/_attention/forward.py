"""FlashAttention's forward pass: softmax(scale · QKᵀ)V, with the scores never leaving the chip."""

import torch
import triton
import triton.language as tl

from ..types import Float, Int, Tiled
from .head_tiles import load_tile, store_tile, tiled
from .plan import (
    LOG2_E,
    grid_over,
    heads_together,
    launch_options,
    my_tile,
    per_query_offsets,
    plan_for,
    visible_keys,
)
from .softmax import Lse, inverse, store_lse, weigh


# Left alone, Triton compiles afresh for an integer that is 1 or a multiple of 16.
@triton.jit(do_not_specialize=["heads", "group", "q_length", "k_length", "reach", "together"])
def _attention_kernel(
    Q: Tiled, K: Tiled, V: Tiled, Out: Tiled, lse: Lse,
    scale: Float, heads: Int, group: Int, q_length: Int, k_length: Int, reach: Int, together: Int,
    QUERIES: tl.constexpr, KEYS: tl.constexpr, DIM: tl.constexpr, ONE_LOOP: tl.constexpr,
) -> None:  # fmt: skip
    """One program keeps one tile of queries, and walks along the keys that they see."""
    batch, head, first = my_tile(heads, together, q_length, QUERIES, LAST_FIRST=True)
    seen, bounds = visible_keys(first, reach, k_length, QUERIES, KEYS)
    scale *= LOG2_E
    q = load_tile(Q, batch, head, first, QUERIES, DIM)

    top = tl.full([QUERIES], -3e38, tl.float32)  # not -inf, since -inf minus -inf is NaN
    total = tl.zeros([QUERIES], tl.float32)
    out = tl.zeros([QUERIES, DIM], tl.float32)
    if ONE_LOOP:  # if this loop could take no step, the assembler would await each product singly
        bounds = (0, bounds[1], tl.maximum(bounds[2], 1))
    # One body makes a loop with no mask, then a loop with one. With ONE_LOOP, the second does all.
    for MASKED in tl.static_range(ONE_LOOP, 2):
        for start in range(0 if ONE_LOOP else bounds[MASKED], bounds[MASKED + 1], KEYS):
            k = load_tile(K, batch, head // group, start, KEYS, DIM)
            scores = tl.dot(q, k.T, input_precision="ieee")  # (QUERIES, KEYS); ieee: never TF32
            if start >= bounds[1] if ONE_LOOP else MASKED:
                keys = start + tl.arange(0, KEYS)
                scores = tl.where(keys[None, :] < seen[:, None], scores, -float("inf"))
            weights, shrink, top = weigh(scores, tl.max(scores, axis=1), top, scale)
            total = total * shrink + tl.sum(weights, axis=1)
            v = load_tile(V, batch, head // group, start, KEYS, DIM)
            out = tl.dot(weights.to(v.dtype), v, out * shrink[:, None], input_precision="ieee")

    store_tile(Out, batch, head, first, out * inverse(total)[:, None])
    rows = per_query_offsets(batch, head, first, heads, q_length, QUERIES)
    store_lse(lse, rows, top, total, scale)


def launch(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, out: torch.Tensor, lse: Lse,
    scale: float, reach: int,
) -> None:  # fmt: skip
    """Fill `out` and `lse` with the portable kernel, which takes any input on any card."""
    _, heads, q_length, dim = q.shape
    _, kv_heads, k_length, _ = k.shape
    plan = plan_for(q)
    tiles = plan.forward
    queries, keys, tma = tiles.queries, tiles.keys, tiles.tma
    _attention_kernel[grid_over(q, queries)](
        tiled(q, queries, tma), tiled(k, keys, tma), tiled(v, keys, tma),
        tiled(out, queries, tma), lse,
        scale, heads, heads // kv_heads, q_length, k_length, reach, heads_together(q, k),
        ONE_LOOP=int(plan.one_loop), **launch_options(tiles, dim),
    )  # fmt: skip
