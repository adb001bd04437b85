"""A model's last product and its loss together, so that the logits never exist all at once."""

import math
from collections.abc import Callable
from numbers import Integral
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from gpubook.autocast import autocast
from gpubook.operators import operator, refuse_second_derivative

from ._matmul import check_sides, product_into
from .inputs import check_same_device, check_same_dtype, check_tensor
from .launching import cdiv, next_power_of_2
from .types import Block, Int, Pointer

ROOM = 384 * 2**20  # bytes, for one chunk of logits
MOST_CHUNKS = 16  # each one rounds the weight's gradient again
LOG2_E = tl.constexpr(math.log2(math.e))
LIFT = tl.constexpr(1024.0)  # keeps the small probabilities out of float16's subnormal range


@triton.jit
def _exp(x: Block) -> Block:
    """`tl.exp` spends three more instructions on results under 1e-38, which may as well be 0."""
    return tl.exp2(x * LOG2_E)


@triton.jit
def cross_entropy_kernel(
    logits_ptr: Pointer, targets_ptr: Pointer, losses_ptr: Pointer,
    vocabulary: Int, row_stride: Int, target_stride: Int, ignore_index: Int,
    GRADIENT: tl.constexpr, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """One program finds a token's loss, and overwrites its logits with LIFT × their gradient."""
    row = tl.program_id(0).to(tl.int64)
    logits_ptr += row * row_stride
    target = tl.load(targets_ptr + row * target_stride)
    counted, exists = target != ignore_index, (target >= 0) & (target < vocabulary)
    right = tl.load(logits_ptr + target, exists, other=float("nan")).to(tl.float32)
    lane = tl.arange(0, BLOCK)
    whole = vocabulary // BLOCK * BLOCK  # only the last tile needs a mask
    last_ptrs, in_last = logits_ptr + whole + lane, whole + lane < vocabulary

    last = tl.load(last_ptrs, in_last, other=-float("inf")).to(tl.float32)
    top = tl.maximum(tl.max(last), -3.0e38)  # the tile may be empty
    totals = _exp(last - top)
    for start in tl.range(0, whole, BLOCK, num_stages=3):
        logits = tl.load(logits_ptr + start + lane).to(tl.float32)
        higher = tl.maximum(top, tl.max(logits))
        totals = totals * _exp(top - higher) + _exp(logits - higher)
        top = higher
    total = tl.sum(totals)
    tl.store(losses_ptr + row, tl.where(counted, top - right + tl.log(total), 0.0))

    if GRADIENT:  # softmax, less 1 at the target
        scale = tl.where(counted, LIFT / total, 0.0)
        last = tl.load(last_ptrs, in_last, other=-float("inf")).to(tl.float32)
        tl.store(last_ptrs, _exp(last - top) * scale, in_last)
        for back in tl.range(0, whole, BLOCK, num_stages=3):  # what was read last is still in L2
            ptrs = logits_ptr + whole - BLOCK - back + lane
            tl.store(ptrs, _exp(tl.load(ptrs).to(tl.float32) - top) * scale)
        tl.debug_barrier()  # another thread has just written the target's place
        tl.store(logits_ptr + target, _exp(right - top) * scale - LIFT, counted & exists)


@triton.jit
def scale_kernel(x_ptr: Pointer, factor_ptr: Pointer, size: Int, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x_ptr + at, tl.load(x_ptr + at, at < size) * tl.load(factor_ptr), at < size)


def linear_cross_entropy(
    x: Tensor, weight: Tensor, targets: Tensor, *, ignore_index: int = -100
) -> Tensor:
    """`cross_entropy(x @ weight.T, targets)`: the mean loss, in float32. It is differentiable.

    x is (tokens, width), weight (vocabulary, width) and targets (tokens,). A token whose target is
    `ignore_index` does not count; if none counts, the loss is NaN and the gradients are 0, as in
    torch. The gradients are made in this call, so use `torch.no_grad()` if you want only the loss.
    """
    if not isinstance(ignore_index, Integral) or not -(2**63) <= int(ignore_index) < 2**63:
        raise ValueError(f"ignore_index must be a 64-bit whole number, not {ignore_index!r}.")
    x, weight = autocast(x, weight)
    wanted = (torch.is_grad_enabled() and getattr(t, "requires_grad", False) for t in (x, weight))
    loss: Any = _operator(x, weight, targets, int(ignore_index), *wanted)[0]
    if not torch.compiler.is_compiling() and type(loss) is Tensor and loss.grad_fn:
        loss.grad_fn.in_place = True  # nobody else has seen the gradients, so they need no copy
    return loss


def _check(x: Tensor, weight: Tensor, targets: Tensor, ignore_index: int) -> None:
    check_tensor("x", x, ("tokens", "width"))
    check_tensor("weight", weight, ("vocabulary", "width"))
    check_tensor("targets", targets, ("tokens",), dtypes=(torch.int64, torch.int32))
    check_same_device(x=x, weight=weight, targets=targets)
    check_same_dtype(x=x, weight=weight)
    if weight.shape[1] != x.shape[1] or not len(weight):
        raise ValueError(
            f"weight must have the shape (vocabulary, {x.shape[1]}), with at least one row, "
            f"not {tuple(weight.shape)}."
        )
    if len(targets) != len(x):
        raise ValueError(f"targets must have one for each of {len(x)} tokens, not {len(targets)}.")
    check_sides(x, weight.T)
    # This waits for the GPU, which a CUDA graph cannot. There, such a target makes the loss NaN.
    if x.is_cpu or (x.is_cuda and not torch.cuda.is_current_stream_capturing()):
        stray = (targets != ignore_index) & ((targets < 0) | (targets >= len(weight)))
        if stray.any():
            raise ValueError(
                f"targets holds {targets[stray][0].item()}, which is neither a row of weight "
                f"(0 to {len(weight) - 1}) nor ignore_index ({ignore_index})."
            )


def _empty_results(
    x: Tensor, weight: Tensor, targets: Tensor, ignore_index: int, for_x: bool, for_weight: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients are those of LIFT × the summed loss, for which float16's range is too small."""
    dtype = torch.float32 if x.dtype == torch.float16 else x.dtype
    return (
        x.new_empty((), dtype=torch.float32),
        x.new_empty(x.shape if for_x else 0, dtype=dtype),
        x.new_empty(weight.shape if for_weight else 0, dtype=dtype),
    )


def chunk_of(tokens: int, row_bytes: int) -> int:
    """How many tokens to take at a time: whole tiles of 128, as many as there is room for."""
    tiles = max(ROOM // row_bytes // 128, cdiv(tokens, MOST_CHUNKS * 128), 1)
    return 128 * tiles


def _run(
    x: Tensor, weight: Tensor, targets: Tensor, ignore_index: int, for_x: bool, for_weight: bool
) -> tuple[Tensor, Tensor, Tensor]:
    _check(x, weight, targets, ignore_index)
    loss, dx, d_weight = _empty_results(x, weight, targets, ignore_index, for_x, for_weight)
    tokens, vocabulary = len(x), len(weight)
    if tokens == 0:
        return loss.fill_(torch.nan), dx, d_weight.zero_()
    stride = cdiv(vocabulary, 64) * 64  # an odd vocabulary's rows still suit TMA
    chunk = chunk_of(tokens, stride * x.itemsize)
    room = x.new_empty(min(chunk, tokens), stride)[:, :vocabulary]
    losses = loss.new_empty(tokens)
    block = min(next_power_of_2(vocabulary), 32_768 // x.itemsize)
    for start in range(0, tokens, chunk):
        some = slice(start, start + chunk)
        logits = product_into(room[: tokens - start], x[some], weight.T)
        with torch.cuda.device_of(x):
            cross_entropy_kernel[(len(logits),)](
                logits, targets[some], losses[some], vocabulary, stride, targets.stride(0),
                ignore_index, for_x or for_weight, block, num_warps=max(block // 1024, 1),
            )  # fmt: skip
        if for_x:
            product_into(dx[some], logits, weight)
        if for_weight:
            product_into(d_weight, logits.T, x[some], add=start > 0)
    return losses.sum() / (targets != ignore_index).sum(), dx, d_weight


def _keep(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*inputs[:3])
    ctx.options, ctx.made = inputs[3:], [gradient.detach() for gradient in output[1:]]
    ctx.in_place = False
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)


def _gradients(ctx: Any, d_loss: Tensor | None, *_: Any) -> tuple[Tensor | None, ...]:
    """Scales the gradients and hands them over, so a second pass must make them anew."""
    refuse_second_derivative("linear_cross_entropy")
    if d_loss is None:
        return (None,) * 6
    (x, weight, targets), (ignore_index, *wanted) = ctx.saved_tensors, ctx.options
    made, ctx.made = ctx.made or _operator(x, weight, targets, *ctx.options)[1:], None
    factor = d_loss / ((targets != ignore_index).sum().clamp(min=1) * LIFT.value)
    scaled = (
        (_scaled(gradient, factor) if ctx.in_place else gradient.float() * factor).to(x.dtype)
        if is_wanted
        else None
        for gradient, is_wanted in zip(made, wanted, strict=True)
    )
    return *scaled, None, None, None, None


def _scaled(gradient: Tensor, factor: Tensor) -> Tensor:
    """In place. `mul_` would first round the factor to the gradient's type."""
    with torch.cuda.device_of(gradient):
        scale_kernel[(cdiv(gradient.numel(), 2048),)](gradient, factor, gradient.numel(), 2048)
    return gradient


_operator: Callable[..., tuple[Tensor, Tensor, Tensor]] = operator(
    "linear_cross_entropy", _run, _empty_results, keep=_keep, backward=_gradients
)
