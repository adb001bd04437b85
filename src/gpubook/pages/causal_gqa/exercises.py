"""The checks for the lab "Causal masks, shared heads and windows"."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpubook.learn.kit import (
    LOOP,
    Budget,
    Case,
    Function,
    Mistake,
    Prediction,
    Race,
    TritonKernel,
    Verdict,
    cdiv,
    randn,
)
from gpubook.measure import peak_memory
from gpubook.pages._tiled_attention import (
    Tiles,
    forward_race,
    inputs,
    real_tiles,
    scores_of,
    softmax,
    tiled,
    tiled_out,
)

_DEALT = "The KV heads are dealt out in turn, as 0, 1, 0, 1. A group is a run of neighbours."


def _keys_loaded(n_q: int, n_k: int, window: int, tiles: Tiles) -> int:
    """What one head's programs may load, whether or not their walks start at a multiple of BN."""
    count = 0
    for position in range(n_k - n_q, n_k, tiles.bm):
        low, high = max(position - window + 1, 0), min(position + tiles.bm, n_k)
        count += max(
            min(start + cdiv(high - start, tiles.bn) * tiles.bn, n_k) - start
            for start in (low, low - low % tiles.bn)
        )
    return count


def _case(
    heads: int, n_q: int, n_k: int, d: int, tiles: Tiles, group: int = 1, window: int = 0
) -> Case:
    """With no `window`, a case for the causal kernel, which takes neither that nor `group`."""
    q, k, v = inputs(heads, n_q, n_k, d, group=group)
    bm, bn, _ = tiles
    row, key, reach = np.arange(n_q)[:, None], np.arange(n_k), window or n_k
    age = row + n_k - n_q - key
    band, shared = (age >= 0) & (age < reach), np.arange(heads) // group
    first, tile_start = row - row % bm, key - key % bn

    def attend(visible: Any, kv_head: np.ndarray = shared) -> np.ndarray:
        return softmax(scores_of(q, k[kv_head]), visible) @ v[kv_head]

    masks = {
        "The mask starts at the top left. Which key is query 0's own?": (
            (key <= row) & (key > row - reach)
        ),
        "A query should see its own key too.": band & (age > 0),
        "The mask is right, but the walk stops too soon. The cached keys come first.": (
            band & (tile_start < first + bm)
        ),
        "The walk stops before the diagonal ends. Which key does the tile's last query need?": (
            band & (tile_start <= first + n_k - n_q)
        ),
        "The window is one key too wide. It includes the query's own.": (age >= 0) & (age <= reach),
    }
    mistakes = {hint: attend(visible) for hint, visible in masks.items()}
    label, extra, hint = f"{n_q} × {n_k} scores", {}, ""
    if window:
        label += f", group = {group} and window = {window}"
        extra = {"group": group, "window": window}
        mistakes[_DEALT] = attend(band, np.arange(heads) % len(k))
        hint = (
            "If it holds NaN, follow a query that sees nothing in its first tile: what is "
            "`top - new_top`? If not, check the KV head, where the walk starts and stops, and "
            "that the mask shows a query at most `window` keys, its own included."
        )
    return Case(
        label,
        {"Q": tiled(q, bm), "K": tiled(k, bn), "V": tiled(v, bn)}
        | {"Out": tiled_out(attend(band), bm), "n_q": n_q, "n_k": n_k}
        | extra
        | {"scale": d**-0.5, "BM": bm, "BN": bn, "D": d},
        grid=(heads, cdiv(n_q, bm)),
        options=tiles.options,
        mistakes=mistakes,
        hint=hint,
        budget=Budget(
            q.size + 2 * heads * d * _keys_loaded(n_q, n_k, reach, tiles),
            "loads",
            "Some tiles are loaded only to be masked. Which keys can no query of this program see?",
        ),
    )


def _causal_cases() -> Iterator[Case]:
    yield _case(1, 19, 19, 8, Tiles(8, 4))
    yield _case(2, 21, 50, 16, Tiles(16, 8))
    yield _case(2, 1, 128, 16, Tiles(16, 32))
    yield _case(1, 1, 1, 16, Tiles(16, 16))
    yield _case(2, 144, 208, 128, real_tiles())  # multiples of 16 compile as the race's lengths do


def _window_cases() -> Iterator[Case]:
    yield _case(1, 22, 22, 8, Tiles(4, 4), window=5)
    yield _case(6, 21, 50, 16, Tiles(16, 8), group=3, window=7)
    yield _case(4, 1, 70, 16, Tiles(16, 16), group=4, window=20)
    yield _case(1, 20, 20, 16, Tiles(16, 8), window=1)
    yield _case(2, 9, 33, 16, Tiles(8, 16), group=2, window=100)
    yield _case(4, 144, 208, 128, real_tiles(), group=2, window=48)


def _causal_race() -> Race:
    return forward_race(32, 32, lambda n: (n, n), causal=True)


def _window_race() -> Race:
    """Plain causal attention, which the library has too: a window as long as the text."""
    more = ", with 8 KV heads and a window that holds them all"
    return forward_race(32, 8, lambda n: (n, n, 4, n), causal=True, more=more)


def _decode_cases() -> Iterator[Case]:
    for heads, kv_heads, n, d in ((6, 2, 5, 4), (4, 4, 1, 8), (5, 1, 9, 8), (32, 8, 100, 16)):
        q = randn(heads, d, seed="q").astype(float)
        k, v = (randn(kv_heads, n, d, seed=seed).astype(float) for seed in "kv")
        head = np.arange(heads)
        right, dealt, unscaled = (
            (softmax(scores_of(q[:, None], k[kv_head]) * factor) @ v[kv_head])[:, 0]
            for kv_head, factor in (
                (head // (heads // kv_heads), 1),
                (head % kv_heads, 1),
                (head // (heads // kv_heads), d**0.5),
            )
        )
        yield Case(
            f"q of {q.shape} and k of {k.shape}",
            {"q": q, "k": k, "v": v},
            returns=right,
            mistakes={_DEALT: dealt, "The scores have not been divided by √d.": unscaled},
        )


class _WithoutCopies(Function):
    """However a copy of the cache is made, it shows in the memory that a call takes."""

    def examine(self, answer: Any) -> Verdict:
        verdict = super().examine(answer)
        q, cache = np.ones((8, 128)), np.ones((2, 1024, 128))
        peak = peak_memory(lambda: np.asarray(answer(q, cache, cache)))
        if peak >= cache.nbytes:
            raise Mistake(
                f"The values are right, but it takes {peak / cache.nbytes:.0f} times the memory "
                "of `k` on the way.",
                "That copies the cache. Leave `k` and `v` as they are, and rearrange `q`.",
            )
        return verdict


EXERCISES = {
    "tiles": Prediction(
        (1056, 64),
        hint="Program 0 visits two tiles, and each program after it two more than the last.",
        mistakes={
            (1024, 64): "It is a little over half: a tile that the diagonal cuts is visited whole.",
            (
                1056,
                32,
            ): "The visits are right. How many tiles of keys does one diagonal block span?",
            (528, 32): "Those are the counts for square tiles. These are half as wide as tall.",
        },
    ),
    "causal": TritonKernel(_causal_cases, draw="count", race=_causal_race),
    "decode": _WithoutCopies(
        _decode_cases, forbid={LOOP: "Use no loop: `@` repeats over the leading axis by itself."}
    ),
    "window": TritonKernel(_window_cases, draw="count", race=_window_race),
}
