"""The reference backend: each operation in plain torch, with the arguments of our kernel for it.

They compute in the type of their input, on any device, and a CUDA graph can capture them.
"""

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from gpubook.kernels import reference

from ._weights import Int4, Matrix

# Left to itself, torch may choose cuDNN, which builds a new plan for every length.
NOT_CUDNN = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def dense(weight: Matrix, dtype: torch.dtype) -> Tensor:
    """The matrix that `weight` stands for. INT4 is unpacked a slab at a time, to spare memory."""
    if not isinstance(weight, Int4):
        return weight.to(dtype)
    slabs = zip(weight.packed.split(4096), weight.scales.split(4096), strict=True)
    return torch.cat([reference.dequantize_int4(*slab).to(dtype) for slab in slabs])


def linear(x: Tensor, weight: Matrix) -> Tensor:
    return x @ dense(weight, x.dtype).T


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight.to(x.dtype), eps)


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=-1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1).to(x.dtype)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return functional.silu(gate) * up


def route(logits: Tensor, top_k: int, normalize: bool) -> tuple[Tensor, Tensor]:
    """Each token's best experts, and their float32 shares of a softmax over those or over all."""
    top, chosen = logits.float().topk(top_k, dim=1)
    return chosen, top.softmax(1) if normalize else logits.float().softmax(1).gather(1, chosen)


def expert_layer(
    x: Tensor, gate_up: Tensor, down: Tensor, chosen: Tensor, shares: Tensor
) -> Tensor:
    """A number in `chosen` that is no expert's, such as -1, adds nothing."""
    mix = _own_tokens if x.is_cpu else _every_token
    return mix(x, gate_up, down, chosen, shares)


def _own_tokens(x: Tensor, gate_up: Tensor, down: Tensor, chosen: Tensor, shares: Tensor) -> Tensor:
    out = torch.zeros_like(x, dtype=torch.float32)
    for expert in chosen[(chosen >= 0) & (chosen < len(down))].unique().tolist():
        token, slot = torch.where(chosen == expert)
        result = _expert(x[token], gate_up[expert], down[expert])
        out.index_add_(0, token, result * shares[token, slot, None].float())
    return out.to(x.dtype)


def _every_token(
    x: Tensor, gate_up: Tensor, down: Tensor, chosen: Tensor, shares: Tensor
) -> Tensor:
    """On a GPU every expert takes every token, since picking its own would wait for their count."""
    out = torch.zeros_like(x, dtype=torch.float32)
    nearest = chosen.long().clamp(0, len(down) - 1)
    share = shares.new_zeros(len(x), len(down))
    share = share.scatter_add_(1, nearest, shares.masked_fill(nearest != chosen, 0)).T[:, :, None]
    slab = max(1, min(2**26 // gate_up[0].numel(), 2**26 // x.numel()))  # to spare memory
    for some_gate_up, some_down, some in zip(
        *(whole.split(slab) for whole in (gate_up, down, share)), strict=True
    ):
        results = _expert(x.expand(len(some), -1, -1), some_gate_up, some_down)
        out += (results.masked_fill_(some == 0, 0) * some).sum(0)  # an unchosen one may overflow
    return out.to(x.dtype)


def _expert(x: Tensor, gate_up: Tensor, down: Tensor) -> Tensor:
    return swiglu(*(x @ gate_up.to(x.dtype).mT).chunk(2, dim=-1)) @ down.to(x.dtype).mT


def attention(
    q: Tensor, k: Tensor, v: Tensor, *, causal: bool = False, window: int | None = None
) -> Tensor:
    mask, earlier = None, k.shape[2] - q.shape[2]
    if causal and (earlier or window):  # torch's own mask would align with the first key
        mask, causal = q.new_ones(q.shape[2], k.shape[2], dtype=torch.bool).tril(earlier), False
        mask = mask.triu(earlier - window + 1) if window else mask
    with sdpa_kernel(NOT_CUDNN):
        return functional.scaled_dot_product_attention(
            q, k, v, mask, is_causal=causal, enable_gqa=True
        )


def paged_decode(
    q: Tensor, k_pages: Tensor, v_pages: Tensor, page_table: Tensor, seq_lens: Tensor,
    *, window: int | None = None,
) -> Tensor:  # fmt: skip
    """Gather every page in the table, and mask the slots past each sequence's end or window."""
    k, v = (
        pages.transpose(0, 1)[:, page_table].flatten(2, 3).transpose(0, 1)
        for pages in (k_pages, v_pages)
    )  # (batch, kv heads, slots, dim)
    slots, ends = torch.arange(k.shape[2], device=q.device), seq_lens[:, None, None, None]
    unused = (slots >= ends) | (slots < ends - window) if window else slots >= ends
    grouped = q.unflatten(1, (k.shape[1], -1)) * q.shape[2] ** -0.5  # (batch, kv heads, group, dim)
    weights = (grouped @ k.mT).masked_fill_(unused, -torch.inf).softmax(dim=-1)
    return (weights @ v.masked_fill_(unused.mT, 0)).flatten(1, 2)  # a slot may hold an old NaN
