"""Attention's forward pass for the H100 and H200, with each warp given a role of its own.

It is written in Gluon, Triton's lower-level language, and follows FlashAttention-3 (Shah et al.,
2024). Three producer warps fetch queries, keys and values into rings. Two consumers, of four warps
each, take half of a tile of queries apiece and share the keys and values. While one computes its
softmax, the other's products keep the Tensor Cores busy.
"""

from typing import NamedTuple

import torch
import triton
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import (
    fence_async_shared,
    tma,
    warpgroup_mma,
    warpgroup_mma_wait,
)
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

from ..card import card_of
from ..types import Block, Descriptor, Float, Int
from .gluon_names import barrier, tma_store
from .pipeline import Ring, SharedTile, new_ring, release, take
from .plan import LOG2_E, per_query_start
from .scheduler import KEYS, QUERIES, ROWS, Work, load_keys, load_queries, rounds, work_tile
from .softmax import Lse, inverse, store_lse, weigh


class Ideas(NamedTuple):
    """Switches for the page that times each idea. The defaults are the fastest."""

    persistent: bool = True  # one program an SM, which loads its next tile during this one
    q_in_registers: bool = True  # or else each product reads the queries from shared memory
    ping_pong: bool = False  # make the consumers take strict turns at the Tensor Cores
    overlap: bool = False  # compute a softmax while the same consumer's product still runs


_FASTEST = Ideas()
_DIM = gl.constexpr(128)
# Which thread holds which element: of a product, of its left input, and of one number a row.
_PRODUCT = gl.constexpr(gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 128, 16]))
_LEFT = gl.constexpr(gl.DotOperandLayout(0, _PRODUCT.value, 2))
_PER_ROW = gl.constexpr(gl.SliceLayout(1, _PRODUCT.value))


@gluon.jit
def _start_scores(q: Block, k: SharedTile) -> Block:
    """Set the Tensor Cores to work on q @ k.T, and return at once."""
    unused = gl.zeros([ROWS, KEYS], gl.float32, _PRODUCT)
    return warpgroup_mma(q, k.permute((1, 0)), unused, use_acc=False, is_async=True)


@gluon.jit
def _masked(scores: Block, seen: Block) -> Block:
    """Keep the first `seen` scores of each row."""
    keys = gl.arange(0, KEYS, gl.SliceLayout(0, _PRODUCT))[None, :]
    # Just bits 1 and 2 of a key's number depend on the thread. With them on the right, the left
    # is a constant in each instruction, and 32 key numbers need no registers.
    return gl.where((keys & ~6) < seen[:, None] - (keys & 6), scores, -float("inf"))


@gluon.jit
def _online_softmax(
    scores: Block, top: Block, total: Block, scale: Float
) -> tuple[Block, Block, Block, Block]:
    """As in the portable kernel. Gluon has its own reductions, which know about layouts."""
    weights, shrink, new_top = weigh(scores, gl.max(scores, axis=1), top, scale)
    return weights, shrink, new_top, total * shrink + gl.sum(weights, axis=1)


@gluon.jit
def _await_turn(ME: gl.constexpr, PING_PONG: gl.constexpr) -> None:
    if PING_PONG:  # barriers 14 and 15 are free; each opens when both consumers have reached it
        gl.inline_asm_elementwise("bar.sync $1, 256;", "=r,n", [14 + ME], gl.int32, False, 1)


@gluon.jit
def _pass_turn(ME: gl.constexpr, PING_PONG: gl.constexpr) -> None:
    if PING_PONG:
        gl.inline_asm_elementwise("bar.arrive $1, 256;", "=r,n", [15 - ME], gl.int32, False, 1)


@gluon.jit
def _store(
    Out: Descriptor, staging: SharedTile, batch: Int, head: Int, first: Int, out: Block
) -> None:
    """Hand the result to TMA, which writes it while the next work tile starts."""
    tma.store_wait(0)  # the result before has left the staging tile
    barrier()
    staging.reshape([ROWS, _DIM]).store(out.to(Out.dtype))
    fence_async_shared()
    barrier()
    tma_store(Out, [batch, head, first, 0], staging)


@gluon.jit
def _consume(
    queries: Ring, keys: Ring, values: Ring, Out: Descriptor, staging: SharedTile,
    lse: Lse, scale: Float, work: Work, ME: gl.constexpr,
    Q_IN_REGISTERS: gl.constexpr, PING_PONG: gl.constexpr, OVERLAP: gl.constexpr,
) -> None:  # fmt: skip
    """Consumer 0 or 1. Its product with the values runs one step behind that with the keys."""
    _pass_turn(ME, PING_PONG and ME == 1)  # consumer 0 goes first
    count = 0  # tiles of keys so far, in all rounds
    for round in range(rounds(work)):
        batch, head, first, steps = work_tile(work, round)
        first += ME * ROWS
        rows = first + gl.arange(0, ROWS, _PER_ROW)
        seen = gl.minimum(rows + work.reach + 1, work.k_length)
        q = take(queries, 2 * round + ME)
        if Q_IN_REGISTERS:
            q = q.load(_LEFT)

        # The first step has scores, but no weights yet to multiply.
        k = take(keys, count)
        _await_turn(ME, PING_PONG)
        new_scores = _start_scores(q, k)
        _pass_turn(ME, PING_PONG)
        scores = _masked(warpgroup_mma_wait(0, [new_scores]), seen - (steps - 1) * KEYS)
        release(keys, count)
        if Q_IN_REGISTERS:  # no sooner: only a product that used them shows that the loads are done
            release(queries, 2 * round + ME)
        top = gl.full([ROWS], -3e38, gl.float32, _PER_ROW)
        terms, shrink, top, total = _online_softmax(scores, top, gl.zeros_like(top), scale)
        weights = gl.convert_layout(terms.to(Out.dtype), _LEFT)
        acc = gl.zeros([ROWS, _DIM], gl.float32, _PRODUCT)

        # Each later step starts two products together, and then has one long spell of softmax.
        for step in range(1, steps):
            k = take(keys, count + step)
            _await_turn(ME, PING_PONG)
            new_scores = _start_scores(q, k)
            new_acc = warpgroup_mma(weights, take(values, count + step - 1), acc, is_async=True)
            _pass_turn(ME, PING_PONG)
            scores = warpgroup_mma_wait(1, [new_scores])  # one product may still be running
            release(keys, count + step)
            start = (steps - 1 - step) * KEYS
            if start + KEYS > first + work.reach + 1:  # the diagonal may cross a second tile
                scores = _masked(scores, seen - start)
            if OVERLAP:
                terms, shrink, top, total = _online_softmax(scores, top, total, scale)
                # The assembler would lift the wait below above the softmax, but not past a loop.
                take(keys, count + step + 1, step + 1 < steps)
                acc, weights, terms = warpgroup_mma_wait(0, [new_acc, weights, terms])
                release(values, count + step - 1)
            else:
                acc, weights = warpgroup_mma_wait(0, [new_acc, weights])
                release(values, count + step - 1)
                terms, shrink, top, total = _online_softmax(scores, top, total, scale)
            weights = gl.convert_layout(terms.to(Out.dtype), _LEFT)
            acc *= shrink[:, None]
        count += steps
        if not Q_IN_REGISTERS:
            release(queries, 2 * round + ME)

        # The last weights are still to be multiplied.
        new_acc = warpgroup_mma(weights, take(values, count - 1), acc, is_async=True)
        offsets = per_query_start(batch, head, work.heads, work.q_length) + rows
        store_lse(lse, offsets, top, total, scale)
        acc, weights = warpgroup_mma_wait(0, [new_acc, weights])
        release(values, count - 1)
        _store(Out, staging, batch, head, first, acc * inverse(total)[:, None])
    tma.store_wait(0)


@gluon.jit(do_not_specialize=Work._fields)
def _hopper_attention_kernel(
    Q: Descriptor, K: Descriptor, V: Descriptor, Out: Descriptor, lse: Lse, scale: Float,
    shares: Int, paired: Int, heads: Int, group: Int, q_length: Int, k_length: Int, reach: Int,
    Q_IN_REGISTERS: gl.constexpr, PING_PONG: gl.constexpr, OVERLAP: gl.constexpr,
) -> None:  # fmt: skip
    """Set up shared memory, and send each warp to its own function."""
    work = Work(shares, paired, heads, group, q_length, k_length, reach)
    queries, keys, values = new_ring(Q, READERS=1), new_ring(K, READERS=2), new_ring(V, READERS=2)
    staging = gl.allocate_shared_memory(Out.dtype, [2, 1, 1, ROWS, _DIM], Out.layout)
    fence_async_shared()
    scale *= LOG2_E
    gl.warp_specialize(
        [
            (_consume, (queries, keys, values, Out, staging.index(0), lse, scale, work, 0,
                        Q_IN_REGISTERS, PING_PONG, OVERLAP)),
            (_consume, (queries, keys, values, Out, staging.index(1), lse, scale, work, 1,
                        Q_IN_REGISTERS, PING_PONG, OVERLAP)),
            (load_queries, (Q, queries, work)),
            (load_keys, (K, keys, work)),
            (load_keys, (V, values, work)),
        ],
        # The first function keeps the launch's own four warps, and gets the registers left over.
        worker_num_warps=[4, 1, 1, 1],
        worker_num_regs=[232, 40, 40, 40],
    )  # fmt: skip


def launch(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, out: torch.Tensor, lse: Lse,
    scale: float, reach: int, ideas: Ideas = _FASTEST,
) -> None:  # fmt: skip
    """Fill `out` and `lse`, for tensors that `function.suits_hopper` accepts."""
    batch, heads, q_length, _ = q.shape
    _, kv_heads, k_length, _ = k.shape
    tiles, sms = triton.cdiv(q_length, QUERIES.value), card_of(q).sms
    # Pairs pay when tiles differ much in cost, and a program would get more than one anyway.
    uneven = tiles > 1 and reach < k_length // 2
    paired = int(ideas.persistent and uneven and batch * heads * tiles > sms)
    shares = batch * heads * triton.cdiv(tiles, 1 << paired)
    programs = min(shares, sms) if ideas.persistent else shares
    swizzled = gl.NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=16, rank=4)
    descriptors = (
        TensorDescriptor.from_tensor(x, [1, 1, rows.value, _DIM.value], swizzled)
        for x, rows in ((q, ROWS), (k, KEYS), (v, KEYS), (out, ROWS))
    )
    # Twelve warps' worth of threads start with 168 registers each, which is all that an SM has.
    _hopper_attention_kernel[(programs,)](
        *descriptors, lse, scale,
        shares, paired, heads, heads // kv_heads, q_length, k_length, reach,
        ideas.q_in_registers, ideas.ping_pong, ideas.overlap, num_warps=4, maxnreg=168,
    )  # fmt: skip
