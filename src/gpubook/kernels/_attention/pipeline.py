"""A pipeline: a ring of tiles in shared memory, which one warp fills by TMA while others read it.

Each stage has two barriers: `full` opens when a tile has landed, and `empty` when every reader has
let go of it. Tiles are named by their count from the start of the kernel, on which both sides agree
without talking. A barrier flips its phase once in each lap of the ring, which says what to await.
"""

from typing import TypeAlias

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import mbarrier

from ..types import Descriptor, Int
from .gluon_names import barrier, tma_load

SharedTile: TypeAlias = gl.shared_memory_descriptor
Ring: TypeAlias = gl.tuple  # the tiles, their `full` barriers and their `empty` barriers

_STAGES = gl.constexpr(2)  # one in use and one on its way


@gluon.jit
def new_ring(x: Descriptor, READERS: gl.constexpr) -> Ring:
    """For tiles of `x`, which is (batch, heads, length, dim)."""
    shape: gl.constexpr = [_STAGES, 1, 1, x.block_shape[2], x.block_shape[3]]
    tiles = gl.allocate_shared_memory(x.dtype, shape, x.layout)
    full = gl.allocate_shared_memory(gl.int64, [_STAGES, 1], mbarrier.MBarrierLayout())
    empty = gl.allocate_shared_memory(gl.int64, [_STAGES, 1], mbarrier.MBarrierLayout())
    for stage in gl.static_range(_STAGES):
        mbarrier.init(full.index(stage), count=1)
        mbarrier.init(empty.index(stage), count=READERS)
    return tiles, full, empty


@gluon.jit
def _place(count: Int) -> tuple[Int, Int]:
    """A tile's stage, and its phase: whether this lap of the ring is even or odd."""
    return count & 1, count >> 1 & 1


@gluon.jit
def fill(ring: Ring, count: Int, x: Descriptor, batch: Int, head: Int, first: Int) -> None:
    """Wait for the stage to be free, and start copying x[batch, head, first:] into it."""
    tiles, full, empty = ring
    stage, phase = _place(count)
    mbarrier.wait(empty.index(stage), phase ^ 1)  # the lap before; on the first, this does not wait
    mbarrier.expect(full.index(stage), x.block_type.nbytes)
    tma_load(x, [batch, head, first, 0], full.index(stage), tiles.index(stage))


@gluon.jit
def take(ring: Ring, count: Int, exists: Int = True) -> SharedTile:
    """Wait for a tile to land, unless there is none to come, and return it as (rows, dim)."""
    tiles, full, _ = ring
    stage, phase = _place(count)
    mbarrier.wait(full.index(stage), phase, pred=exists)
    return tiles.index(stage).reshape([tiles.shape[3], tiles.shape[4]])


@gluon.jit
def release(ring: Ring, count: Int) -> None:
    """Let the stage be overwritten. Every read of it must have finished, not just have started."""
    stage, _ = _place(count)
    barrier()  # one thread speaks for the reader's four warps
    mbarrier.arrive(ring[2].index(stage))
