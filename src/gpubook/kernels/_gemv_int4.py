"""A matrix of 4-bit weights times a vector, and the quantizer that packs it as `int4` describes."""

import torch
import triton
import triton.language as tl

from .inputs import FLOATS, check_form, check_same_device, check_tensor
from .int4 import FLOAT_BITS, unpack
from .types import Int, Pointer

GROUP_SIZES = (8, 16, 32, 64, 128, 256, 512, 1024)
ROWS = 8  # a thread uses each value of x that it loads for this many rows
STEP = 2048  # weights of a row in one step: 16 bytes for each thread of two warps


@triton.jit
def gemv_int4_kernel(
    x_ptr: Pointer, packed_ptr: Pointer, scales_ptr: Pointer, out_ptr: Pointer,
    rows: Int, groups: Int, x_stride: Int, packed_row_stride: Int, word_stride: Int,
    scales_row_stride: Int, group_stride: Int,
    float_bits: Int,  # not a constant: an instruction holds one, and unpack's mask is that one
    GROUPS: tl.constexpr, ROWS: tl.constexpr, WORDS: tl.constexpr,
) -> None:  # fmt: skip
    """One program walks along ROWS rows, with a (GROUPS, ROWS, WORDS) tile of words each step."""
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[None, :, None]
    word = tl.arange(0, WORDS)[None, None, :]  # within its group
    packed_ptr += tl.minimum(row, rows - 1) * packed_row_stride  # spare rows repeat the last one
    scales_ptr += tl.minimum(row, rows - 1) * scales_row_stride

    total = tl.zeros((GROUPS, ROWS, 1), tl.float32)
    for start in range(0, groups, GROUPS):
        group = (start + tl.arange(0, GROUPS)[:, None, None]).to(tl.int64)
        inside = group < groups
        words = tl.load(packed_ptr + (group * WORDS + word) * word_stride, inside)
        scale = tl.load(scales_ptr + group * group_stride, inside, other=0.0)  # (GROUPS, ROWS, 1)
        products = tl.zeros((GROUPS, ROWS, WORDS), tl.float32)
        for eighth in tl.static_range(8):
            col = (group * 8 + eighth) * WORDS + word  # (GROUPS, 1, WORDS)
            x = tl.load(x_ptr + col * x_stride, inside, other=0.0).to(tl.float32)
            products += unpack(words, float_bits, eighth) * x
        total += tl.sum(products, 2, keep_dims=True) * scale  # once a group, not once a weight
    tl.store(out_ptr + row, tl.sum(total, 0, keep_dims=True), row < rows)


def gemv_int4(x: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """weight @ x for x (in,) and the results of `quantize_int4(weight)`, summed in float32."""
    check_tensor("x", x, ("in",))
    check_tensor("packed", packed, ("out", "in / 8"), dtypes=(torch.int32,))
    check_tensor("scales", scales, ("out", "groups"))
    check_same_device(x=x, packed=packed, scales=scales)
    (rows, words), groups = packed.shape, scales.shape[1]
    if len(x) != 8 * words:
        raise ValueError(f"x must have a value for each of {8 * words} weights, not {len(x)}.")
    if len(scales) != rows or len(x) not in (groups * size for size in GROUP_SIZES):
        raise ValueError(
            f"scales must have the shape ({rows}, {len(x)} / group_size), with a group_size "
            f"among {GROUP_SIZES}, not {tuple(scales.shape)}."
        )
    if packed.numel() == 0:
        return x.new_zeros(rows)
    out = x.new_empty(rows)
    group_size = len(x) // groups
    step = min(triton.next_power_of_2(len(x)), STEP)
    with torch.cuda.device_of(x):
        gemv_int4_kernel[(triton.cdiv(rows, ROWS),)](
            x, packed, scales, out, rows, groups, *x.stride(), *packed.stride(), *scales.stride(),
            FLOAT_BITS, GROUPS=step // group_size, ROWS=ROWS, WORDS=group_size // 8,
            num_warps=triton.cdiv(step, 1024),
        )  # fmt: skip
    return out


@torch.no_grad()
def quantize_int4(weight: torch.Tensor, group_size: int = 128) -> tuple[torch.Tensor, torch.Tensor]:
    """Round weight (out, in) to int32 words (out, in / 8) and scales (out, in / group_size).

    A group's scale is its largest magnitude over 7, in weight's dtype. This is done once for a
    model, so it is plain torch, and works on any device.
    """
    check_form("weight", weight, ("out", "in"), FLOATS)
    rows, cols = weight.shape
    if not isinstance(group_size, int) or group_size not in GROUP_SIZES:
        raise ValueError(f"group_size must be one of {GROUP_SIZES}, not {group_size!r}.")
    if cols % group_size:
        raise ValueError(f"group_size must divide weight's {cols} columns; {group_size} does not.")

    groups = weight.reshape(rows, cols // group_size, 8, group_size // 8)
    scales = groups.abs().amax((2, 3)) / 7
    packed = weight.new_zeros(rows, cols // group_size, group_size // 8, dtype=torch.int32)
    for eighth in range(8):
        steps = groups[:, :, eighth].float() / scales[:, :, None]  # 0 / 0 in a group of zeros
        packed |= (steps.nan_to_num().round().clamp(-8, 7).int() + 8) << 4 * eighth
    return packed.flatten(1), scales
