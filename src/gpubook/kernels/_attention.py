"""FlashAttention's forward pass: softmax(scale · QKᵀ)V, with the scores never leaving the chip."""

from typing import Any

import torch
import triton
import triton.language as tl

from ._attention_inputs import check_dim, check_heads, checked_scale
from ._attention_plan import (
    LOG2_E,
    grid_over,
    heads_together,
    launch_options,
    my_tile,
    per_query,
    per_query_offsets,
    plan_for,
    visible_keys,
)
from ._head_tiles import load_tile, store_tile, suits_tma, tile_width, tiled
from ._inputs import INTERPRETED, check_same_device, check_same_dtype, check_tensor
from ._types import Block, Float, Int, Pointer, Tiled

_MAX_LENGTH = 2**29  # positions, and sums of a few of them, are 32-bit


@triton.jit
def _online_softmax(
    scores: Block, top: Block, total: Block, scale: Float
) -> tuple[Block, Block, Block, Block]:
    """Fold one tile of scores (queries, keys) into each row's running maximum and running sum.

    Returns the tile's weights, and the factor by which all earlier weights must shrink now that
    the maximum may have grown.
    """
    # Scaling here, and not before, lets one fused multiply-add both scale and subtract.
    new_top = tl.maximum(top, tl.max(scores, axis=1) * scale)
    weights = tl.exp2(scores * scale - new_top[:, None])
    shrink = tl.exp2(top - new_top)
    return weights, shrink, new_top, total * shrink + tl.sum(weights, axis=1)


# Left alone, Triton compiles afresh for an integer that is 1 or a multiple of 16.
@triton.jit(do_not_specialize=["heads", "group", "q_length", "k_length", "reach", "together"])
def _attention_kernel(
    Q: Tiled, K: Tiled, V: Tiled, Out: Tiled, log_totals: Pointer,
    scale: Float, heads: Int, group: Int, q_length: Int, k_length: Int, reach: Int, together: Int,
    QUERIES: tl.constexpr, KEYS: tl.constexpr, DIM: tl.constexpr, ONE_LOOP: tl.constexpr,
) -> None:  # fmt: skip
    """One program keeps one tile of queries, and walks along the keys that they see."""
    batch, head, first = my_tile(heads, together, q_length, QUERIES, LAST_FIRST=True)
    seen, bounds = visible_keys(first, reach, k_length, QUERIES, KEYS)
    q = load_tile(Q, batch, head, first, QUERIES, DIM)

    top = tl.full([QUERIES], -3e38, tl.float32)  # not -inf, since -inf minus -inf is NaN
    total = tl.zeros([QUERIES], tl.float32)
    out = tl.zeros([QUERIES, DIM], tl.float32)
    # One body makes a loop with no mask, then a loop with one. With ONE_LOOP, the second does all.
    for MASKED in tl.static_range(ONE_LOOP, 2):
        for start in range(0 if ONE_LOOP else bounds[MASKED], bounds[MASKED + 1], KEYS):
            k = load_tile(K, batch, head // group, start, KEYS, DIM)
            scores = tl.dot(q, k.T, input_precision="ieee")  # (QUERIES, KEYS); ieee: never TF32
            if start >= bounds[1] if ONE_LOOP else MASKED:
                keys = start + tl.arange(0, KEYS)
                scores = tl.where(keys[None, :] < seen[:, None], scores, -float("inf"))
            weights, shrink, top, total = _online_softmax(scores, top, total, scale * LOG2_E)
            v = load_tile(V, batch, head // group, start, KEYS, DIM)
            out = tl.dot(weights.to(v.dtype), v, out * shrink[:, None], input_precision="ieee")

    total = tl.where(total == 0, 1.0, total)  # a query that sees no key gives zeros, not 0/0
    store_tile(Out, batch, head, first, out * (1 / total)[:, None])
    # One number a query is all that the backward pass needs to make the weights again.
    rows = per_query_offsets(batch, head, first, heads, q_length, QUERIES)
    tl.store(log_totals + rows, top + tl.log2(total))


def launch(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, out: torch.Tensor, log_totals: torch.Tensor,
    scale: float, reach: int,
) -> None:  # fmt: skip
    """Fill `out` and `log_totals` with the portable kernel, which takes any input on any card."""
    _, heads, q_length, dim = q.shape
    _, kv_heads, k_length, _ = k.shape
    plan = plan_for(q)
    tiles = plan.forward
    _attention_kernel[grid_over(q, tiles.queries)](
        tiled(q, tiles.queries), tiled(k, tiles.keys), tiled(v, tiles.keys),
        tiled(out, tiles.queries), log_totals,
        scale, heads, heads // kv_heads, q_length, k_length, reach, heads_together(q, k),
        ONE_LOOP=int(plan.one_loop), **launch_options(tiles, dim),
    )  # fmt: skip


def suits_hopper(*tensors: torch.Tensor) -> bool:
    """Whether the kernel of `_attention_hopper` can take these inputs and this output."""
    # Gluon has no interpreter, and its names still change from one Triton to the next.
    has_gluon = not INTERPRETED and triton.__version__.startswith("3.6.")
    return has_gluon and all(suits_tma(x) and tile_width(x.shape[3]) == 128 for x in tensors)


def _forward(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, scale: float, reach: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """The output, and log₂ of each query's softmax denominator."""
    out = q.new_empty(q.shape)
    log_totals = per_query(q)
    if q.numel() == 0 or k.numel() == 0:
        return out.zero_(), log_totals
    with torch.cuda.device_of(q):
        if suits_hopper(q, k, v, out):
            from . import _attention_hopper

            _attention_hopper.launch(q, k, v, out, log_totals, scale, reach)
        else:
            launch(q, k, v, out, log_totals, scale, reach)
    return out, log_totals


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, scale: float, reach: int
    ) -> torch.Tensor:
        out, log_totals = _forward(q, k, v, scale, reach)
        ctx.save_for_backward(q, k, v, out, log_totals)
        ctx.scale, ctx.reach = scale, reach
        return out

    @staticmethod
    def backward(ctx: Any, d_out: torch.Tensor) -> Any:
        from ._attention_backward import backward  # a page that only infers never imports it

        if torch.is_grad_enabled():
            raise ValueError("attention has no second derivative, so create_graph must be False.")
        q, k, v, out, log_totals = ctx.saved_tensors
        return *backward(q, k, v, out, log_totals, d_out, ctx.scale, ctx.reach), None, None


def attention(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    *,
    causal: bool = False,
    scale: float | None = None,
) -> torch.Tensor:
    """softmax(scale · QKᵀ)V on (batch, heads, length, dim) tensors. It is differentiable.

    k and v may have fewer heads than q, and another length. A causal mask aligns bottom-right: the
    last query sees every key. A query that sees no key gives zeros. `scale` defaults to 1/√dim.
    """
    _check(q, k, v, causal)
    scale = checked_scale(scale, q.shape[3])
    # The kernel scales a score after masking it and after taking the maximum, so it needs a
    # positive scale. Any other is moved into q.
    if scale < 0:
        q, scale = -q, -scale
    if scale < torch.finfo(torch.float32).tiny:
        q, scale = q * scale, 1.0
    reach = k.shape[2] - q.shape[2] if causal else k.shape[2]  # query i sees keys 0 to i + reach
    return _Attention.apply(q, k, v, scale, reach)


def _check(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool) -> None:
    for name, tensor in {"q": q, "k": k, "v": v}.items():
        check_tensor(name, tensor, ("batch", "heads", "length", "dim"), differentiable=True)
        if tensor.shape[2] > _MAX_LENGTH:
            raise ValueError(f"{name} has length {tensor.shape[2]}. The limit is {_MAX_LENGTH}.")
    check_same_device(q=q, k=k, v=v)
    check_same_dtype(q=q, k=k, v=v)
    if v.shape != k.shape:
        raise ValueError(f"v must have the shape of k, {tuple(k.shape)}, not {tuple(v.shape)}.")
    if k.shape[0] != q.shape[0]:
        raise ValueError(f"k has batch size {k.shape[0]} and q has {q.shape[0]}. They must agree.")
    check_heads("k", q.shape[1], k.shape[1])
    check_dim("k", q.shape[3], k.shape[3])
    if not isinstance(causal, bool):
        raise ValueError(f"causal must be True or False, not {type(causal).__name__}.")
