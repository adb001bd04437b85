"""How attention's kernels cut up their work: the tile sizes, and which program takes which tile."""

from functools import partial
from typing import NamedTuple

import torch
import triton
import triton.language as tl

from gpubook.machine.architectures import Feature

from ..card import card_of
from ..inputs import INTERPRETED
from ..types import Block, Int
from .head_tiles import tile_width

# exp(x) = exp2(x · log₂e), and exp2 is one instruction. The kernels fold log₂e into the scale.
LOG2_E = tl.constexpr(1.4426950408889634)

# No tile has more queries than this.
_MOST_QUERIES = tl.constexpr(256)

_L2_SHARE = 8 * 2**20  # bytes of keys and values to have in use at once


class Tiles(NamedTuple):
    queries: int
    keys: int
    warps: int
    stages: int  # how many tiles the loop keeps in shared memory, in use or on their way
    tma: bool = True  # on a card that has it, for tensors that suit it


class Plan(NamedTuple):
    """No kernel takes more queries than the one before, whose padding it reads: see `per_query`."""

    forward: Tiles
    dq: Tiles
    dkv: Tiles
    # The forward pass masks only its last few tiles. Testing for them inside one loop keeps the
    # loads flowing. But on cards other than Hopper, a branch between two dots makes Triton pass the
    # scores through shared memory, so there the masked tiles get a second loop.
    one_loop: bool = False


# Where the Tensor Cores read their tiles from registers, TMA makes the larger kernels spill.
_by_pointers = partial(Tiles, tma=False)

# By the widest head that each plan serves. Hopper's come from a sweep on an H200. The others are
# chosen to fit 99 KiB of shared memory, and to spill few registers or none.
_HOPPER = {
    64: Plan(Tiles(64, 128, 4, 3), Tiles(64, 64, 4, 3), Tiles(64, 64, 4, 3)),
    128: Plan(Tiles(128, 64, 4, 2), Tiles(128, 64, 8, 4), Tiles(64, 64, 4, 2), one_loop=True),
    256: Plan(Tiles(128, 64, 8, 2), Tiles(128, 32, 8, 2), Tiles(64, 64, 8, 2)),
}
_B200 = {
    64: Plan(Tiles(128, 64, 4, 3), Tiles(64, 64, 4, 3), Tiles(32, 64, 4, 3)),
    128: Plan(Tiles(128, 64, 8, 2), Tiles(128, 32, 8, 2), Tiles(32, 128, 8, 2)),
    256: Plan(Tiles(32, 32, 4, 2), _by_pointers(32, 32, 4, 2), _by_pointers(16, 32, 4, 2)),
}
_PORTABLE = {
    64: Plan(Tiles(128, 64, 4, 3), _by_pointers(64, 64, 4, 3), _by_pointers(32, 64, 4, 3)),
    128: Plan(Tiles(128, 64, 8, 2), _by_pointers(128, 32, 8, 2), _by_pointers(32, 128, 8, 2)),
    256: Plan(_by_pointers(32, 32, 4, 2), _by_pointers(32, 32, 4, 2), _by_pointers(16, 32, 4, 2)),
}
# For float32, and for cards before Ampere, tl.dot is ordinary multiplies and adds, on operands
# that must sit in registers.
_NO_TENSOR_CORES = {
    64: Plan(Tiles(32, 32, 8, 1), Tiles(16, 16, 4, 1), Tiles(16, 16, 4, 1)),
    256: Plan(Tiles(16, 16, 8, 1), Tiles(16, 16, 8, 1), Tiles(16, 8, 4, 1)),
}


def plan_for(q: torch.Tensor) -> Plan:
    card = card_of(q)
    # The interpreter has no registers to run out of, and takes its time over every small tile.
    if (q.dtype == torch.float32 and not INTERPRETED) or not card.has(Feature.BFLOAT16):
        plans = _NO_TENSOR_CORES
    elif card.has(Feature.WGMMA):
        plans = _HOPPER
    else:
        plans = _B200 if card.has(Feature.TCGEN05) else _PORTABLE
    return next(plan for widest, plan in plans.items() if q.shape[3] <= widest)


def launch_options(tiles: Tiles, dim: int) -> dict[str, int]:
    return {
        "QUERIES": tiles.queries,
        "KEYS": tiles.keys,
        "DIM": tile_width(dim),
        "num_warps": tiles.warps,
        "num_stages": tiles.stages,
    }


def grid_over(x: torch.Tensor, rows: int) -> tuple[int]:
    """One program for each tile of `x`, all on axis 0: the other two axes stop at 65,535."""
    batch, heads, length, _ = x.shape
    return (batch * heads * triton.cdiv(length, rows),)


def heads_together(q: torch.Tensor, k: torch.Tensor) -> int:
    """How many query heads to work on at once: as many as keep their keys and values in L2."""
    _, kv_heads, length, dim = k.shape
    fit = max(1, _L2_SHARE // (2 * length * dim * k.itemsize))
    kv_together = max(n for n in range(1, min(fit, kv_heads) + 1) if kv_heads % n == 0)
    return kv_together * (q.shape[1] // kv_heads)


def per_query(q: torch.Tensor) -> torch.Tensor:
    """Room for one float32 a query, padded so that a kernel may use whole tiles with no mask."""
    batch, heads, length, _ = q.shape
    padded = triton.cdiv(length, _MOST_QUERIES.value) * _MOST_QUERIES.value
    return q.new_empty(batch, heads, padded, dtype=torch.float32)


@triton.jit
def per_query_start(batch: Int, head: Int, heads: Int, length: Int) -> Int:
    """Where a head's queries begin in a tensor made by `per_query`."""
    padded = (length + _MOST_QUERIES - 1) // _MOST_QUERIES * _MOST_QUERIES
    return (batch * heads + head).to(tl.int64) * padded


@triton.jit
def per_query_offsets(
    batch: Int, head: Int, first: Int, heads: Int, length: Int, QUERIES: tl.constexpr
) -> Block:
    return per_query_start(batch, head, heads, length) + first + tl.arange(0, QUERIES)


@triton.jit
def my_tile(
    heads: Int, together: Int, length: Int, ROWS: tl.constexpr, LAST_FIRST: tl.constexpr
) -> tuple[Int, Int, Int]:
    """The batch entry, the head and the first row of this program's tile.

    Programs start roughly in order. They take one tile from each of `together` heads, then the
    next tile, so those that share keys run side by side and find them in L2. Under a causal mask
    tiles differ in cost, and the dear ones should start first, so that the last ones are short.
    """
    program, tiles = tl.program_id(0), tl.cdiv(length, ROWS)
    tile = program // together % tiles
    if LAST_FIRST:
        tile = tiles - 1 - tile
    head = program // together // tiles * together + program % together  # counted over the batch
    return head // heads, head % heads, tile * ROWS


@triton.jit
def visible_keys(
    first_query: Int, reach: Int, k_length: Int, QUERIES: tl.constexpr, KEYS: tl.constexpr
) -> tuple[Block, tuple[Int, Int, Int]]:
    """How many keys each query of a tile sees, and the bounds (0, a, b) of its walk along them.

    Every query sees every key before a, so those tiles need no mask. None sees a key from b on.
    Query i sees keys 0 to i + reach: one integer describes the causal mask, or the lack of one.
    """
    least = first_query + reach + 1
    seen = tl.minimum(least + tl.arange(0, QUERIES), k_length)
    seen_by_all = tl.maximum(tl.minimum(least, k_length), 0)
    seen_by_any = tl.minimum(least + QUERIES - 1, k_length)
    return seen, (0, seen_by_all // KEYS * KEYS, seen_by_any)
