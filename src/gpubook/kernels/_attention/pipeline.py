"""A ring of tiles in shared memory, which one warp fills by TMA while others read it. In Gluon.

Each slot has two barriers: `full` opens when a tile has landed, and `empty` when every reader has
let go of it. Tiles are named by their count from the start of the kernel, on which both sides agree
without talking. A barrier flips between two phases, so the lap's parity says which flip to await.
"""

from typing import TypeAlias

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

from ..types import Descriptor, Int

SharedTile: TypeAlias = gl.shared_memory_descriptor
Ring: TypeAlias = gl.tuple  # the tiles, their `full` barriers and their `empty` barriers

_SLOTS = gl.constexpr(2)  # one in use and one on its way; a third gained nothing


@gluon.jit
def new_ring(x: Descriptor, READERS: gl.constexpr) -> Ring:
    """For tiles of `x`, which is (batch, heads, length, dim)."""
    shape: gl.constexpr = [_SLOTS, 1, 1, x.block_shape[2], x.block_shape[3]]
    tiles = gl.allocate_shared_memory(x.dtype, shape, x.layout)
    full = gl.allocate_shared_memory(gl.int64, [_SLOTS, 1], mbarrier.MBarrierLayout())
    empty = gl.allocate_shared_memory(gl.int64, [_SLOTS, 1], mbarrier.MBarrierLayout())
    for slot in gl.static_range(_SLOTS):
        mbarrier.init(full.index(slot), count=1)
        mbarrier.init(empty.index(slot), count=READERS)
    return tiles, full, empty


@gluon.jit
def _place(count: Int) -> tuple[Int, Int]:
    """A tile's slot, and the parity of its lap."""
    return count & 1, count >> 1 & 1


@gluon.jit
def fill(ring: Ring, count: Int, x: Descriptor, batch: Int, head: Int, first: Int) -> None:
    """Wait for the slot to be free, and start copying x[batch, head, first:] into it."""
    tiles, full, empty = ring
    slot, lap = _place(count)
    mbarrier.wait(empty.index(slot), lap ^ 1)  # the lap before; on the first, this does not wait
    mbarrier.expect(full.index(slot), x.block_type.nbytes)
    tma.async_copy_global_to_shared(x, [batch, head, first, 0], full.index(slot), tiles.index(slot))


@gluon.jit
def take(ring: Ring, count: Int, exists: Int = True) -> SharedTile:
    """Wait for a tile to land, unless there is none to come, and return it as (rows, dim)."""
    tiles, full, _ = ring
    slot, lap = _place(count)
    mbarrier.wait(full.index(slot), lap, pred=exists)
    return tiles.index(slot).reshape([tiles.shape[3], tiles.shape[4]])


@gluon.jit
def release(ring: Ring, count: Int) -> None:
    """Let the slot be overwritten. Every read of it must have finished, not just have started."""
    slot, _ = _place(count)
    gl.thread_barrier()  # one thread speaks for the reader's four warps
    mbarrier.arrive(ring[2].index(slot))
