"""The checks for the lab "Fused quantized attention"."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpubook import machine
from gpubook.learn.kit import Budget, Case, Function, Out, Prediction, Race, TritonKernel, randn

_IN_TOTAL = "The values' scales have got into the softmax's total, where they cancel."


def _cache(*shape: int, seed: str) -> tuple[np.ndarray, np.ndarray]:
    """Codes, and scales that differ widely from token to token."""
    codes = np.rint(40 * randn(*shape, seed=seed)).clip(-127, 127).astype(np.int8)
    return codes, np.exp(randn(*shape[:-1], seed=seed) / 2) / 40


def _attend(scores: np.ndarray, values: np.ndarray) -> np.ndarray:
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights @ values / weights.sum(-1, keepdims=True)


def _scales_cases() -> Iterator[Case]:
    for heads, n, dim, size in ((3, 21, 16, 1), (1, 1, 8, 1), (4, 50, 32, 1000)):
        q = size * randn(heads, dim, dtype=np.float64)
        (k, k_scales), (v, v_scales) = _cache(n, dim, seed="k"), _cache(n, dim, seed="v")
        raw, values = q @ k.T / np.sqrt(dim), v * v_scales[:, None].astype(float)
        late, in_total = (raw - raw.max(1, keepdims=True)) * k_scales, np.log(v_scales)
        yield Case(
            f"{heads} × {dim} queries of size {size} and {n} × {dim} keys",
            {"q": q, "k_codes": k, "k_scales": k_scales, "v_codes": v, "v_scales": v_scales},
            returns=_attend(raw * k_scales, values).astype(np.float32),
            mistakes={
                f"One mistake is left. {_IN_TOTAL}": _attend(raw * k_scales + in_total, v),
                "One mistake is left. Is that the maximum of the true scores?": _attend(
                    late, values
                ),
                "Both mistakes are still there. Follow each scale through the picture.": _attend(
                    late + in_total, v
                ),
            },
            hint="These scores are large. Subtract their maximum." if size > 1 else "",
        )


def _fused_cases() -> Iterator[Case]:
    shapes = ((2, 21, 2, 16, 16), (1, 1, 1, 16, 16), (2, 32, 4, 32, 16), (3, 150, 4, 64, 32))
    for programs, n, heads, dim, tokens in shapes:
        q = randn(programs, heads, dim, dtype=np.float16)
        k, k_scales = _cache(programs, n, dim, seed="k")
        v, v_scales = _cache(programs, n, dim, seed="v")
        raw = q.astype(float) @ k.swapaxes(1, 2) / np.sqrt(dim)
        scores, values = raw * k_scales[:, None], v * v_scales[..., None].astype(float)
        spare = ((0, 0), (0, -n % tokens), (0, 0))
        yield Case(
            f"a cache of {programs} × {n} × {dim} and HEADS = {heads}",
            {"q_ptr": q, "k_ptr": k, "k_scales": k_scales, "v_ptr": v, "v_scales": v_scales}
            | {"out_ptr": Out(_attend(scores, values).astype(np.float16))}
            | {"n": n, "HEADS": heads, "D": dim, "TOKENS": tokens},
            grid=(programs,),
            options={"num_warps": 1},
            mistakes={
                "The keys' scales are missing.": _attend(raw, values),
                "The values' scales are missing.": _attend(scores, v),
                _IN_TOTAL: _attend(scores + np.log(v_scales[:, None]), v),
                "The scores still need dividing by √D.": _attend(scores * np.sqrt(dim), values),
                "Every program reads the first KV head's scales.": _attend(
                    raw * k_scales[0], v * v_scales[0, :, None].astype(float)
                ),
                "Tokens past the end get a score of 0, and so a share of the total.": _attend(
                    np.pad(scores, (spare[0], spare[2], spare[1])), np.pad(values, spare)
                ),
            },
            budget=Budget(
                q.size + 2 * (k.size + k_scales.size),
                "loads",
                "Each code and each scale needs loading just once.",
            ),
        )


def _fused_race() -> Race:
    import torch

    batch, heads, n, dim = 192, 8, 1024, 128
    dtype = torch.float16 if machine.missing("sm80") else torch.bfloat16
    q = torch.randn(batch, heads, 4, dim, device="cuda", dtype=dtype)
    codes = torch.randint(-127, 128, (2, batch, heads, n, dim), device="cuda", dtype=torch.int8)
    # With a power of two as the scale, the 16-bit cache holds exactly the same numbers.
    scales = torch.full((batch, heads, n), 2.0**-6, device="cuda")
    (k8, v8), (k, v), out = codes, codes.to(dtype).mul_(2.0**-6), torch.empty_like(q)

    def run(kernel: Any) -> Any:
        kernel[(batch * heads,)](
            q, k8, scales, v8, scales, out, n, 4, dim, 32, num_warps=1, num_stages=3
        )
        return out

    peers = {
        "PyTorch in 16 bits": lambda: torch.nn.functional.scaled_dot_product_attention(q, k, v)
    }
    return Race(f"{batch} sequences of {n:,} tokens", run, peers)


EXERCISES = {
    "traffic": Prediction(
        (256, 644, 132),
        hint="A code takes one byte, a 16-bit number two and a scale four.",
        mistakes={
            (256, 640, 128): "The scale has to be read too.",
            (256, 388, 132): "The temporary tensor is written, and then it is read.",
        },
    ),
    "scales": Function(_scales_cases, starter="473a67eb"),
    "fused": TritonKernel(_fused_cases, race=_fused_race),
}
