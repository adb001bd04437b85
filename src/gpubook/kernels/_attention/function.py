"""`attention` itself: checks the arguments, chooses a kernel, and joins it to autograd."""

from typing import Any

import torch

from gpubook.autocast import autocast
from gpubook.machine.architectures import Feature

from ..card import card_of
from ..inputs import INTERPRETED, check_same_device, check_same_dtype, check_tensor
from . import forward
from .checks import check_dim, check_heads, checked_scale
from .head_tiles import suits_tma, tile_width
from .softmax import Lse, new_lse

_MAX_LENGTH = 2**29  # positions, and sums of a few of them, are 32-bit


def suits_hopper(*tensors: torch.Tensor) -> bool:
    """Whether the kernel of `hopper.py` can take these inputs and this output."""
    has_gluon = not INTERPRETED and card_of(tensors[0]).has(Feature.WGMMA)  # it has no interpreter
    return has_gluon and all(suits_tma(x) and tile_width(x.shape[3]) == 128 for x in tensors)


def _forward(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, scale: float, reach: int
) -> tuple[torch.Tensor, Lse]:
    out = q.new_empty(q.shape)
    lse = new_lse(q)
    if q.numel() == 0 or k.numel() == 0:
        return out.zero_(), lse
    with torch.cuda.device_of(q):
        if suits_hopper(q, k, v, out):
            from . import hopper

            hopper.launch(q, k, v, out, lse, scale, reach)
        else:
            forward.launch(q, k, v, out, lse, scale, reach)
    return out, lse


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, scale: float, reach: int
    ) -> torch.Tensor:
        out, lse = _forward(q, k, v, scale, reach)
        ctx.save_for_backward(q, k, v, out, *lse)
        ctx.scale, ctx.reach = scale, reach
        return out

    @staticmethod
    def backward(ctx: Any, d_out: torch.Tensor) -> Any:
        from .backward import backward  # a page that only infers never imports it

        if torch.is_grad_enabled():
            raise ValueError("attention has no second derivative, so create_graph must be False.")
        q, k, v, out, *lse = ctx.saved_tensors
        return *backward(q, k, v, out, Lse(*lse), d_out, ctx.scale, ctx.reach), None, None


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
    Under `torch.autocast` the inputs are cast to its type.
    """
    q, k, v = map(autocast, (q, k, v))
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
