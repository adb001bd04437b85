"""The checks for the lab "Coalescing". A program has 32 lanes, so its sectors are a warp's."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpubook.learn.kit import Budget, Case, Out, Prediction, Race, TritonKernel, cdiv, randn

_WARP, _FLOATS_A_SECTOR, _RACE_LANES = 32, 8, 1024


def _lookup_cases() -> Iterator[Case]:
    for words, tokens, width, lanes in ((12, 7, 16, _WARP), (3, 1, 8, _WARP), (90, 75, 40, 1024)):
        table = randn(words, width)
        ids = ((5 * np.arange(tokens) + 2) % words).astype(np.int32)
        programs = cdiv(tokens * width, lanes)
        # Each element once in and once out, and for each program the ids of the rows that it spans.
        id_sectors = cdiv(lanes // width, _FLOATS_A_SECTOR) + 1
        limit = 2 * tokens * width // _FLOATS_A_SECTOR + programs * id_sectors
        yield Case(
            f"{tokens} × {width} outputs",
            {
                "table_ptr": table,
                "ids_ptr": ids,
                "out_ptr": Out(table[ids]),
                "tokens": tokens,
                "width": width,
                "LANES": lanes,
            },
            grid=(programs,),
            mistakes={
                "Those are the table's first rows. A token's row is given by its id.": table[
                    :tokens
                ]
            },
            budget=Budget(
                limit,
                "sectors",
                "In the picture, each program's colour should run along the rows. Which index "
                "changes from one lane to the next?",
            ),
            precision="exact",
        )


def _lookup_race() -> Race:
    import torch

    words, tokens, width = 16384, 8192, 4096
    table = torch.randn(words, width, device="cuda")
    ids = torch.randperm(words, device="cuda", dtype=torch.int32)[:tokens]
    out = table.new_empty(tokens, width)

    def run(kernel: Any) -> Any:
        kernel[(out.numel() // _RACE_LANES,)](table, ids, out, tokens, width, _RACE_LANES)
        return out

    peers = {"PyTorch": lambda: table.index_select(0, ids)}
    return Race(f"{tokens:,} tokens", run, peers, bytes=2 * out.nbytes)


def _split_cases() -> Iterator[Case]:
    for tokens, heads, dim, lanes in ((5, 3, 8, _WARP), (1, 2, 24, _WARP), (48, 16, 16, 1024)):
        x = randn(tokens, heads, dim)
        split = x.transpose(1, 0, 2).copy()
        swapped = x.reshape(heads, tokens, dim).transpose(1, 0, 2).reshape(split.shape)
        yield Case(
            f"shape {x.shape}",
            {
                "x_ptr": x,
                "out_ptr": Out(split),
                "tokens": tokens,
                "heads": heads,
                "dim": dim,
                "LANES": lanes,
            },
            grid=(cdiv(x.size, lanes),),
            mistakes={
                "That is a plain copy. An element's place differs in the two arrays.": x.reshape(
                    split.shape
                ),
                "That is the opposite move. It is `x` whose first axis is the tokens.": swapped,
            },
            budget=Budget(
                2 * x.size // _FLOATS_A_SECTOR,
                "sectors",
                "Which axis has neighbouring elements in both arrays? Let the lanes run along it.",
            ),
            precision="exact",
        )


def _split_race() -> Race:
    import torch

    tokens, heads, dim = 8192, 32, 128
    x = torch.randn(tokens, heads, dim, device="cuda")
    out = x.new_empty(heads, tokens, dim)

    def run(kernel: Any) -> Any:
        kernel[(x.numel() // _RACE_LANES,)](x, out, tokens, heads, dim, _RACE_LANES)
        return out

    peers = {"PyTorch": lambda: x.transpose(0, 1).contiguous()}
    return Race(f"{tokens:,} tokens", run, peers, bytes=2 * x.nbytes)


EXERCISES = {
    "count": Prediction(
        (2, 5, 12),
        hint="Work in bytes: a lane's address is its index times the size of an element.",
        mistakes={
            (4, 5, 12): "Two are right. How many bytes do 32 float16 numbers fill?",
            (2, 4, 12): "Two are right. Sectors start at multiples of 32 bytes, and x[3] does not.",
            (2, 5, 32): "Two are right. Red values are 12 bytes apart, so some share a sector.",
            (2, 5, 4): "Two are right. A sector comes whole, with its green and blue values too.",
        },
    ),
    "lookup": TritonKernel(_lookup_cases, draw="program", starter="5538df6b", race=_lookup_race),
    "split": TritonKernel(_split_cases, draw="program", race=_split_race),
}
