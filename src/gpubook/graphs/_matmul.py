"""Matrix multiplication, as a cuDNN graph of one operation."""

from typing import Any

from torch import Tensor
from torch.nn.functional import pad

from gpubook.graphs import _checks
from gpubook.graphs._tensors import ALIGNMENT, aligned, is_aligned
from gpubook.graphs.calls import Call, run


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """Return a @ b for a (..., M, K) and b (..., K, N), with the same leading sizes.

    The sums are kept in float32. cuDNN multiplies float32 inputs in TF32.
    """
    _checks.check_tensors(_checks.FLOATS, a=a, b=b)
    _checks.check_no_grad(a=a, b=b)
    if min(a.ndim, b.ndim) < 2 or (*a.shape[:-2], a.shape[-1]) != b.shape[:-1]:
        raise ValueError(
            f"a has shape {tuple(a.shape)} and b {tuple(b.shape)}, but they must be (..., M, K) "
            "and (..., K, N) with the same leading sizes."
        )
    _checks.card_of(a=a, b=b)

    *batch, m, k = a.shape
    n = b.shape[-1]
    a, b = a.reshape(-1, m, k), b.reshape(-1, k, n)  # cuDNN wants exactly one batch axis
    step = ALIGNMENT // a.element_size()
    if k % step or n % step:  # Tensor Core kernels load 16 bytes at once; zeros add nothing
        a, b = pad(a, (0, -k % step)), pad(b, (0, -n % step, 0, -k % step))
    out = a.new_empty((a.shape[0], m, b.shape[2]))
    # A transposed b, such as the weight of a linear layer, is read in place.
    run(Call(_graph, (aligned(a), b if is_aligned(b.mT) else aligned(b)), [out], {}))
    return out[:, :, :n].contiguous().view(*batch, m, n)


def _graph(graph: Any, a: Any, b: Any) -> list[Any]:
    return [graph.matmul(A=a, B=b)]
