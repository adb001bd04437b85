"""The grouped matmul of a mixture of experts, as a cuDNN graph of one operation."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from gpubook.graphs import _checks
from gpubook.graphs._tensors import ALIGNMENT, packed
from gpubook.graphs.calls import run
from gpubook.graphs.moe import grouped_call

_FIRST_BACKEND = 91800


def grouped_matmul(x: Tensor, weights: Tensor, offsets: Tensor) -> Tensor:
    """Multiply rows offsets[e] to offsets[e + 1] of x (rows, K) by weights[e], which is (K, N).

    `offsets` is int32, (experts + 1,), and rises from 0. Rows past its last entry come out as
    zeros. Weights that are stored as (experts, N, K) and passed as `.mT` are read in place.
    """
    _checks.check_tensors((torch.float16, torch.bfloat16), x=x, weights=weights)
    _checks.check_tensors((torch.int32,), offsets=offsets)
    _checks.check_no_grad(x=x, weights=weights)
    _checks.check_axes(("rows", "K"), x=x)
    _checks.check_axes(("experts", "K", "N"), weights=weights)
    (rows, k), (experts, theirs, n) = x.shape, weights.shape
    if theirs != k:
        raise ValueError(
            f"weights has shape {tuple(weights.shape)}, but must be (experts, {k}, N) to match x. "
            "For a checkpoint's (experts, N, K), pass weights.mT."
        )
    if offsets.shape != (experts + 1,):
        raise ValueError(
            f"offsets has shape {tuple(offsets.shape)}, but must be ({experts + 1},): "
            "a 0, and then where each expert's rows end."
        )
    _checks.check_ampere(_checks.card_of(x=x, weights=weights, offsets=offsets), "x", "MoE graph")
    _check_backend()

    step = ALIGNMENT // x.element_size()
    if k % step or n % step:  # Tensor Core kernels load 16 bytes at once; zeros add nothing
        x, weights = pad(x, (0, -k % step)), pad(weights, (0, -n % step, 0, -k % step))
    offsets = offsets.clamp(0, rows).cummax(0).values  # cuDNN trusts them
    run(call := grouped_call(packed(x), packed(weights.mT).mT, offsets))
    # It is told only where groups begin, so its last one runs to the end of x.
    row = torch.arange(rows, device=x.device)[:, None]
    return call.outputs[0][0, :, :n].masked_fill((row < offsets[0]) | (row >= offsets[-1]), 0)


def _check_backend() -> None:
    import cudnn

    if cudnn.backend_version() < _FIRST_BACKEND or not hasattr(cudnn, "moe_grouped_matmul_mode"):
        raise ValueError(
            f"The MoE graph needs cuDNN 9.18 or newer, and this is {cudnn.backend_version_string()}"
            f" with frontend {cudnn.__version__}. Use gpubook.kernels.grouped_matmul."
        )
