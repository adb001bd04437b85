"""The checks for the lab "Occupancy and pipelining"."""

from collections.abc import Iterator

import numpy as np

from gpubook.learn.kit import Budget, Case, Function, Out, Prediction, TritonKernel, randn


def _finish_time(tiles: int, latency: int, work: int, stages: int) -> int:
    """In closed form: each round of `stages` tiles lasts one buffer's cycle or the round's work."""
    rounds, extra = divmod(tiles - 1, stages)
    return latency + rounds * max(latency + work, stages * work) + (extra + 1) * work


def _finish_cases() -> Iterator[Case]:
    for tiles, latency, work, stages in (
        (4, 2, 1, 1),
        (4, 2, 1, 3),
        (9, 7, 2, 2),
        (1, 3, 1, 4),
        (10, 2, 5, 3),
        (23, 11, 3, 4),
    ):
        yield Case(
            f"tiles={tiles}, latency={latency}, work={work}, stages={stages}",
            {"tiles": tiles, "latency": latency, "work": work, "stages": stages},
            returns=_finish_time(tiles, latency, work, stages),
            mistakes={
                "That has no overlap. With several buffers, several tiles travel at once.": (
                    tiles * (latency + work)
                ),
                "That asks for every tile at time 0. A tile needs a free buffer first.": (
                    latency + tiles * work
                ),
                "That is one buffer too many: the tile being worked on still occupies its own.": (
                    _finish_time(tiles, latency, work, stages + 1)
                ),
            },
            hint="A tile's work starts when it has arrived and the tile before it is finished.",
        )


def _row_sum_cases() -> Iterator[Case]:
    for rows, n, block in ((3, 21, 8), (2, 16, 8), (2, 1, 8), (2, 2500, 1024)):
        x = randn(rows, n) + 1
        wide, last = x.astype(np.float64), (n - 1) // block * block
        yield Case(
            f"{rows} rows of {n}",
            {"x_ptr": x, "out_ptr": Out(wide.sum(1).astype(np.float32)), "n": n, "BLOCK": block},
            grid=(rows,),
            mistakes={
                "The last tile is loaded, but never added.": wide[:, :last].sum(1),
                "The first tile is loaded, but never added.": wide[:, block:].sum(1),
            },
            budget=Budget(
                x.size, "loads", "Hand each tile on to the next turn; load it only once."
            ),
        )


EXERCISES = {
    "little": Prediction(
        (100, 25),
        hint="Bytes in flight are bandwidth × latency. Share them among the SMs, then the warps.",
        mistakes={
            (3200, 800): "Those are threads. How many warps do they make?",
            (10000, 2500): "That is for the whole GPU. How many on each SM?",
            (400, 100): "A float32 is four bytes, so a warp's load is more than 32.",
            (100, 400): "When each warp asks for more, do you need more warps or fewer?",
        },
    ),
    "finish_time": Function(_finish_cases),
    "row_sums": TritonKernel(
        _row_sum_cases,
        draw="count",
        starter="6d6147a0",
        forbid={
            r"(?s)\bfor\b(?:(?!\bload\().)*?\n {8}total\b": (
                "In the loop, ask for the next tile before you add, or nothing travels meanwhile."
            ),
            r"(?s)\n {8}(\w+) = tl\.load\(.*\n {8}total (\+=|= total \+) \1\b": (
                "That adds the tile it has only just asked for, so it waits. Add the one before."
            ),
        },
        require={
            r"(?s)\bload\(.*\bfor\b.*\bload\(": (
                "Keep the pipeline: load the first tile before the loop, and the next inside it."
            )
        },
    ),
}
