"""The second kernel: carries the state from chunk to chunk, and writes the output on the way."""

import triton
import triton.language as tl

from ..types import Float, Int, Pointer
from .addresses import Strides, tile_at


@triton.jit(do_not_specialize=["heads", "group", "length", "chunks"])
def scan_kernel(
    q_ptr: Pointer, k_ptr: Pointer, v_ptr: Pointer, first_ptr: Pointer,
    to_output_ptr: Pointer, to_state_ptr: Pointer, kept_ptr: Pointer,
    out_ptr: Pointer, last_ptr: Pointer,
    scale: Float, heads: Int, group: Int, length: Int, chunks: Int,
    q_strides: Strides, k_strides: Strides,
    v_strides: Strides, first_strides: Strides,
    K_DIM: tl.constexpr, V_DIM: tl.constexpr,
    CHUNK: tl.constexpr, KEYS: tl.constexpr, VALUES: tl.constexpr, STAGES: tl.constexpr,
) -> None:  # fmt: skip
    """The state's columns never mix, so one program keeps VALUES of one head's in its registers."""
    STRIPS: tl.constexpr = (V_DIM + VALUES - 1) // VALUES
    sequence = (tl.program_id(0) // STRIPS).to(tl.int64)
    batch, head = sequence // heads, sequence % heads
    t, d = tl.arange(0, CHUNK), tl.arange(0, KEYS)
    column = tl.program_id(0) % STRIPS * VALUES + tl.arange(0, VALUES)[None, :]
    in_state = (d[:, None] < K_DIM) & (column < V_DIM)
    state = tl.zeros((KEYS, VALUES), tl.float32)
    if first_ptr is not None:
        first_ptrs = tile_at(first_ptr, first_strides, batch, head, d, column)
        state = tl.load(first_ptrs, in_state, other=0.0).to(tl.float32)

    q_ptrs = tile_at(q_ptr, q_strides, batch, head // group, t, d[None, :])
    k_ptrs = tile_at(k_ptr, k_strides, batch, head // group, t, d[None, :])
    v_ptrs = tile_at(v_ptr, v_strides, batch, head, t, column)
    out_ptrs = out_ptr + (sequence * length + t[:, None]) * V_DIM + column
    for chunk in tl.range(chunks, num_stages=STAGES):
        start = tl.cast(chunk, tl.int64) * CHUNK
        real = t[:, None] < length - chunk * CHUNK
        q = tl.load(q_ptrs + start * q_strides[2], real & (d[None, :] < K_DIM), other=0.0)
        k = tl.load(k_ptrs + start * k_strides[2], real & (d[None, :] < K_DIM), other=0.0)
        v = tl.load(v_ptrs + start * v_strides[2], real & (column < V_DIM), other=0.0)
        row = sequence * chunks * CHUNK + start
        to_output = tl.load(to_output_ptr + row * CHUNK + (t[:, None] * CHUNK + t[None, :]))
        to_state = tl.load(to_state_ptr + row * KEYS + (t[:, None] * KEYS + d[None, :]))
        kept = tl.load(kept_ptr + row + t)
        kept_to_end = tl.load(kept_ptr + row + CHUNK - 1)

        rounded = state.to(q.dtype)
        recalled = tl.dot(k, rounded, input_precision="ieee")  # (CHUNK, VALUES)
        out = tl.dot(q, rounded, input_precision="ieee")
        residual = (v - kept[:, None] * recalled).to(q.dtype)
        state = tl.dot(to_state.T, residual, state * kept_to_end, input_precision="ieee")
        out = tl.dot(to_output, residual, out * kept[:, None], input_precision="ieee")
        tl.store(out_ptrs + start * V_DIM, out * scale, real & (column < V_DIM))
    tl.store(last_ptr + (sequence * K_DIM + d[:, None]) * V_DIM + column, state, in_state)
