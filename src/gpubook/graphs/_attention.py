"""Attention and its backward pass, as cuDNN's SDPA graphs."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from gpubook.autocast import autocast
from gpubook.graphs import _checks
from gpubook.graphs._tensors import aligned
from gpubook.graphs.calls import run
from gpubook.graphs.sdpa import backward_call, forward_call


def attention(
    q: Tensor, k: Tensor, v: Tensor, *, causal: bool = False, scale: float | None = None
) -> Tensor:
    """Return softmax(scale · q kᵀ) v, where `scale` defaults to 1/√dim. It is differentiable.

    The tensors are (batch, heads, length, dim), and k and v may have fewer heads than q. With
    `causal` the last query lines up with the last key, as a KV cache needs, and a query that sees
    no key gives zeros. Under `torch.autocast` the inputs are cast to its type.
    """
    q, k, v = map(autocast, (q, k, v))
    _checks.check_tensors(_checks.FLOATS, q=q, k=k, v=v)
    _checks.check_attention(q, k, v)
    scale = _checks.softmax_scale(scale, q.shape[3])
    training = torch.is_grad_enabled() and (q.requires_grad or k.requires_grad or v.requires_grad)
    card = _checks.card_of(q=q, k=k, v=v)
    _checks.check_attention_card(card, q.shape[3], decode=q.shape[2] == 1, backward=training)

    if causal and (blind := q.shape[2] - k.shape[2]) > 0:  # queries before the first key
        return pad(attention(q[:, :, blind:], k, v, causal=True, scale=scale), (0, 0, blind, 0))
    if k.shape[2] == 1:  # cuDNN needs two keys; two copies of one each get half of its weight
        k, v = k.repeat(1, 1, 2, 1), v.repeat(1, 1, 2, 1)
    if training and q.shape[2] == 1:  # with a lone query, the backward pass can give NaN
        return attention(q.repeat(1, 1, 2, 1), k, v, scale=scale)[:, :, :1].contiguous()
    q, k, v = aligned(q), aligned(k), aligned(v)
    causal = bool(causal) and q.shape[2] > 1  # a lone query is the last one, and sees every key
    if training:
        return _Attention.apply(q, k, v, causal, scale)
    call = forward_call(q, k, v, causal, scale, stats=False)
    run(call)
    return call.outputs[0]


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float) -> Tensor:
        call = forward_call(q, k, v, causal, scale, stats=True)
        run(call)
        ctx.save_for_backward(*call.inputs, *call.outputs)
        ctx.causal, ctx.scale = causal, scale
        return call.outputs[0]

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        call = backward_call(ctx.saved_tensors, grad, ctx.causal, ctx.scale)
        run(call)
        return (*call.outputs, None, None)
