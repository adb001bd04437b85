"""Refuses what cuDNN cannot do, in words that name the argument and the limit."""

import functools
import math
from collections.abc import Collection
from importlib.util import find_spec
from numbers import Integral, Real
from typing import NamedTuple, SupportsFloat

import torch

from gpubook.machine.architectures import Feature, features_of

FLOATS = (torch.float16, torch.bfloat16, torch.float32)


class Card(NamedTuple):
    """The GPU that a call will run on."""

    name: str
    capability: tuple[int, int]

    def has(self, features: Feature) -> bool:
        return features in features_of(self.capability)

    def __str__(self) -> str:
        major, minor = self.capability
        return f"this GPU ({self.name}, compute capability {major}.{minor})"


def check_tensors(dtypes: Collection[torch.dtype], **tensors: torch.Tensor) -> None:
    """Require tensors that are not empty and share one of `dtypes`."""
    first_name, first = next(iter(tensors.items()))
    for name, tensor in tensors.items():
        if not isinstance(tensor, torch.Tensor):
            raise ValueError(f"{name} must be a torch.Tensor, not {type(tensor).__name__}.")
        if tensor.dtype not in dtypes:
            allowed = " or ".join(map(str, dtypes))
            raise ValueError(f"{name} is {tensor.dtype}, but must be {allowed}.")
        if tensor.dtype != first.dtype:
            raise ValueError(
                f"{name} is {tensor.dtype} and {first_name} is {first.dtype}: give them one dtype."
            )
        if tensor.numel() == 0:
            raise ValueError(
                f"{name} has shape {tuple(tensor.shape)}, but cuDNN needs every size to be "
                "at least 1."
            )


def check_axes(axes: tuple[str, ...], **tensors: torch.Tensor) -> None:
    """Require one axis for each name in `axes`."""
    for name, tensor in tensors.items():
        if tensor.ndim != len(axes):
            raise ValueError(
                f"{name} has shape {tuple(tensor.shape)}, but must be ({', '.join(axes)})."
            )


def check_no_grad(**tensors: torch.Tensor) -> None:
    """Refuse to cut a gradient off silently, in an operation that has no backward pass."""
    for name, tensor in tensors.items():
        if tensor.requires_grad and torch.is_grad_enabled():
            raise ValueError(
                f"{name} requires a gradient, but this graph has no backward pass. "
                f"Call it under torch.no_grad(), or pass {name}.detach()."
            )


def check_heads(q: torch.Tensor, **keys_and_values: torch.Tensor) -> None:
    """Require keys and values of one shape, whose heads (axis 1) and dim (the last) suit `q`."""
    (k_name, k), (v_name, v) = keys_and_values.items()
    if k.shape != v.shape:
        raise ValueError(
            f"{k_name} has shape {tuple(k.shape)} and {v_name} {tuple(v.shape)}: they must match."
        )
    if q.shape[-1] != k.shape[-1]:
        raise ValueError(
            f"q has head dim {q.shape[-1]} and {k_name} {k.shape[-1]}: they must match."
        )
    if q.shape[1] % k.shape[1]:
        raise ValueError(
            f"q has {q.shape[1]} heads, which must be a multiple of the {k.shape[1]} of {k_name}."
        )
    _check_dim("q", q)


def _check_dim(name: str, tensor: torch.Tensor) -> None:
    dim, multiple = tensor.shape[-1], 16 if tensor.element_size() == 1 else 8
    if dim % multiple or dim > 256:
        raise ValueError(
            f"{name} has head dim {dim}, but cuDNN needs a multiple of {multiple} up to 256."
        )


def check_attention(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, *, own_v_dim: bool = False
) -> None:
    """Require the shapes of one attention problem, in which v may have a head dim of its own."""
    check_axes(("batch", "heads", "length", "dim"), q=q, k=k, v=v)
    only_dims_differ = own_v_dim and k.shape[:3] == v.shape[:3]
    check_heads(q, k=k, v=k if only_dims_differ else v)
    _check_dim("v", v)
    if q.shape[0] != k.shape[0]:
        raise ValueError(f"q has batch size {q.shape[0]} and k {k.shape[0]}: they must match.")


def check_ampere(card: Card, name: str, operation: str) -> None:
    """Require compute capability 8.0 of the GPU that holds the tensor `name`."""
    if not card.has(Feature.BFLOAT16):
        raise ValueError(
            f"{name} is on {card}, but cuDNN's {operation} needs 8.0 or newer. "
            "Use gpubook.kernels, or another GPU."
        )


def check_attention_card(card: Card, dim: int, *, decode: bool, backward: bool = False) -> None:
    """Require a GPU on which cuDNN has attention at this head dim."""
    check_ampere(card, "q", "attention")
    if dim > 128 and not card.has(Feature.WGMMA) and (backward or decode):
        use = "the backward pass" if backward else "a single query"
        raise ValueError(
            f"q has head dim {dim}, but on {card} cuDNN's limit for {use} is 128. "
            "Use gpubook.kernels, or a smaller head."
        )


def softmax_scale(scale: float | None, dim: int) -> float:
    """Return the factor for the scores. cuDNN's own default is 1, not 1/√dim."""
    if scale is None:
        return dim**-0.5
    if not isinstance(scale, SupportsFloat) or not 0 < scale < math.inf:
        raise ValueError(f"scale is {scale!r}, but must be a positive and finite number.")
    return float(scale)


def checked_window(window: int | None, causal: bool = True) -> int | None:
    """Return the window as a Python integer that cuDNN can hold."""
    if window is None:
        return None
    if isinstance(window, bool) or not isinstance(window, Integral) or window < 1:
        raise ValueError(f"window is {window!r}, but must be None or a whole number, 1 or more.")
    if not causal:
        raise ValueError("window counts back from a query's own key, so it needs causal=True.")
    return int(min(window, 2**31 - 1))


def checked_softcap(softcap: float | None) -> float | None:
    if softcap is None:
        return None
    if isinstance(softcap, bool) or not isinstance(softcap, Real) or not 1e-30 <= softcap <= 1e30:
        raise ValueError(
            f"softcap is {softcap!r}, but must be between 1e-30 and 1e30, or None for no cap."
        )
    return float(softcap)


def check_sinks(sinks: torch.Tensor, q: torch.Tensor) -> None:
    check_tensors(FLOATS, sinks=sinks)
    if sinks.shape != q.shape[1:2]:
        raise ValueError(
            f"sinks has shape {tuple(sinks.shape)}, but must be ({q.shape[1]},): one logit for "
            "each head of q."
        )


def card_of(**tensors: torch.Tensor) -> Card:
    """Return the one GPU that holds all the tensors."""
    first_name, first = next(iter(tensors.items()))
    for name, tensor in tensors.items():
        if not tensor.is_cuda:
            raise ValueError(
                f"{name} is on {tensor.device}, but cuDNN runs only on an NVIDIA GPU. "
                f"Pass {name}.cuda(); without a GPU, gpubook.kernels runs in Triton's interpreter."
            )
        if tensor.device != first.device:
            raise ValueError(
                f"{name} is on {tensor.device} and {first_name} on {first.device}: "
                "put them on one GPU."
            )
    card = _card(first.device)
    if first.dtype == torch.bfloat16 and not card.has(Feature.BFLOAT16):
        raise ValueError(
            f"{first_name} is torch.bfloat16, which needs 8.0 or newer, but it is on {card}. "
            "Use torch.float16."
        )
    return card


@functools.cache
def _card(device: torch.device) -> Card:
    if find_spec("cudnn") is None:
        raise ModuleNotFoundError(
            "gpubook.graphs needs nvidia-cudnn-frontend. Install gpubook with its cu13 or cu12 "
            "extra; `gpubook doctor` says which.",
            name="cudnn",
        )
    return Card(torch.cuda.get_device_name(device), torch.cuda.get_device_capability(device))
