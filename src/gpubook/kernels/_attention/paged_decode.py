"""Attention for one new token a sequence, over a KV cache that is scattered in pages.

The work is all in reading the cache, so the aim is to read it once and with every SM. A program
takes all the query heads that share a KV head, and one split of that head's tokens. A second, small
kernel merges the splits.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from gpubook.machine.architectures import Feature

from ..card import card_of
from ..inputs import INTERPRETED
from ..types import Block, Float, Int, Pointer
from .checks import checked_scale
from .paged_checks import check_paged_decode

_LOG2_E = tl.constexpr(1.4426950408889634)  # exp(x) = exp2(x · log₂e), and exp2 is one instruction
_MAX_SPLITS = 3 if INTERPRETED else 64  # the interpreter runs one program at a time


@triton.jit
def _my_tokens(length: Int, split: Int, splits: Int, TOKENS: tl.constexpr) -> tuple[Int, Int]:
    """This split's share of a sequence, in whole tiles. A short one leaves some splits none."""
    share = tl.cdiv(length, splits * TOKENS) * TOKENS
    return split * share, tl.minimum((split + 1) * share, length)


@triton.jit
def _has_bad_page(table: Pointer, begin: Int, end: Int, pool: Int, PAGE: tl.constexpr) -> tl.tensor:
    """Whether the table sends any of the tokens from `begin` to `end` outside the pool."""
    bad = tl.zeros([256], tl.int1)
    for start in range(begin // PAGE, tl.cdiv(end, PAGE), 256):
        entries = start + tl.arange(0, 256)
        used = entries < tl.cdiv(end, PAGE)
        page = tl.load(table + entries, mask=used, other=0)
        bad |= used & ((page < 0) | (page >= pool))
    return tl.max(bad.to(tl.int32), axis=0) > 0


@triton.jit
def _pages_of(table: Pointer, tokens: Block, end: Int, PAGE: tl.constexpr) -> Block:
    # Unsigned, since dividing by a power of two is then just a shift.
    return tl.load(table + tokens.to(tl.uint32) // PAGE, mask=tokens < end, other=0)


@triton.jit
def _token_offsets(STRIDES: tl.constexpr, page: Block, kv_head: Int, slot: Block) -> Block:
    # In 64 bits, for a cache of more than 2³¹ elements. The strides are compile-time constants,
    # which turns most of this into shifts, and a cache's layout rarely changes.
    page, kv_head, slot = page.to(tl.int64), kv_head.to(tl.int64), slot.to(tl.int64)
    return page * STRIDES[0] + (kv_head * STRIDES[1] + slot * STRIDES[2])


@triton.jit
def _load_tokens(
    pages: Pointer, STRIDES: tl.constexpr, place: tl.tuple, live: Block,
    DIM: tl.constexpr, WIDTH: tl.constexpr,
) -> Block:  # fmt: skip
    """(tokens, WIDTH) keys or values."""
    columns = tl.arange(0, WIDTH).to(tl.int64)[None, :]
    offsets = _token_offsets(STRIDES, *place)[:, None] + columns * STRIDES[3]
    inside = columns < DIM
    # A slot that is not live gets weight 0, but it may hold NaN, and 0 × NaN is NaN. An int8 is
    # never NaN, and such a slot points into page 0, so that cache saves the cost of a mask.
    if pages.dtype.element_ty != tl.int8:
        inside = inside & live[:, None]
    rows = tl.load(pages + offsets, mask=inside, other=0.0)
    # The direct conversion from FP8 to bfloat16 runs on a slow unit. This way round does not.
    return rows.to(tl.float32) if rows.dtype.is_fp8() else rows


@triton.jit
def _load_scales(scales: Pointer, STRIDES: tl.constexpr, place: tl.tuple, live: Block) -> Block:
    return tl.load(scales + _token_offsets(STRIDES, *place), mask=live, other=0.0)


@triton.jit(do_not_specialize=["pool", "width", "splits"])
def _decode_kernel(
    queries: Pointer, k_pages: Pointer, v_pages: Pointer, k_scales: Pointer, v_scales: Pointer,
    page_table: Pointer, seq_lens: Pointer, partials: Pointer, lse: Pointer,
    scale: Float, pool: Int, width: Int, splits: Int,
    K_STRIDES: tl.constexpr, V_STRIDES: tl.constexpr, K_SCALE_STRIDES: tl.constexpr,
    V_SCALE_STRIDES: tl.constexpr, KV_HEADS: tl.constexpr, GROUP: tl.constexpr, PAGE: tl.constexpr,
    DIM: tl.constexpr, HEADS: tl.constexpr, TOKENS: tl.constexpr, WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    """Attend over one split. Writes (batch, heads, splits, dim) outputs and their LSE."""
    # KV heads vary fastest, since they lie side by side in a page.
    program = tl.program_id(0)
    kv_head, split = program % KV_HEADS, program // KV_HEADS % splits
    sequence = (program // KV_HEADS // splits).to(tl.int64)
    members = tl.program_id(1) * HEADS + tl.arange(0, HEADS)  # query heads of this KV head
    rows, columns = (sequence * KV_HEADS + kv_head) * GROUP + members, tl.arange(0, WIDTH)
    inside = (members < GROUP)[:, None] & (columns < DIM)[None, :]
    q = tl.load(queries + rows[:, None] * DIM + columns[None, :], mask=inside, other=0.0)

    # Raising an error would mean waiting for the GPU, so a sequence with a bad length or page id
    # reads nothing and gives NaN.
    table, length = page_table + sequence * width, tl.load(seq_lens + sequence)
    bad = (length < 0) | (length > width * PAGE)
    begin, end = _my_tokens(tl.where(bad, 0, length), split, splits, TOKENS)
    bad |= _has_bad_page(table, begin, end, pool, PAGE)
    end = tl.where(bad, begin, end)

    top = tl.full([HEADS], -3e38, tl.float32)
    total = tl.zeros([HEADS], tl.float32)
    out = tl.zeros([HEADS, WIDTH], tl.float32)
    page = _pages_of(table, begin + tl.arange(0, TOKENS), end, PAGE)
    for tile in range(begin // TOKENS, tl.cdiv(end, TOKENS)):
        tokens = tile * TOKENS + tl.arange(0, TOKENS)
        place, live = (page, kv_head, tokens.to(tl.uint32) % PAGE), tokens < end
        # Pages are looked up a tile early, so that the loads of keys never wait for the table.
        page = _pages_of(table, tokens + TOKENS, end, PAGE)
        k = _load_tokens(k_pages, K_STRIDES, place, live, DIM, WIDTH)
        v = _load_tokens(v_pages, V_STRIDES, place, live, DIM, WIDTH)

        scores = tl.dot(q, k.to(q.dtype).T, input_precision="ieee")  # (HEADS, TOKENS)
        if k_scales is not None:  # scaling a token's few scores is cheaper than scaling its key
            scores *= _load_scales(k_scales, K_SCALE_STRIDES, place, live)[None, :]
        scores = tl.where(live[None, :], scores * (scale * _LOG2_E), -float("inf"))

        new_top = tl.maximum(top, tl.max(scores, axis=1))
        weights, shrink = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        top, total = new_top, total * shrink + tl.sum(weights, axis=1)

        if v_scales is not None:
            v_scale = _load_scales(v_scales, V_SCALE_STRIDES, place, live)
            if q.dtype == tl.float16:  # too narrow a range for a small weight times a small scale
                v = v.to(tl.float32) * v_scale[:, None]
            else:
                weights *= v_scale[None, :]
        weights, v = weights.to(q.dtype), v.to(q.dtype)
        out = tl.dot(weights, v, out * shrink[:, None], input_precision="ieee")

    total = tl.where(total == 0, 1.0, total)  # a split with no token gives zeros, not 0/0
    out = tl.where(bad, float("nan"), out / total[:, None])
    rows = rows * splits + split
    tl.store(partials + rows[:, None] * DIM + columns[None, :], out, mask=inside)
    # In two parts, since a huge `top` would swallow the logarithm of `total`.
    tl.store(lse + 2 * rows, top, mask=members < GROUP)
    tl.store(lse + 2 * rows + 1, total, mask=members < GROUP)


@triton.jit(do_not_specialize=["splits"])
def _merge_kernel(
    partials: Pointer, lse: Pointer, out: Pointer,
    splits: Int,
    DIM: tl.constexpr, SPLITS: tl.constexpr, WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    """Average one head's splits, each weighted by its share of the softmax's denominator."""
    row, columns = tl.program_id(0).to(tl.int64), tl.arange(0, WIDTH)
    parts, real = row * splits + tl.arange(0, SPLITS), tl.arange(0, SPLITS) < splits
    inside = real[:, None] & (columns < DIM)[None, :]
    partial = tl.load(partials + parts[:, None] * DIM + columns[None, :], mask=inside, other=0.0)
    top = tl.load(lse + 2 * parts, mask=real, other=-float("inf"))
    share = tl.exp2(top - tl.max(top, axis=0)) * tl.load(lse + 2 * parts + 1, mask=real, other=0.0)
    merged = tl.sum(partial * share[:, None], axis=0) / tl.sum(share, axis=0)
    tl.store(out + row * DIM + columns, merged, mask=columns < DIM)


class _Plan(NamedTuple):
    tokens: int
    warps: int
    stages: int
    programs_per_sm: int


def _plan_for(q: torch.Tensor, k_pages: torch.Tensor) -> _Plan:
    card, dim = card_of(q), q.shape[2]
    if q.dtype == torch.float32 or not card.has(Feature.BFLOAT16):  # no Tensor Cores
        return _Plan(32 if dim <= 128 else 16, 4, 1, 4)
    # From a sweep on an H200. A 16-bit cache is bound by memory. An 8-bit one is bound by the
    # instructions that widen it, and programs of one warp spend the fewest on anything else.
    if k_pages.itemsize == 1 and dim <= 128:
        return _Plan(32, 1, 3, 8)
    return _Plan(64 if dim <= 128 else 32, 4, 3, 2)


def paged_decode(
    q: torch.Tensor,
    k_pages: torch.Tensor,
    v_pages: torch.Tensor,
    page_table: torch.Tensor,
    seq_lens: torch.Tensor,
    *,
    scale: float | None = None,
    k_scales: torch.Tensor | None = None,
    v_scales: torch.Tensor | None = None,
) -> torch.Tensor:
    """Attend with q (batch, heads, dim) over pages (page, kv heads, page size, dim).

    Sequence b is the first `seq_lens[b]` tokens of the pages that `page_table[b]` lists; both are
    int32. int8 or FP8 E4M3 pages come with float32 scales (page, kv heads, page size), by which
    their rows are multiplied. `scale` multiplies the scores, and defaults to 1/√dim.

    The call never waits for the GPU, so a CUDA graph can capture it. An empty sequence gives zeros.
    One whose length or page ids are out of range gives NaN.
    """
    check_paged_decode(q, k_pages, v_pages, page_table, seq_lens, k_scales, v_scales)
    batch, heads, dim = q.shape
    pool, kv_heads, page_size, _ = k_pages.shape
    scale = checked_scale(scale, dim)
    out = q.new_empty(q.shape)
    if out.numel() == 0:
        return out
    if INTERPRETED and k_pages.dtype == torch.float8_e4m3fn:  # its FP8 is wrong; this is exact
        k_pages, v_pages = k_pages.half(), v_pages.half()

    # Only the GPU knows the lengths, so the splits are counted from what the table can hold.
    plan, group, width = _plan_for(q, k_pages), heads // kv_heads, page_table.shape[1]
    to_fill_gpu = plan.programs_per_sm * card_of(q).sms // (batch * kv_heads)
    splits = max(1, min(to_fill_gpu, triton.cdiv(width * page_size, plan.tokens), _MAX_SPLITS))
    partials = q.new_empty(batch, heads, splits, dim, dtype=torch.float32) if splits > 1 else out
    lse = q.new_empty(batch, heads, splits, 2, dtype=torch.float32)
    tile_width = max(16, triton.next_power_of_2(dim))
    tile_heads = min(16, max(4, triton.next_power_of_2(group)))
    cache = (k_pages, v_pages, k_scales, v_scales)
    with torch.cuda.device_of(q):
        _decode_kernel[batch * splits * kv_heads, triton.cdiv(group, tile_heads)](
            q.contiguous(), *cache, page_table.contiguous(), seq_lens.contiguous(),
            partials, lse, scale, pool, width, splits,
            *(None if x is None else x.stride() for x in cache),
            KV_HEADS=kv_heads, GROUP=group, PAGE=page_size, DIM=dim,
            HEADS=tile_heads, TOKENS=plan.tokens, WIDTH=tile_width,
            num_warps=plan.warps, num_stages=plan.stages,
        )  # fmt: skip
        if splits > 1:
            _merge_kernel[(batch * heads,)](
                partials, lse, out, splits,
                DIM=dim, SPLITS=triton.next_power_of_2(splits), WIDTH=tile_width,
            )  # fmt: skip
    return out
