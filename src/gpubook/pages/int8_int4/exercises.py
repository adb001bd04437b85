"""The checks for the lab "INT8 and INT4"."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpubook import machine
from gpubook.learn.kit import (
    Budget,
    Case,
    Function,
    Out,
    Outcome,
    Race,
    TritonKernel,
    cdiv,
    randn,
)


class _Int8Kernel(TritonKernel):
    """Triton cannot compile an INT8 `tl.dot` for a T4, so there the kernel is only interpreted."""

    def _call(self, answer: Any, case: Case, compiled: bool) -> Outcome:
        return super()._call(answer, case, compiled and not machine.missing("sm80"))


def _codes(low: int, high: int, *shape: int) -> np.ndarray:
    return np.random.default_rng(shape).integers(low, high, shape, np.int8, endpoint=True)


def _matmul_cases() -> Iterator[Case]:
    # Codes from 100 up make sums far beyond the range of 16 bits.
    for m, n, k, low in (
        (20, 37, 70, -127),
        (1, 1, 1, 100),
        (32, 32, 64, -127),
        (40, 33, 300, 100),
    ):
        a, w = np.split(_codes(low, 127, m + n, k), [m])
        a_scales, w_scales = np.split(np.exp(randn(m + n)) / 100, [m])
        sums, by_row = a.astype(float) @ w.T, a_scales[:, None]
        mistakes = {
            "Those are the sums of the codes. The epilogue has not scaled them.": sums,
            "The scales of W are missing.": sums * by_row,
            "The scales of A are missing.": sums * w_scales,
            "You read W as K × N. It is N × K, so element (k, n) of the tile is at n * K + k.": (
                a.astype(float) @ w.reshape(k, n) * by_row * w_scales
            ),
        }
        grid = (cdiv(n, 32), cdiv(m, 32))
        yield Case(
            f"M = {m}, N = {n}, K = {k}",
            {"a_ptr": a, "w_ptr": w, "a_scales": a_scales, "w_scales": w_scales}
            | {"out_ptr": Out((sums * by_row * w_scales).astype(np.float32))}
            | {"M": m, "N": n, "K": k, "BM": 32, "BN": 32, "BK": 32},
            grid=grid,
            mistakes=mistakes,
            budget=Budget(
                (k + 1) * (m * grid[0] + n * grid[1]),
                "loads",
                "A program needs each of its scales just once, after the loop.",
            ),
        )


def _words(nibbles: np.ndarray) -> np.ndarray:
    """Join (rows, groups, 8, words) values along the axis of 8, the first in the lowest bits."""
    shifted = nibbles.astype(np.int32) << 4 * np.arange(8, dtype=np.int32)[:, None]
    return np.bitwise_or.reduce(shifted, axis=2).reshape(len(nibbles), -1)


def _eighths(values: np.ndarray, size: int) -> np.ndarray:
    return values.reshape(len(values), -1, 8, size // 8)


def _pack_cases() -> Iterator[Case]:
    for rows, columns, size in ((3, 96, 32), (1, 8, 8), (2, 48, 24), (5, 256, 128)):
        codes = _codes(-8, 7, rows, columns)
        eighths = _eighths(codes, size)
        yield Case(
            f"{rows} × {columns} codes in groups of {size}",
            {"codes": codes, "group_size": size},
            returns=_words(eighths + 8),
            mistakes={
                "Each word holds eight neighbours. In the picture, which weights share word 0?": (
                    _words(_eighths(codes + 8, 8))
                ),
                "Each group is packed by itself, and you took eighths of the whole row.": _words(
                    _eighths(codes + 8, columns)
                ),
                "The first eighth belongs in the lowest bits.": _words(eighths[:, :, ::-1] + 8),
                "A negative code has ones in all its upper bits. Add 8 first.": _words(eighths),
                "A nibble should hold the code plus 8.": _words(eighths & 15),
                "Only the lowest byte survived. Widen the codes before you shift them.": _words(
                    eighths + 8
                ).astype(np.int8),
            },
            hint="Do you return int32? In any other type, a word's top bit has another value.",
        )


def _gemv_cases() -> Iterator[Case]:
    for n, groups, size, step in ((5, 3, 32, 2), (1, 1, 16, 2), (8, 4, 16, 4), (19, 6, 128, 4)):
        codes, x = _codes(-8, 7, n, groups * size), randn(groups * size, dtype=np.float16)
        scales = np.exp(randn(n, groups) / 2).astype(np.float16)
        nibbles = _eighths(codes + 8, size)
        terms = scales.astype(float).repeat(size, axis=1) * x
        as_neighbours = nibbles.swapaxes(2, 3).reshape(n, -1) - 8
        right, programs = (codes * terms).sum(1), cdiv(n, 4)
        yield Case(
            f"N = {n}, groups = {groups}, WORDS = {size // 8}",
            {"x_ptr": x, "packed_ptr": _words(nibbles), "scales_ptr": scales}
            | {"out_ptr": Out(right.astype(np.float32)), "N": n, "groups": groups}
            | {"WORDS": size // 8, "ROWS": 4, "GROUPS": step},
            grid=(programs,),
            mistakes={
                "A nibble is not yet a code. What did `pack` add?": right + 8 * terms.sum(1),
                "A word's nibbles are not neighbours in x. Look at the picture again.": (
                    as_neighbours * terms
                ).sum(1),
            },
            budget=Budget(
                nibbles.size // 8 + scales.size + programs * x.size,
                "loads",
                "Load each word once, and each value of x once for all the rows of a program.",
            ),
        )


def _unpack_cases() -> Iterator[Case]:
    nibbles = _eighths(_codes(0, 15, 3, 200), 200)
    for j in range(5):
        nibble = nibbles[:, 0, j].astype(np.float32)
        yield Case(
            f"j = {j}",
            {"words": _words(nibbles), "j": j},
            returns=nibble - 8,
            mistakes={
                "That is the nibble. The code is 8 less.": nibble,
                "In your power of two, the nibble's last bit is not worth 1.": nibble * 16**j - 8,
            },
            hint="Are the other nibbles cleared, and do you subtract the power that you put in?",
            precision="exact",
        )


def _gemv_race() -> Race:
    import torch

    from gpubook.kernels import quantize_int4

    # Whole numbers whose every group reaches 7 are stored exactly, so both calls get one answer.
    n, k = 28672, 8192
    dtype = torch.float16 if machine.missing("sm80") else torch.bfloat16
    weight = torch.randint(-7, 8, (n, k), device="cuda", dtype=dtype)
    weight[:, ::128] = 7
    packed, scales = quantize_int4(weight)
    x = torch.randn(k, device="cuda", dtype=dtype)
    out = x.new_empty(n)

    def run(kernel: Any) -> Any:
        kernel[(n // 8,)](x, packed, scales, out, n, k // 128, 16, 8, 16, num_warps=2)
        return out

    peers = {"cuBLAS in 16 bits": lambda: torch.nn.functional.linear(x[None], weight)[0]}
    return Race(f"{n:,} × {k:,} weights", run, peers)


EXERCISES = {
    "matmul": _Int8Kernel(
        _matmul_cases,
        require={r"\bint32\b": "Multiply the codes as integers, into an int32 accumulator."},
    ),
    "pack": Function(_pack_cases),
    "gemv": TritonKernel(_gemv_cases, race=_gemv_race),
    "unpack": Function(
        _unpack_cases,
        forbid={
            r">>|//|right_shift": "Leave the nibble where it is, and choose the float to suit.",
            r"\bastype\b": "`astype` is the conversion that we want to avoid. Use `view`.",
        },
        require={r"\bview\(": "Make the float out of bits, with `view`."},
    ),
}
