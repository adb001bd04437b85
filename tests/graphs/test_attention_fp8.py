"""cuDNN's FP8 attention against the float64 reference on the same quantized inputs."""

import pytest
import torch

from gpubook import graphs
from gpubook.kernels import reference

pytestmark = pytest.mark.needs("cudnn", "tma")

FP8 = torch.float8_e4m3fn


def quantize(x):
    scale = x.abs().max().float() / 448
    return (x.float() / scale).to(FP8), scale


def relative_error(q, k, v, out_dtype=FP8, **options):
    values, scales = zip(*map(quantize, (q, k, v)), strict=True)
    out, scale_out = graphs.attention_fp8(*values, *scales, out_dtype=out_dtype, **options)
    real = [x.double() * scale for x, scale in zip(values, scales, strict=True)]
    expected = reference.attention(*real, **options)
    return ((out.double() * scale_out - expected).norm() / expected.norm()).item()


@pytest.mark.parametrize(
    ("queries", "keys", "dim", "causal"),
    [(300, 300, 128, True), (65, 2000, 64, False), (1, 128, 128, True), (3, 1, 64, False)],
)
def test_the_error_is_that_of_rounding_weights_and_output_to_fp8(randn, queries, keys, dim, causal):
    q, (k, v) = randn(2, 4, queries, dim), randn(2, 2, 2, keys, dim)
    # Each of the two roundings is at most 1/16, and about 1/38 in the root mean square.
    assert relative_error(q * 4, k / 4, v * 100, causal=causal) < 0.05


def test_an_output_at_the_top_of_the_range_does_not_overflow(randn):
    q, k = randn(2, 4, 300, 128), randn(2, 2, 300, 128)
    assert relative_error(q, k, torch.ones_like(k), causal=True) < 0.05


@pytest.mark.parametrize("keys", [256, 512, 513, 8192, 32768])
def test_the_average_of_equal_values_is_that_value(keys):
    q, k = (torch.zeros(1, 1, length, 128, device="cuda").to(FP8) for length in (128, keys))
    v, one = torch.full(k.shape, 1.5, device="cuda").to(FP8), torch.ones((), device="cuda")
    out, scale_out = graphs.attention_fp8(q, k, v, one, one, one)
    assert (out.float() * scale_out == 1.5).all()


@pytest.mark.parametrize("keys", [512, 4096, 32768])
def test_values_of_one_sign_keep_their_mean(randn, keys):
    q, (k, v) = randn(1, 2, 128, 128), randn(2, 1, 2, keys, 128)
    # The outputs are all alike, so their rounding to FP8 does not average out.
    assert relative_error(q, k, v + 1) < 1 / 16
    assert relative_error(q, k, v + 1, out_dtype=torch.bfloat16) < 0.01


def test_a_16_bit_output_and_a_cache_longer_than_the_queries(randn):
    q, (k, v) = randn(1, 4, 16, 128), randn(2, 1, 2, 300, 128)
    assert relative_error(q, k, v, causal=True, out_dtype=torch.bfloat16) < 0.05
