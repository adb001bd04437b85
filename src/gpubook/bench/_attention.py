"""Attention's benchmarks: the forward pass, the backward pass, and the memory that they take."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from gpubook import kernels
from gpubook.bench._case import Case, Verify
from gpubook.bench._inputs import label, randn
from gpubook.kernels import reference
from gpubook.measure import check

HEADS, KV_HEADS, DIM = 32, 8, 128
SCALE = DIM**-0.5
_ROWS = 32  # queries in each checked run of rows


def forward() -> Iterator[Case]:
    from gpubook.bench._plans import every_plan
    from gpubook.graphs.sdpa import forward_call

    for batch, length in ((16, 1024), (4, 4096), (1, 16384)):
        for causal in (True, False):
            q, k, v = _inputs(batch, length)
            yield Case(
                _label(batch, length, causal),
                partial(kernels.attention, q, k, v, causal=causal),
                every_plan(forward_call(q, k, v, causal, SCALE, stats=False)),
                _output_check(q, k, v, causal),
                {"flops": _flops(q, causal, matmuls=2)},
            )


def backward() -> Iterator[Case]:
    from gpubook.bench._plans import every_plan
    from gpubook.graphs.calls import run
    from gpubook.graphs.sdpa import backward_call, forward_call

    for causal in (True, False):
        q, k, v = _inputs(4, 4096)
        grad = randn(*q.shape)
        tensors = (q, k, v, grad)
        # FlashAttention-2 keeps length outside heads, and copies what is stored the other way.
        length_first = [x.transpose(1, 2).contiguous().transpose(1, 2) for x in tensors]
        run(saved := forward_call(q, k, v, causal, SCALE, stats=True))
        cudnn = backward_call((*saved.inputs, *saved.outputs), grad, causal, SCALE)
        yield Case(
            _label(4, 4096, causal),
            _backward_of(kernels.attention, tensors, causal),
            {
                "heads first": _backward_of(_flash_attention, tensors, causal),
                "length first": _backward_of(_flash_attention, length_first, causal),
            },
            _gradient_check(tensors, causal, rows=4096),
            {"flops": _flops(q, causal, matmuls=5)},
            beside={"cudnn": every_plan(cudnn)},
        )


def memory() -> Iterator[dict[str, Any]]:
    """The most memory that a causal pass holds beyond its inputs, its results included."""
    heads, kv_heads = 8, 2  # the growth with length is the same for any number
    for length in (16 * 1024, 160 * 1024):
        q, k, v = _inputs(1, length, heads, kv_heads)
        tensors = (q, k, v, randn(*q.shape))
        out, forward_bytes = _peak(partial(kernels.attention, q, k, v, causal=True))
        _output_check(q, k, v, causal=True)(out)
        grads, both_bytes = _peak(partial(_both_passes, tensors))
        _gradient_check(tensors, causal=True, rows=_ROWS)(grads)
        yield {
            "case": f"{heads} heads, {kv_heads} KV heads, causal",
            "length": length,
            "forward_bytes": forward_bytes,
            "forward_backward_bytes": both_bytes,
            "score_bytes": heads * length**2 * q.element_size(),
        }


def _inputs(batch: int, length: int, heads: int = HEADS, kv_heads: int = KV_HEADS) -> list[Tensor]:
    return [randn(batch, count, length, DIM) for count in (heads, kv_heads, kv_heads)]


def _label(batch: int, length: int, causal: bool) -> str:
    return f"{label(batch, length)}, {'causal' if causal else 'full'}"


def _flops(q: Tensor, causal: bool, matmuls: int) -> int:
    return matmuls * 2 * q.numel() * q.shape[2] // (2 if causal else 1)


def _flash_attention(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):  # on Hopper the default would be cuDNN
        return scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=True)


def _backward_of(
    attention: Callable[..., Tensor], tensors: Sequence[Tensor], causal: bool
) -> Callable[[], Sequence[Tensor]]:
    """Run the forward pass now, and return a function that runs only the backward pass."""
    leaves = [x.detach().requires_grad_() for x in tensors[:3]]
    out = attention(*leaves, causal=causal)
    return partial(torch.autograd.grad, out, leaves, tensors[3], retain_graph=True)


def _both_passes(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    return _backward_of(kernels.attention, tensors, causal=True)()


def _output_check(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Verify:
    """Check the first, middle and last queries of every head, in the first and last sequence."""
    length = q.shape[2]
    ends, sequences = (_ROWS, length // 2 + _ROWS // 2, length), sorted({0, len(q) - 1})
    expected = []
    for end in ends:
        keys = (sequences, slice(None), slice(end if causal else length))
        queries = q[sequences, :, end - _ROWS : end]
        expected.append(reference.attention(queries, k[keys], v[keys], causal=causal))

    def verify(out: Tensor) -> float:
        rows = [out[sequences, :, end - _ROWS : end] for end in ends]
        return check(torch.cat(rows), torch.cat(expected)).error

    return verify


def _gradient_check(tensors: Sequence[Tensor], causal: bool, rows: int) -> Verify:
    """Check the last `rows` of dq, dk and dv for the last sequence's last KV head.

    Under a causal mask only the last queries see the last keys, so those rows need no others.
    """
    q, k, v, grad = tensors
    group = q.shape[1] // k.shape[1]
    parts = (q[-1:, -group:, -rows:], k[-1:, -1:], v[-1:, -1:])
    leaves = [x.double().requires_grad_() for x in parts]
    out = reference.attention(*leaves, causal=causal)
    exact = torch.autograd.grad(out, leaves, grad[-1:, -group:, -rows:].double())

    def verify(grads: Sequence[Tensor]) -> float:
        errors = []
        for ours, whole in zip(grads, exact, strict=True):
            expected = whole[:, :, -rows:]
            # A row of a gradient can cancel to nothing, and still carry its terms' rounding.
            terms = 2 * expected.square().mean().sqrt().item()
            errors.append(check(ours[-1:, -whole.shape[1] :, -rows:], expected, scale=terms).error)
        return max(errors)

    return verify


def _peak(call: Callable[[], Any]) -> tuple[Any, int]:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    result = call()
    return result, torch.cuda.max_memory_allocated() - before
