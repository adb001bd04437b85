"""cuDNN's RMSNorm against float64."""

import pytest
import torch

from gpubook import check, graphs

pytestmark = pytest.mark.needs("cudnn", "sm80")


def expected(x, weight, eps):
    return torch.rms_norm(x.double(), weight.shape, weight.double(), eps)


@pytest.mark.parametrize("shape", [(2, 33, 4096), (576,), (5, 7), (3, 1), (3, 50257)])
def test_any_size(randn, shape):
    x, weight = randn(*shape, dtype=torch.float16), randn(shape[-1], dtype=torch.float16)
    check(graphs.rms_norm(x, weight, 1e-5), expected(x, weight, 1e-5))


@pytest.mark.needs("sm80")
@pytest.mark.parametrize(
    ("dtype", "weight_dtype"), [(torch.bfloat16, torch.float32), (torch.float32, torch.bfloat16)]
)
def test_strided_rows_and_a_weight_of_another_dtype(randn, dtype, weight_dtype):
    x, weight = randn(128, 9, dtype=dtype).T, randn(256, dtype=weight_dtype)[::2]
    check(graphs.rms_norm(x, weight, 1e-5), expected(x, weight, 1e-5))


def test_each_call_uses_its_own_eps(randn):
    x, weight = randn(2, 576, dtype=torch.float16)
    for eps in (1e-5, 10.0):
        check(graphs.rms_norm(x, weight, eps), expected(x, weight, eps))
