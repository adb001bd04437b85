"""cuDNN's attention against the float64 reference, in the cases where bare cuDNN goes wrong."""

import pytest
import torch

from gpubook import check, graphs
from gpubook.kernels import reference

pytestmark = pytest.mark.needs("cudnn", "sm80")
CASTS = (torch.Tensor.clone, torch.Tensor.double)


def check_attention(q, k, v, **options):
    out = graphs.attention(q, k, v, **options)
    assert (out.shape, out.dtype) == (q.shape, q.dtype)
    precision = "tf32" if q.dtype == torch.float32 else None
    check(out, reference.attention(q, k, v, **options), dtype=precision)


def check_gradients(q, k, v, grad, **options):
    ours = [x.detach().requires_grad_() for x in (q, k, v)]
    exact = [x.double().requires_grad_() for x in (q, k, v)]
    out, expected = graphs.attention(*ours, **options), reference.attention(*exact, **options)
    check(out.detach(), expected.detach())
    out.backward(grad)
    expected.backward(grad.double())
    # A row of a gradient can cancel to zero, so its error is judged by the terms that it sums.
    for x, y in zip(ours, exact, strict=True):
        check(x.grad, y.grad, scale=max(y.grad.square().mean().sqrt().item(), 0.25) * 2)


@pytest.mark.parametrize(
    ("batch", "heads", "kv_heads", "queries", "keys", "dim", "causal"),
    [
        (1, 40, 40, 8, 8, 128, True),
        (2, 6, 2, 129, 129, 64, True),
        (2, 4, 1, 63, 257, 96, False),
        (1, 2, 2, 127, 65, 256, False),
        (1, 2, 2, 1, 1, 8, True),
        (2, 4, 2, 5, 1, 64, False),
        (1, 4, 2, 70, 33, 64, True),
        (2050, 32, 8, 4, 4, 16, True),
    ],
)
def test_awkward_shapes(randn, batch, heads, kv_heads, queries, keys, dim, causal):
    k, v = randn(2, batch, kv_heads, keys, dim)
    check_attention(randn(batch, heads, queries, dim), k, v, causal=causal)


def test_the_default_scale_is_one_over_root_dim_and_each_scale_gets_its_own_graph(randn):
    q, k, v = randn(3, 1, 2, 128, 128)
    check_attention(q, k, v)
    check_attention(q, k, v, scale=128**-0.5)
    check_attention(q, k, v, scale=3 * 128**-0.5)


@pytest.mark.parametrize("queries", [1, 16])
def test_the_last_causal_query_sees_all_128_cached_keys(randn, queries):
    q, (k, v) = randn(1, 4, queries, 64), randn(2, 1, 2, 128, 64)
    check_attention(q, k, v, causal=True)


def test_other_strides_dtypes_and_lengths_never_reuse_a_graph(randn):
    q, k, v = randn(3, 2, 4, 64, 64)
    check_attention(q, k, v)
    check_attention(*(x.transpose(1, 2).contiguous().transpose(1, 2) for x in (q, k, v)))
    check_attention(q.half(), k.half(), v.half())
    check_attention(q, *randn(2, 2, 4, 96, 64))


def test_layouts_that_cudnn_cannot_read(randn):
    q = randn(2, 4, 64, 128)[..., ::2]
    k = randn(2, 1, 64, 64).expand(2, 4, 64, 64)
    v = randn(2 * 4 * 64 * 64 + 1)[1:].view(2, 4, 64, 64)
    check_attention(q, k, v)


def test_float32_is_at_least_as_precise_as_tf32(randn):
    q, k, v = randn(3, 1, 2, 100, 64, dtype=torch.float32)
    check_attention(q, k[:, :1], v[:, :1], causal=True)


@pytest.mark.parametrize(
    ("queries", "keys", "causal", "dtype"),
    [
        (129, 129, True, torch.bfloat16),
        (16, 130, True, torch.float16),
        (70, 33, False, torch.bfloat16),
        (1, 40, True, torch.bfloat16),
        (1, 1, False, torch.bfloat16),
    ],
)
def test_gradients(randn, queries, keys, causal, dtype):
    q, grad = randn(2, 2, 4, queries, 64, dtype=dtype)
    check_gradients(q, *randn(2, 2, 2, keys, 64, dtype=dtype), grad, causal=causal)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("queries", "keys"), [(1, 128), (64, 64), (192, 192), (5, 300)])
def test_gradients_when_every_score_is_far_below_zero(randn, queries, keys, causal):
    (q, grad), (k, v) = randn(2, 1, 2, queries, 64), randn(2, 1, 2, keys, 64)
    q[..., -1], k[..., -1] = 32, -32
    ours, exact = ([cast(x).requires_grad_() for x in (q, k, v)] for cast in CASTS)
    graphs.attention(*ours, causal=causal).backward(grad)
    reference.attention(*exact, causal=causal).backward(grad.double())
    for x, y in zip(ours, exact, strict=True):
        assert x.grad.isfinite().all()
        check(x.grad[..., :-1], y.grad[..., :-1], scale=0.5)  # the last column's terms are large


def test_autocast_casts_as_it_does_for_torchs_attention(randn):
    q, k, v = randn(3, 1, 2, 64, 64)
    with torch.autocast("cuda", torch.bfloat16):
        out = graphs.attention(q.float(), k.float(), v)
    assert torch.equal(out, graphs.attention(q, k, v))


def test_gradients_of_a_fused_projection_from_a_broadcast_gradient(randn):
    q, k, v = randn(2, 72, 8, 128).transpose(1, 2).split([4, 2, 2], dim=1)
    check_gradients(q, k, v, randn(1).expand(q.shape), causal=True, scale=0.05)


def test_float32_has_no_backward_pass_and_says_so(randn):
    q, k, v = randn(3, 1, 2, 128, 64, dtype=torch.float32)
    with pytest.raises(ValueError, match=r"no plan.*torch\.float32"):
        graphs.attention(q.requires_grad_(), k, v, causal=True).sum().backward()


@pytest.mark.slow
@pytest.mark.needs("memory=16GB")
def test_the_last_row_of_more_than_two_billion_elements(randn):
    q = randn(1, 32, 4096, 128).repeat(129, 1, 1, 1)
    k, v = randn(2, 129, 1, 16, 128)
    assert q.numel() > 2**31
    check(graphs.attention(q, k, v)[-1:, -1:], reference.attention(q[-1:, -1:], k[-1:], v[-1:]))
