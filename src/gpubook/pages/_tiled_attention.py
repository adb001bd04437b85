"""The inputs, references and launches that the checks of attention's tiled kernels share.

Arrays are float16 and (heads, length, dim), with any batch folded into the heads.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import gpubook
from gpubook import machine
from gpubook.learn.kit import Descriptor, Out, Race, randn
from gpubook.machine.architectures import Feature


class Tiles(NamedTuple):
    """How many queries and keys a tile has, and how many warps work on it."""

    bm: int
    bn: int
    warps: int = 4

    @property
    def options(self) -> dict[str, int]:
        return {"num_warps": self.warps, "num_stages": 2}


def real_tiles(backward: bool = False) -> Tiles:
    """The tiles that the labs choose for this GPU at dim 128, so that both share one compile."""
    found = machine.gpus()
    warps = 4 if found and found[0].has(Feature.WGMMA) else 8
    if found and not found[0].has(Feature.BFLOAT16):
        return Tiles(32, 32, warps) if backward else Tiles(64, 32, warps)
    return Tiles(64, 64, warps) if backward else Tiles(128, 64, warps)


def inputs(
    heads: int, n_q: int, n_k: int, d: int, *, group: int = 1, shift: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Random q, k and v. With `shift`, every score is moved by about that much."""
    q = randn(heads, n_q, d, dtype=np.float16, seed="q")
    k, v = (randn(heads // group, n_k, d, dtype=np.float16, seed=seed) for seed in "kv")
    if shift:
        q[..., 0], k[..., 0] = 16, shift * d**0.5 / 16
    return q, k, v


def scores_of(q: np.ndarray, k: np.ndarray) -> np.ndarray:
    """The scaled scores, in float64."""
    return q.astype(float) @ k.astype(float).swapaxes(-1, -2) / q.shape[-1] ** 0.5


def softmax(scores: np.ndarray, visible: Any = True) -> np.ndarray:
    """Each row's weights. A row that sees nothing is NaN, as it would be in a kernel."""
    scores = np.where(visible, scores, -np.inf)
    with np.errstate(invalid="ignore"):
        terms = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return terms / terms.sum(axis=-1, keepdims=True)


def tiled(array: np.ndarray, rows: int) -> Descriptor:
    """An input that a kernel loads `rows` tokens at a time."""
    return Descriptor(array, (1, rows, array.shape[-1]))


def tiled_out(expected: np.ndarray, rows: int) -> Descriptor:
    """An output that a kernel stores `rows` tokens at a time."""
    return Descriptor(Out(expected.astype(np.float16)), (1, rows, expected.shape[-1]))


def descriptors(tensors: Sequence[Any], rows: Sequence[int]) -> list[Any]:
    """Describe a race's (1, heads, length, dim) tensors, each with that many rows to a tile."""
    from triton.tools.tensor_descriptor import TensorDescriptor

    return [
        TensorDescriptor.from_tensor(tensor[0], [1, count, tensor.shape[-1]])
        for tensor, count in zip(tensors, rows, strict=True)
    ]


def race_inputs(*heads: int) -> list[Any]:
    """A GPU tensor of dim 128 for each count of heads. Cards before Ampere get short ones."""
    import torch

    n = 1024 if machine.missing("sm80") else 4096
    return [torch.randn(1, count, n, 128, device="cuda", dtype=torch.float16) for count in heads]


def forward_race(
    heads: int,
    kv_heads: int,
    sizes: Callable[[int], tuple[int, ...]],
    *,
    causal: bool,
    more: str = "",
) -> Race:
    """For a kernel that takes Q, K, V, Out, `sizes(length)`, the scale and its tile."""
    q, k, v, out = race_inputs(heads, kv_heads, kv_heads, heads)
    (n, d), tiles, (name, attention) = q.shape[2:], real_tiles(), rival()
    bm, bn, _ = tiles
    arguments = (*descriptors((q, k, v, out), (bm, bn, bn, bm)), *sizes(n), d**-0.5, bm, bn, d)

    def run(kernel: Any) -> Any:
        kernel[(heads, n // bm)](*arguments, **tiles.options)
        return out

    peers = {name: lambda: attention(q, k, v, causal=causal)}
    flops = (2 if causal else 4) * heads * n**2 * d
    return Race(f"{heads} heads of {n:,} tokens{more}", run, peers, flops=flops)


def rival() -> tuple[str, Callable[..., Any]]:
    """The name and the `attention(q, k, v, causal=)` of the library to race against."""
    if not machine.missing("cudnn", "sm80"):
        return "cuDNN", gpubook.graphs.attention
    from torch.nn.functional import scaled_dot_product_attention

    def attention(q: Any, k: Any, v: Any, *, causal: bool) -> Any:
        grouped = q.shape[1] != k.shape[1]
        return scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=grouped)

    return "PyTorch", attention
