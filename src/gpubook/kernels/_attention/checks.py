"""The argument checks that attention and paged decoding share."""

import math
from numbers import Real

MAX_DIM = 256


def check_heads(name: str, heads: int, kv_heads: int) -> None:
    if kv_heads == 0 or heads % kv_heads:
        raise ValueError(
            f"q has {heads} heads, which is not a multiple of the {kv_heads} heads of {name}. "
            "Each key/value head must serve the same number of query heads."
        )


def check_dim(name: str, dim: int, kv_dim: int) -> None:
    if kv_dim != dim:
        raise ValueError(f"{name} has head dim {kv_dim} and q has {dim}. They must be equal.")
    if not 1 <= dim <= MAX_DIM:
        raise ValueError(f"q has head dim {dim}. It must be from 1 to {MAX_DIM}.")


def checked_scale(scale: float | None, dim: int) -> float:
    """The number that multiplies the scores: `scale`, or 1/√dim by default."""
    if scale is None:
        return 1 / math.sqrt(dim)
    if not isinstance(scale, Real) or not abs(float(scale)) <= 1e38:
        raise ValueError(f"scale must be None or a number between -1e38 and 1e38, not {scale!r}.")
    return float(scale)
