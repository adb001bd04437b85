"""RMSNorm, as a cuDNN graph of one operation."""

import math
from typing import Any

import torch
from torch import Tensor

from gpubook.graphs import _checks
from gpubook.graphs._tensors import packed
from gpubook.graphs.calls import Call, run


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    """Return x / √(mean(x²) + eps) · weight, with the mean over the last axis in float32."""
    _checks.check_tensors(_checks.FLOATS, x=x)
    _checks.check_tensors(_checks.FLOATS, weight=weight)
    _checks.check_no_grad(x=x, weight=weight)
    if x.ndim == 0 or weight.shape != x.shape[-1:]:
        raise ValueError(
            f"x has shape {tuple(x.shape)} and weight {tuple(weight.shape)}, but they must be "
            "(..., width) and (width,)."
        )
    if not 0 <= eps < math.inf:
        raise ValueError(f"eps is {eps}, but must be finite and at least 0.")
    _checks.check_ampere(_checks.card_of(x=x, weight=weight), "x", "RMSNorm")

    if weight.dtype != x.dtype:
        weight = weight.float()  # the one other type that cuDNN takes
    # cuDNN's tensors have four axes, and it normalises those along which the weight varies.
    rows = packed(x).view(-1, x.shape[-1], 1, 1)
    epsilon = torch.full((1, 1, 1, 1), eps, dtype=torch.float32, device="cpu")
    out = rows.new_empty(rows.shape)
    run(Call(_graph, (rows, packed(weight).view(1, -1, 1, 1), epsilon), [out], {}))
    return out.view(x.shape)


def _graph(graph: Any, x: Any, weight: Any, epsilon: Any) -> list[Any]:
    import cudnn

    inference = cudnn.norm_forward_phase.INFERENCE
    out, _ = graph.rmsnorm(norm_forward_phase=inference, input=x, scale=weight, epsilon=epsilon)
    return [out]
