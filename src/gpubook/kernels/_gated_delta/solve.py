"""The first kernel: all that can be known of a chunk before its state is.

Let S be the state that enters a chunk, `kept` the decay from there to each token, and
R = V − kept · KS the part of the values that S does not already hold. Both results are linear in R:

    output = kept · QS + to_output @ R          next state = kept[-1] · S + to_stateᵀ @ R

When keys repeat, the terms of `to_output` and `to_state` nearly cancel. So they are summed here
with extra bits and rounded once, and the scan, which has only 16 bits, is left no such sum.
"""

import triton
import triton.language as tl

from ..types import Int, Pointer
from .addresses import Strides, row_at, tile_at
from .inverse import invert, wide_dot


@triton.jit(do_not_specialize=["heads", "group", "length", "chunks"])
def solve_kernel(
    q_ptr: Pointer, k_ptr: Pointer, g_ptr: Pointer, beta_ptr: Pointer,
    to_output_ptr: Pointer, to_state_ptr: Pointer, kept_ptr: Pointer,
    heads: Int, group: Int, length: Int, chunks: Int,
    q_strides: Strides, k_strides: Strides,
    g_strides: Strides, beta_strides: Strides,
    K_DIM: tl.constexpr, CHUNK: tl.constexpr, KEYS: tl.constexpr,
) -> None:  # fmt: skip
    """One program takes one chunk of one head. Tokens past the end neither decay nor write."""
    program = tl.program_id(0).to(tl.int64)
    batch, head = program // chunks // heads, program // chunks % heads
    t, d = tl.arange(0, CHUNK), tl.arange(0, KEYS)[None, :]
    i, j = t[:, None], t[None, :]
    token = program % chunks * CHUNK + t
    real = token < length
    inside = real[:, None] & (d < K_DIM)
    q = tl.load(tile_at(q_ptr, q_strides, batch, head // group, token, d), inside, other=0.0)
    k = tl.load(tile_at(k_ptr, k_strides, batch, head // group, token, d), inside, other=0.0)
    g = tl.load(row_at(g_ptr, g_strides, batch, head, token), real, other=0.0).to(tl.float32)
    beta = tl.load(row_at(beta_ptr, beta_strides, batch, head, token), real, other=0.0)

    # decay[i, j] is what is left at token i of token j's write. Each has a sum of its own, since
    # a difference of two running sums would lose the small terms that follow a large one.
    decay = tl.where(i >= j, tl.exp(tl.cumsum(tl.where(i > j, g[:, None], 0.0), 0)), 0.0)
    to_end = tl.sum(tl.where(i == CHUNK - 1, decay, 0.0), 0)
    overlap = tl.dot(k, k.T, input_precision="ieee") * decay * beta[:, None]
    NARROW: tl.constexpr = k.dtype != tl.float32
    inverse = invert(tl.where(i > j, overlap, 0.0), NARROW)  # the writes are inverse @ (beta · R)

    scores = tl.dot(q, k.T, input_precision="ieee") * decay
    high = inverse.to(k.dtype)
    to_output = wide_dot(scores, high)  # (CHUNK, CHUNK)
    if NARROW:
        to_output = tl.dot(scores.to(k.dtype), (inverse - high).to(k.dtype), to_output)
    tl.store(to_output_ptr + (program * CHUNK + i) * CHUNK + j, to_output * beta[None, :])
    to_state = wide_dot((inverse * to_end[:, None]).T, k)  # (CHUNK, KEYS)
    tl.store(to_state_ptr + (program * CHUNK + i) * KEYS + d, to_state * beta[:, None])
    tl.store(kept_ptr + program * CHUNK + t, tl.exp(tl.cumsum(g, 0)))
