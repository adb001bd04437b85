"""The benchmarks of a decoding step's parts: paged attention, and INT4 matrix × vector."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import linear

from gpubook import kernels
from gpubook.bench._case import Case, Verify
from gpubook.bench._inputs import label, randn, sample
from gpubook.kernels import reference
from gpubook.measure import check

HEADS, KV_HEADS, DIM, PAGE_SIZE = 32, 8, 128, 16


def paged() -> Iterator[Case]:
    from gpubook.bench._plans import every_plan
    from gpubook.graphs.sdpa import decode_call

    for batch, length in ((32, 4096), (1, 32768)):
        q, k, v, table, lengths = inputs = _shuffled_cache(batch, length)
        yield Case(
            label(batch, length),
            partial(kernels.paged_decode, *inputs),
            every_plan(decode_call(q, k, v, table, lengths, DIM**-0.5)),
            _whole_check(reference.paged_decode(*inputs)),
            {"bytes": k.nbytes + v.nbytes},
        )


def paged_8bit() -> Iterator[Case]:
    q, k, v, table, lengths = wide = _shuffled_cache(32, 4096)
    (k, k_scales), (v, v_scales) = _quantize(k), _quantize(v)
    narrow = (q, k, v, table, lengths)
    yield Case(
        label(32, 4096),
        partial(kernels.paged_decode, *narrow, k_scales=k_scales, v_scales=v_scales),
        {"bfloat16": partial(kernels.paged_decode, *wide)},
        _whole_check(reference.paged_decode(*narrow, k_scales=k_scales, v_scales=v_scales)),
        {"bytes": k.nbytes + v.nbytes + k_scales.nbytes + v_scales.nbytes},
        verify_peer=_whole_check(reference.paged_decode(*wide)),
    )


def gemv_int4() -> Iterator[Case]:
    weight, x = randn(28672, 8192), randn(8192)
    packed, scales = kernels.quantize_int4(weight)
    rows = sample(len(weight))
    expected = reference.gemv_int4(x, packed[rows], scales[rows])
    unquantized = weight[rows].double() @ x.double()
    yield Case(
        label(*weight.shape),
        partial(kernels.gemv_int4, x, packed, scales),
        {"vector": partial(linear, x, weight), "one row": partial(linear, x[None], weight)},
        lambda out: check(out[rows], expected).error,
        {"bytes": packed.nbytes + scales.nbytes},
        verify_peer=lambda out: check(out.flatten()[rows], unquantized).error,
    )


def _shuffled_cache(batch: int, length: int) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    pages = batch * length // PAGE_SIZE
    k, v = (randn(pages, KV_HEADS, PAGE_SIZE, DIM) for _ in "kv")
    table = torch.randperm(pages, device="cuda").int().view(batch, -1)
    return randn(batch, HEADS, DIM), k, v, table, table.new_full((batch,), length)


def _quantize(pages: Tensor) -> tuple[Tensor, Tensor]:
    scales = pages.abs().amax(-1).float() / 127
    return (pages / scales[..., None]).round_().to(torch.int8), scales


def _whole_check(expected: Tensor) -> Verify:
    return lambda out: check(out.view(expected.shape), expected).error
