"""The checks for the lab "Decoding with a latent cache"."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpubook.learn.kit import (
    Budget,
    Case,
    Function,
    Mistake,
    Out,
    Prediction,
    TritonKernel,
    Verdict,
    cdiv,
    randn,
)
from gpubook.measure import peak_memory
from gpubook.pages._tiled_attention import softmax
from gpubook.pages.mla_decoding.challenge import CHALLENGE
from gpubook.pages.mla_decoding.tiles import tokens_to_a_tile


def _absorbed_case(heads: int, n: int, c: int, r: int, d: int) -> Case:
    q, cache = randn(heads, d + r, dtype=float), randn(n, c + r, dtype=float, seed="cache")
    w_k, w_v = (randn(heads, c, d, dtype=float, seed=seed) / c**0.5 for seed in "kv")
    long_q = np.hstack([(w_k @ q[:, :d, None])[..., 0], q[:, d:]])
    swapped = np.roll(long_q, r, axis=1)

    def step(long_q: np.ndarray, width: int, w_v: np.ndarray = w_v) -> np.ndarray:
        mixed = softmax(long_q @ cache.T / width**0.5) @ cache[:, :c]
        return (mixed[:, None] @ w_v)[:, 0]

    order = "Which part of a cached row comes first, and which part of the long query?"
    return Case(
        f"q of {q.shape} and a cache of {cache.shape}",
        {"q": q, "cache": cache, "w_k": w_k, "w_v": w_v},
        returns=step(long_q, d + r),
        mistakes={
            "Each head's output has a part from every head's `w_v`.": step(
                long_q, d + r, w_v.sum(axis=0)
            ),
            "The scores are in proportion, but too small. What does `expanded` divide by?": step(
                long_q, c + r
            ),
            "The scale counts the rotated numbers too.": step(long_q, d),
            order: step(swapped, d + r),
            f"The scores are wrong in more than their size. {order}": step(swapped, c + r),
        },
    )


def _absorbed_cases() -> Iterator[Case]:
    yield _absorbed_case(3, 1, 6, 2, 4)
    yield _absorbed_case(2, 5, 6, 2, 3)
    yield _absorbed_case(1, 9, 4, 4, 4)
    yield _absorbed_case(16, 70, 64, 8, 16)


class _WithoutExpanding(Function):
    """Keys or values that are made for every token show in the memory that a call takes."""

    def examine(self, answer: Any) -> Verdict:
        verdict = super().examine(answer)
        n, c, r, d = 2048, 8, 2, 128
        q, cache, weights = np.ones((2, d + r)), np.ones((n, c + r)), np.ones((2, c, d))
        peak = peak_memory(lambda: np.asarray(answer(q, cache, weights, weights)))
        if peak >= n * d * cache.itemsize:
            raise Mistake(
                "The values are right, but it makes a key or a value for every token.",
                "Apply `w_k` to the query, and `w_v` to the mixture of latents.",
            )
        return verdict


def _kernel_case(
    batch: int, heads: int, n: int, c: int, r: int, bh: int, bn: int, size: float = 1
) -> Case:
    q = size * randn(batch, heads, c + r, dtype=np.float16, seed="q")
    cache = randn(batch, n, c + r, dtype=np.float16, seed="cache")
    scale = (c + r) ** -0.5 * 1.25

    def mixed(cache: np.ndarray, width: int = c + r, scale: float = scale) -> np.ndarray:
        scores = q[..., :width].astype(float) @ cache[..., :width].swapaxes(1, 2)
        return softmax(scores * scale) @ cache[..., :c]

    return Case(
        f"{batch} × {heads} heads and {n} tokens of {c} + {r}"
        + (", with large scores" if size > 1 else ""),
        {"q_ptr": q, "cache_ptr": cache, "out_ptr": Out(mixed(cache).astype(np.float16))}
        | {"heads": heads, "n": n, "scale": scale, "C": c, "R": r, "BH": bh, "BN": bn},
        grid=(cdiv(heads, bh), batch),
        options={"num_stages": 2},
        mistakes={
            "The scores have no term from the rotated part.": mixed(cache, width=c),
            "The scores have not been multiplied by `scale`.": mixed(cache, scale=1),
            "Tokens past the end score 0, and so get a weight.": mixed(
                np.pad(cache, ((0, 0), (0, -n % bn), (0, 0)))
            ),
            "Every request is reading the first one's cache.": mixed(cache[:1]),
        },
        hint="A row of `q` or of the cache has C + R numbers, and a row of the output has C. When "
        "the top rises, both `total` and `acc` shrink.",
        budget=Budget(
            q.size + cdiv(heads, bh) * cache.size,
            "loads",
            "Load the queries before the loop. The values are a tile that you already have.",
        ),
    )


def _kernel_cases() -> Iterator[Case]:
    yield _kernel_case(1, 3, 10, 8, 4, 4, 4)
    yield _kernel_case(2, 1, 1, 16, 16, 16, 16)
    yield _kernel_case(3, 20, 37, 32, 16, 16, 16)
    yield _kernel_case(1, 16, 48, 32, 16, 16, 16, size=40)
    yield _kernel_case(2, 16, 80, 512, 64, 16, tokens_to_a_tile())


EXERCISES = {
    "count": Prediction(
        (288, 30.2, 256),
        hint="A token has 576 numbers of two bytes. A head's `acc` has 512 of four.",
        mistakes={
            (544, 16, 256): "The values are not stored apart from the keys. Both are the latent.",
            (288, 32, 256): "The scores use all 576 numbers, but the mixture only the latent's.",
            (288, 15.1, 256): "A multiplication and an addition count as two FLOPs.",
            (288, 1.89, 256): "That is one head's work. All 16 use the same bytes.",
            (288, 30.2, 128): "The first two are right. `acc` is in float32.",
            (288, 30.2, 288): "The first two are right. The rotated part is not in the values.",
        },
        within=0.03,
    ),
    "absorbed": _WithoutExpanding(_absorbed_cases, starter="2a84c478"),
    "kernel": TritonKernel(_kernel_cases, draw="count"),
    "challenge": CHALLENGE,
}
