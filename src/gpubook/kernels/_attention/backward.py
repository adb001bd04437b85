"""FlashAttention's backward pass, which makes each tile of weights again instead of storing it.

With weights P = softmax(scale · QKᵀ) and output O = PV, the chain rule gives

    dV = Pᵀ dO      dP = dO Vᵀ      dS = P ∘ (dP − δ)      dQ = scale · dS K      dK = scale · dSᵀ Q

where δ, a row's sum of P ∘ dP, equals its sum of O ∘ dO. dQ sums over keys, but dK and dV sum over
queries, so each sum gets a kernel. Both compute P and dP: seven matmuls where five would do. In
return no two programs write to one place, so there are no atomics and results are repeatable.
"""

import torch
import triton
import triton.language as tl

from ..types import Float, Int, Pointer, Tiled
from .head_tiles import load_tile, store_tile, tiled
from .plan import (
    LOG2_E,
    grid_over,
    launch_options,
    my_tile,
    per_query,
    per_query_offsets,
    plan_for,
    visible_keys,
)
from .softmax import Lse


@triton.jit(do_not_specialize=["heads", "group", "q_length", "k_length", "reach"])
def _dq_kernel(
    Q: Tiled, K: Tiled, V: Tiled, Out: Tiled, DOut: Tiled, DQ: Tiled, lse: Lse, deltas: Pointer,
    scale: Float, heads: Int, group: Int, q_length: Int, k_length: Int, reach: Int,
    QUERIES: tl.constexpr, KEYS: tl.constexpr, DIM: tl.constexpr,
) -> None:  # fmt: skip
    """One program keeps one tile of queries and walks along the keys, as in the forward pass."""
    batch, head, first = my_tile(heads, heads, q_length, QUERIES, LAST_FIRST=True)
    seen, bounds = visible_keys(first, reach, k_length, QUERIES, KEYS)
    out = load_tile(Out, batch, head, first, QUERIES, DIM)
    d_out = load_tile(DOut, batch, head, first, QUERIES, DIM)
    delta = tl.sum(out.to(tl.float32) * d_out.to(tl.float32), axis=1)

    rows = per_query_offsets(batch, head, first, heads, q_length, QUERIES)
    tl.store(deltas + rows, delta)  # for the other kernel
    top, log_total = tl.load(lse.top + rows), tl.load(lse.log_total + rows)
    q = load_tile(Q, batch, head, first, QUERIES, DIM)

    dq = tl.zeros([QUERIES, DIM], tl.float32)
    for MASKED in tl.static_range(2):
        for start in range(bounds[MASKED], bounds[MASKED + 1], KEYS):
            k = load_tile(K, batch, head // group, start, KEYS, DIM)
            v = load_tile(V, batch, head // group, start, KEYS, DIM)
            scores = tl.dot(q, k.T, input_precision="ieee")  # (QUERIES, KEYS)
            if MASKED:
                keys = start + tl.arange(0, KEYS)
                scores = tl.where(keys[None, :] < seen[:, None], scores, -float("inf"))
            weights = tl.exp2((scores - top[:, None]) * (scale * LOG2_E) - log_total[:, None])
            d_scores = weights * (tl.dot(d_out, v.T, input_precision="ieee") - delta[:, None])
            dq = tl.dot(d_scores.to(k.dtype), k, dq, input_precision="ieee")
    store_tile(DQ, batch, head, first, dq * scale)


@triton.jit(do_not_specialize=["heads", "group", "q_length", "k_length", "reach"])
def _dkv_kernel(
    Q: Tiled, K: Tiled, V: Tiled, DOut: Tiled, DK: Tiled, DV: Tiled, lse: Lse, deltas: Pointer,
    scale: Float, heads: Int, group: Int, q_length: Int, k_length: Int, reach: Int,
    QUERIES: tl.constexpr, KEYS: tl.constexpr, DIM: tl.constexpr,
) -> None:  # fmt: skip
    """One program keeps one tile of keys, and walks along the queries of every head that uses it.

    It computes Pᵀ and dSᵀ directly, as (KEYS, QUERIES): transposing a result would cost a trip
    through shared memory.
    """
    kv_heads = heads // group
    batch, kv_head, first = my_tile(kv_heads, kv_heads, k_length, KEYS, LAST_FIRST=False)
    k = load_tile(K, batch, kv_head, first, KEYS, DIM)
    v = load_tile(V, batch, kv_head, first, KEYS, DIM)
    first_to_see = first + tl.arange(0, KEYS) - reach  # the first query that sees each key
    # In tiles of queries: the walk starts on the diagonal, which needs a mask, and goes on below.
    begin, end = tl.maximum(first - reach, 0) // QUERIES, tl.cdiv(q_length, QUERIES)
    below = tl.cdiv(tl.maximum(first + KEYS - 1 - reach, 0), QUERIES)
    bounds = (begin, tl.minimum(below, end), end)

    dk = tl.zeros([KEYS, DIM], tl.float32)
    dv = tl.zeros([KEYS, DIM], tl.float32)
    for BELOW in tl.static_range(2):
        # One loop over heads and tiles together, so that loads run ahead from head to head.
        for step in range(bounds[BELOW] * group, bounds[BELOW + 1] * group):
            head, start = kv_head * group + step % group, step // group * QUERIES
            q = load_tile(Q, batch, head, start, QUERIES, DIM)
            d_out = load_tile(DOut, batch, head, start, QUERIES, DIM)
            # Past the last query d_out and delta are zero, so nothing is added.
            rows = per_query_offsets(batch, head, start, heads, q_length, QUERIES)
            top, log_total = tl.load(lse.top + rows), tl.load(lse.log_total + rows)
            delta = tl.load(deltas + rows)

            scores = tl.dot(k, q.T, input_precision="ieee")  # (KEYS, QUERIES)
            if not BELOW:
                queries = start + tl.arange(0, QUERIES)
                scores = tl.where(queries[None, :] >= first_to_see[:, None], scores, -float("inf"))
            weights = tl.exp2((scores - top[None, :]) * (scale * LOG2_E) - log_total[None, :])
            d_scores = weights * (tl.dot(v, d_out.T, input_precision="ieee") - delta[None, :])
            dv = tl.dot(weights.to(q.dtype), d_out, dv, input_precision="ieee")
            dk = tl.dot(d_scores.to(q.dtype), q, dk, input_precision="ieee")
    store_tile(DK, batch, kv_head, first, dk * scale)
    store_tile(DV, batch, kv_head, first, dv)


def backward(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    out: torch.Tensor,
    lse: Lse,
    d_out: torch.Tensor,
    scale: float,
    reach: int,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The gradients of q, k and v, from the forward pass's results and the output's gradient."""
    _, heads, q_length, dim = q.shape
    _, kv_heads, k_length, _ = k.shape
    dq, dk, dv = q.new_empty(q.shape), k.new_empty(k.shape), v.new_empty(v.shape)
    if q.numel() == 0 or k.numel() == 0:
        return dq.zero_(), dk.zero_(), dv.zero_()
    deltas = per_query(q)
    shared = (lse, deltas, scale, heads, heads // kv_heads, q_length, k_length, reach)
    plan = plan_for(q)
    with torch.cuda.device_of(q):
        queries, keys, tma = plan.dq.queries, plan.dq.keys, plan.dq.tma
        _dq_kernel[grid_over(q, queries)](
            tiled(q, queries, tma), tiled(k, keys, tma), tiled(v, keys, tma),
            tiled(out, queries, tma), tiled(d_out, queries, tma), tiled(dq, queries, tma),
            *shared, **launch_options(plan.dq, dim),
        )  # fmt: skip
        queries, keys, tma = plan.dkv.queries, plan.dkv.keys, plan.dkv.tma
        _dkv_kernel[grid_over(k, keys)](
            tiled(q, queries, tma), tiled(k, keys, tma), tiled(v, keys, tma),
            tiled(d_out, queries, tma), tiled(dk, keys, tma), tiled(dv, keys, tma),
            *shared, **launch_options(plan.dkv, dim),
        )  # fmt: skip
    return dq, dk, dv
