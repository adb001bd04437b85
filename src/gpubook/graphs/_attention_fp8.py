"""Attention with both of its matmuls in FP8, as cuDNN's FP8 SDPA graph."""

from typing import Any

import torch
from torch import Tensor

from gpubook.graphs import _checks
from gpubook.graphs._attention import attention
from gpubook.graphs._tensors import aligned, constant, packed
from gpubook.graphs.calls import Call, run
from gpubook.machine.architectures import Feature

FP8 = torch.float8_e4m3fn
# Softmax weights are at most 1, and E4M3 reaches 448. Lifting them keeps small ones from vanishing.
_LIFT = 256.0
# Hopper's FP8 Tensor Cores drop the low bits of a large total, and cuDNN keeps the whole sum over
# the keys there. Up to this many keys, that loses less than rounding the result to FP8 does.
_HOPPERS_MOST_KEYS = 512


def attention_fp8(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale_q: Tensor,
    scale_k: Tensor,
    scale_v: Tensor,
    *,
    causal: bool = False,
    scale: float | None = None,
    out_dtype: torch.dtype = FP8,
) -> tuple[Tensor, Tensor]:
    """Return `(out, scale_out)`, whose product is the attention of three quantized tensors.

    q, k and v are float8_e4m3fn, shaped as for `attention`, and stand for `q * scale_q` and so on.
    Each of those scales is one float32 on the GPU. `scale` is still the softmax's 1/√dim.

    A row of the result is an average of rows of v, so it fits v's range and `scale_out` is
    `scale_v`. `out_dtype` may also be float16 or bfloat16.

    What Hopper's FP8 kernel cannot do, or would do wrongly, is widened and done in bfloat16.
    """
    scales = {"scale_q": scale_q, "scale_k": scale_k, "scale_v": scale_v}
    _checks.check_tensors([FP8], q=q, k=k, v=v)
    _checks.check_tensors([torch.float32], **scales)
    _checks.check_attention(q, k, v)
    _checks.check_no_grad(q=q, k=k, v=v, **scales)
    for name, tensor in scales.items():
        if tensor.numel() != 1:
            raise ValueError(f"{name} has shape {tuple(tensor.shape)}, but must be one number.")
    if causal and q.shape[2] > k.shape[2]:
        raise ValueError(
            f"q has {q.shape[2]} queries and k {k.shape[2]} keys, but with causal=True q may be "
            "no longer than k."
        )
    if out_dtype not in (FP8, torch.float16, torch.bfloat16):
        raise ValueError(f"out_dtype is {out_dtype}, but must be {FP8}, float16 or bfloat16.")
    scale = _checks.softmax_scale(scale, q.shape[3])
    causal = bool(causal) and q.shape[2] > 1  # a lone query is the last one, and sees every key
    card = _checks.card_of(q=q, k=k, v=v, **scales)
    _check_card(card, q.shape[3])
    if card.has(Feature.WGMMA) and not _suits_hopper(q, k, causal, out_dtype):
        wide_q = (q.float() * (scale_q * scale_k).view(())).bfloat16()
        with torch.autocast("cuda", enabled=False):
            out = attention(wide_q, k.bfloat16(), v.bfloat16(), causal=causal, scale=scale)
        return out.to(out_dtype), scale_v

    queries = q.shape[2]
    if queries == 1:  # Hopper's FP8 kernel needs two queries, so the one is asked twice
        q = q.expand(-1, -1, 2, -1)
    if k.shape[2] == 1:  # cuDNN needs two keys; two copies of one each get half of its weight
        k, v = k.expand(-1, -1, 2, -1), v.expand(-1, -1, 2, -1)
    numbers = [packed(x).view(1, 1, 1, 1) for x in (scale_q, scale_k)]
    numbers += [constant(x, 1, torch.float32, q.device) for x in (1.0, _LIFT, 1 / _LIFT, 1.0)]
    out = q.new_empty(q.shape, dtype=out_dtype)
    largest = scale_q.new_empty((1, 1, 1, 1))  # of the outputs; it is always reported
    inputs = (aligned(q), aligned(k), aligned(v), *numbers)
    run(Call(_graph, inputs, (out, largest), {"causal": causal, "scale": scale}))
    return out[:, :, :queries].contiguous(), scale_v


def _graph(graph: Any, q: Any, k: Any, v: Any, *numbers: Any, causal: bool, scale: float) -> Any:
    # cuDNN "descales" from FP8 to real values and "scales" back. s stands for the softmax weights.
    # With descale_v and scale_o both 1, the output stays in v's units.
    descale_q, descale_k, descale_v, scale_s, descale_s, scale_o = numbers
    square = q.get_dim()[2] == k.get_dim()[2]
    out, _, largest_weight, largest_output = graph.sdpa_fp8(
        q=q,
        k=k,
        v=v,
        descale_q=descale_q,
        descale_k=descale_k,
        descale_v=descale_v,
        scale_s=scale_s,
        descale_s=descale_s,
        scale_o=scale_o,
        attn_scale=scale,
        use_causal_mask=causal and square,
        use_causal_mask_bottom_right=causal and not square,
        generate_stats=False,
    )
    # As an output this would bar the frontend's engines. Frontend 1.23 still wants its shape.
    largest_weight.set_dim([1] * 4).set_stride([1] * 4)
    return out, largest_output


def _suits_hopper(q: Tensor, k: Tensor, causal: bool, out_dtype: torch.dtype) -> bool:
    square_or_unmasked = not causal or q.shape[2] == k.shape[2]
    return k.shape[2] <= _HOPPERS_MOST_KEYS and out_dtype == FP8 and square_or_unmasked


def _check_card(card: _checks.Card, dim: int) -> None:
    if not card.has(Feature.TMA):
        raise ValueError(
            f"q is on {card}, but cuDNN's FP8 attention needs 9.0 or newer. "
            "Use gpubook.graphs.attention with 16-bit tensors."
        )
    if dim > 128 and not card.has(Feature.WGMMA):
        raise ValueError(f"q has head dim {dim}, but on {card} FP8 stops at 128.")
