"""The tile scheduler of Hopper's attention, and the warps that fetch what it hands out.

A work tile is 128 queries of one head. A program stays on its SM and does one a round. Its loading
warps and its computing warps each work the list out for themselves.
"""

from typing import NamedTuple

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ..types import Descriptor, Int
from .pipeline import Ring, fill

ROWS = gl.constexpr(64)  # queries for each of the two consumers: one Tensor Core instruction's rows
QUERIES = gl.constexpr(128)
KEYS = gl.constexpr(128)


class Work(NamedTuple):
    """The whole call. Query i sees keys 0 to i + reach."""

    shares: Int  # what the programs deal out: single work tiles, or pairs of them
    paired: Int  # 1 or 0
    heads: Int
    group: Int  # query heads to a KV head
    q_length: Int
    k_length: Int
    reach: Int


@gluon.jit
def rounds(work: Work) -> Int:
    return gl.cdiv(work.shares - gl.program_id(0), gl.num_programs(0)) << work.paired


@gluon.jit
def work_tile(work: Work, round: Int) -> tuple[Int, Int, Int, Int]:
    """The batch entry, the head, the first query, and the number of tiles of keys to visit.

    The heads of a group are neighbours in the list, so they run side by side and find each other's
    keys in L2. Under a causal mask late tiles cost more. A share is then a late tile and the
    matching early one, and shares cost the same, except where an odd tile has no partner.
    """
    share = (round >> work.paired) * gl.num_programs(0) + gl.program_id(0)
    per_head = gl.cdiv(work.q_length, QUERIES << work.paired)
    head = share // work.group // per_head * work.group + share % work.group  # over the batch
    tile = share // work.group % per_head
    if round & work.paired == 0:
        tile = (per_head << work.paired) - 1 - tile
    first = tile * QUERIES
    # Every tile takes a step, even one that sees no key or only makes up an odd number of tiles.
    steps = gl.cdiv(gl.maximum(gl.minimum(first + QUERIES + work.reach, work.k_length), 1), KEYS)
    return head // work.heads, head % work.heads, first, steps if first < work.q_length else 1


@gluon.jit
def load_queries(Q: Descriptor, ring: Ring, work: Work) -> None:
    """Half of each work tile's queries for each consumer."""
    for round in range(rounds(work)):
        batch, head, first, _ = work_tile(work, round)
        fill(ring, 2 * round, Q, batch, head, first)
        fill(ring, 2 * round + 1, Q, batch, head, first + ROWS)


@gluon.jit
def load_keys(X: Descriptor, ring: Ring, work: Work) -> None:
    """Keys or values, last tile first: those that need a mask then come at the start."""
    count = 0
    for round in range(rounds(work)):
        batch, head, _, steps = work_tile(work, round)
        for step in range(steps):
            fill(ring, count + step, X, batch, head // work.group, (steps - 1 - step) * KEYS)
        count += steps
