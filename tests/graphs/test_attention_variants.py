"""cuDNN's windows, sinks, soft caps and unequal head dims against the float64 reference."""

import math

import pytest
import torch

from gpubook import check, graphs
from gpubook.kernels import reference

pytestmark = pytest.mark.needs("cudnn", "sm80")


def inputs(randn, queries, keys, dims=(64, 64), dtype=torch.bfloat16):
    """q, k, v and sinks that take a good part of each softmax."""
    shapes = [(2, 4, queries, dims[0]), (2, 2, keys, dims[0]), (2, 2, keys, dims[1])]
    sinks = randn(4, dtype=torch.float32) + math.log(keys)
    return [*(randn(*shape, dtype=dtype) for shape in shapes), sinks]


def differentiate(attention, tensors, **options):
    leaves = [x.detach().requires_grad_() for x in tensors]
    out = attention(*leaves[:3], sinks=leaves[3] if len(leaves) > 3 else None, **options)
    d_out = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).bfloat16()
    return out.detach(), *torch.autograd.grad(out, leaves, d_out.to(out))


def assert_matches_reference(tensors, **options):
    out, *gradients = differentiate(graphs.attention, tensors, **options)
    want, *wanted = differentiate(reference.attention, [x.double() for x in tensors], **options)
    check(out, want)
    terms = 2 * max(float(x.square().mean().sqrt()) for x in wanted[:3])  # a gradient's can cancel
    for gradient, expected in zip(gradients, wanted, strict=True):
        check(gradient, expected, dtype=out.dtype, scale=terms * (1 if expected.ndim > 1 else 8))


@pytest.mark.parametrize("sinks", [False, True])
@pytest.mark.parametrize(
    ("queries", "keys", "window"),
    [(256, 256, 100), (333, 333, 1), (70, 400, 129), (90, 40, 7), (1, 300, 50), (1, 30, 1)],
)
def test_a_window_with_sinks_or_without(randn, queries, keys, window, sinks):
    assert_matches_reference(inputs(randn, queries, keys)[: 3 + sinks], causal=True, window=window)


@pytest.mark.parametrize(
    ("queries", "keys", "mask"),
    [
        (256, 256, {"causal": True}),
        (70, 200, {}),
        (300, 500, {"causal": True, "window": 60}),
        (300, 500, {"causal": True, "window": 250}),
        (70, 200, {"causal": True}),
        (1, 40, {"causal": True}),
    ],
)
def test_a_cap_under_each_mask(randn, queries, keys, mask):
    assert_matches_reference(inputs(randn, queries, keys)[:3], softcap=1.5, **mask)


@pytest.mark.parametrize(
    ("length", "dims", "dtype", "sinks"),
    [
        (2, (64, 64), torch.bfloat16, False),
        (129, (128, 128), torch.float16, True),
        (333, (128, 64), torch.bfloat16, True),
        (1000, (40, 40), torch.bfloat16, False),
    ],
)
def test_a_cap_under_the_plain_triangle(randn, length, dims, dtype, sinks):
    tensors = inputs(randn, length, length, dims, dtype)[: 3 + sinks]
    assert_matches_reference(tensors, causal=True, softcap=1.5)


@pytest.mark.needs("hopper")
@pytest.mark.parametrize("dims", [(192, 128), (64, 128), (128, 40)])
def test_values_may_have_a_head_dim_of_their_own(randn, dims):
    assert_matches_reference(inputs(randn, 200, 200, dims)[:3], causal=True)


def test_all_at_once_in_float16(randn):
    tensors = inputs(randn, 150, 333, (128, 64), torch.float16)
    assert_matches_reference(tensors, causal=True, window=100, softcap=2)


@pytest.mark.parametrize("keys", [1, 300])
@pytest.mark.parametrize(("sunk", "softcap"), [(True, None), (False, 2), (True, 2)])
def test_a_lone_query_with_no_gradient(randn, keys, sunk, softcap):
    q, k, v, sinks = inputs(randn, 1, keys)
    options = {"causal": True, "window": 64, "softcap": softcap}
    options["sinks"] = sinks.half() if sunk else None
    check(graphs.attention(q, k, v, **options), reference.attention(q, k, v, **options))


def test_a_graph_follows_each_calls_cap_and_sinks(randn):
    q, k, v, sinks = inputs(randn, 128, 128)
    for softcap, shift in [(1, 0), (50, -math.inf), (1e6, 3)]:
        options = {"softcap": softcap, "sinks": sinks + shift}
        check(graphs.attention(q, k, v, **options), reference.attention(q, k, v, **options))


def test_the_variants_compile_as_one_graph(randn):
    tensors, options = inputs(randn, 256, 256), {"causal": True, "window": 100, "softcap": 2.0}
    compiled = torch.compile(graphs.attention, fullgraph=True, backend="aot_eager")
    results = (differentiate(f, tensors, **options) for f in (compiled, graphs.attention))
    for got, expected in zip(*results, strict=True):
        check(got, expected, dtype=torch.bfloat16, scale=1)
