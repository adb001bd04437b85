"""`check` accepts honest rounding and nothing else, at any size of value."""

import ml_dtypes
import numpy as np
import pytest
import torch

from gpubook import check
from gpubook.measure import _check

DTYPES = [torch.float32, torch.float16, torch.bfloat16]


def attention(q, k, v, scale=64**-0.5):
    future = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool).triu(1)
    return ((q @ k.mT) * scale).masked_fill(future, -torch.inf).softmax(-1) @ v


@pytest.fixture(scope="module")
def qkv():
    generator = torch.Generator().manual_seed(0)
    return torch.randn(3, 2, 513, 64, generator=generator).bfloat16().double()


@pytest.fixture(params=[1.0, 1e-12, 1e12], ids=["plain", "tiny", "huge"])
def size(request):
    return request.param


@pytest.mark.parametrize("dtype", DTYPES)
def test_accepts_attention_computed_wholly_in_a_narrow_type(qkv, dtype):
    assert 0 < check(attention(*qkv.to(dtype)), attention(*qkv)).error < 0.01


def test_accepts_bf16_rounding_at_any_size(qkv, size):
    expected = attention(*qkv) * size
    assert check(expected.bfloat16(), expected).precision == "bfloat16"


def test_accepts_a_long_float32_sum():
    a, b = np.random.default_rng(0).standard_normal((2, 32, 8192), dtype=np.float32)
    one_by_one = (a[:, None] * b[None]).cumsum(-1)[..., -1]
    assert check(one_by_one, a.astype(float) @ b.astype(float).T).error > 1e-7


def test_accepts_float16_underflow_in_a_softmax():
    expected = torch.linspace(-40, 0, 4096, dtype=torch.float64).softmax(-1)
    assert check(expected.half(), expected).error > 0


def with_row(x, value):
    x = x.clone()
    x[-1, -1] = value
    return x


WRONG = {
    "zeros": (lambda x, qkv: torch.zeros_like(x), "are zero"),
    "one NaN row": (lambda x, qkv: with_row(x, torch.nan), "are NaN"),
    "one inf row": (lambda x, qkv: with_row(x, torch.inf), "overflow"),
    "unwritten tail row": (lambda x, qkv: with_row(x, 0), r"within \[1, 512, "),
    "repeated tail row": (lambda x, qkv: with_row(x, x[-1, -2]), r"within \[1, 512, "),
    "missing factor": (lambda x, qkv: x * 8, "8 times"),
    "two percent off": (lambda x, qkv: x * 1.02, "whole array"),
    "broadcastable shape": (lambda x, qkv: x[:1], "shape is"),
}


@pytest.mark.parametrize("mistake", WRONG)
def test_rejects_and_explains(qkv, size, mistake):
    spoil, message = WRONG[mistake]
    expected = attention(*qkv) * size
    with pytest.raises(AssertionError, match=message):
        check(spoil(expected, qkv).bfloat16(), expected)


def test_rejects_a_forgotten_softmax_scale(qkv, size):
    with pytest.raises(AssertionError, match=r"within \[:, 1:513, :\]"):
        check((attention(*qkv, scale=1) * size).bfloat16(), attention(*qkv) * size)


def test_a_small_row_among_large_ones_is_held_to_its_own_size():
    expected = torch.ones(8, 64, dtype=torch.float64)
    expected[-1] = 1e-3
    with pytest.raises(AssertionError, match=r"within \[7, :\]"):
        check(with_row(expected[None], 0)[0].bfloat16(), expected)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
@pytest.mark.parametrize("fill", [-1e3, -1e9, -1e30, torch.finfo(torch.bfloat16).min, 1e9])
@pytest.mark.parametrize("where", ["half", "future", "one"])
def test_huge_values_do_not_hide_the_rest(qkv, dtype, fill, where):
    scores = qkv[0, 0, :64]
    hidden = {
        "half": qkv[1, 0, :64] > 0,
        "future": torch.ones(64, 64, dtype=torch.bool).triu(1),
        "one": torch.arange(64 * 64).view(64, 64) == 70,
    }[where]
    expected = (scores / 3).masked_fill(hidden, fill)
    assert check(expected.to(dtype), expected).error < 0.01
    for wrong in (-scores / 3, scores * 0, scores / 2.8):
        with pytest.raises(AssertionError):
            check(wrong.masked_fill(hidden, fill).to(dtype), expected.to(dtype))


def test_a_few_values_are_not_hidden_by_a_huge_one():
    with pytest.raises(AssertionError, match="judged apart"):
        check(np.float32([-1, -2, 1e9]), [1, 2, 1e9])


def test_zeros_that_carry_rounding_are_not_judged_on_their_own():
    basis = torch.linalg.qr(torch.randn(64, 64, generator=torch.Generator().manual_seed(0)))[0]
    assert check(basis.T @ basis, basis.double().T @ basis.double()).error > 0


def test_a_column_that_happens_to_cancel_is_not_judged_on_its_own():
    sums = np.linspace(1, 3, 64)
    sums[7] = 1e-3
    expected = np.tile(sums, (100, 1))
    assert check((expected + 1e-6).astype(np.float32), expected).error > 0


def test_honest_products_of_any_small_size_are_accepted():
    rng = np.random.default_rng(0)
    for rows in rng.integers(2, 40, 300):
        a, b = rng.standard_normal((2, rows, 64), dtype=np.float32)
        assert check(a @ b.T, a.astype(float) @ b.T).precision == "float32"


def test_a_python_number_is_told_to_name_its_type():
    x = torch.linspace(1, 2, 1001) / 3
    with pytest.raises(AssertionError, match='pass dtype="float32"'):
        check(x.sum().item(), x.double().sum())
    assert "float32" in repr(check(x.sum().item(), x.double().sum(), dtype=torch.float32))
    with pytest.raises(AssertionError) as wrong:
        check(2.0, 3.0)
    assert "dtype" not in str(wrong.value)


@pytest.mark.parametrize("wrap", [np.asarray, torch.as_tensor])
def test_unsigned_and_signed_numbers_do_not_wrap_round(wrap):
    largest, minus_one = wrap(np.array([2**64 - 1], np.uint64)), wrap(np.array([-1]))
    assert check(largest, largest).error == 0
    with pytest.raises(AssertionError, match="18446744073709551615 and should be -1"):
        check(largest, minus_one)
    with pytest.raises(AssertionError):
        check(minus_one, largest)


def test_each_of_several_results_is_checked(qkv):
    dx, dw = qkv[0, 0] / 3, qkv[1, 0, 0] / 3
    assert check((dx.float(), dw.half(), None), [dx, dw, None]).precision == "float16"
    assert check({"dx": dx}, {"dx": dx}).error == check([dx, dx], torch.stack([dx, dx])).error == 0
    with pytest.raises(AssertionError, match=r"Result \[1\]"):
        check((dx, -dw), (dx, dw))
    with pytest.raises(AssertionError, match=r"are \[0\], but should be \[0, 1\]"):
        check((dx,), (dx, dw))
    with pytest.raises(AssertionError, match="holds 2 results"):
        check((dx, dw), dx)


def test_rejects_zeros_where_the_type_cannot_hold_the_answer():
    with pytest.raises(AssertionError, match="all zeros"):
        check(np.zeros(32, np.float16), np.full(32, 1e-10))


def test_float32_is_not_allowed_tf32_errors_unless_told():
    expected = np.random.default_rng(0).standard_normal((64, 64))
    rounded = expected.astype(np.float16).astype(np.float32)
    assert check(rounded, expected, dtype="tf32").precision == "tf32"
    with pytest.raises(AssertionError, match="float32 rounding"):
        check(rounded, expected)


def test_scale_allows_for_cancellation():
    assert check(np.float32(1e-7), 0.0, scale=1.0).precision == "float32"
    with pytest.raises(AssertionError):
        check(np.float32(1e-7), 0.0)


def test_infinities_must_match_and_a_nan_reference_never_passes():
    assert check([1.0, -np.inf], [1.0, -np.inf]).error == 0
    for wrong in ([1.0, np.inf], [1.0, -1e300]):
        with pytest.raises(AssertionError):
            check(wrong, [1.0, -np.inf])
    with pytest.raises(AssertionError, match="reference itself"):
        check([1.0], [np.nan])


def test_whole_numbers_are_compared_exactly():
    assert check(torch.arange(5), np.arange(5)).error == 0
    with pytest.raises(AssertionError, match="differ"):
        check(np.array([2**60 + 1]), np.array([2**60]))


def test_takes_ml_dtypes_scalars_and_tensors_with_gradients():
    x = np.linspace(1, 2, 50)
    assert check(x.astype(ml_dtypes.bfloat16), x).precision == "bfloat16"
    assert check(torch.tensor(2.0, requires_grad=True), 2).error == 0


def test_leaves_its_arguments_alone():
    actual, expected = np.array([np.inf, 3.0]), torch.tensor([np.inf, 3.0], dtype=torch.float64)
    check(actual, expected)
    assert actual.tolist() == expected.tolist() == [np.inf, 3.0]


def test_a_function_that_returns_nothing_is_named_as_the_cause():
    with pytest.raises(TypeError, match="return its result"):
        check(None, np.ones(3))


def test_an_error_in_a_later_chunk_is_located(monkeypatch):
    monkeypatch.setattr(_check, "_CHUNK", 64)
    actual = np.ones((9, 32))
    actual[8, 5] = 2
    with pytest.raises(AssertionError, match=r"first is at \[8, 5\]"):
        check(actual, np.ones((9, 32)))


@pytest.mark.needs("cupy", "gpu")
def test_mixes_the_three_libraries_on_a_gpu():
    import cupy as cp

    x = np.random.default_rng(0).standard_normal((40, 33))
    arrays = [x, cp.asarray(x.T).T, torch.tensor(x), torch.tensor(x).cuda().half()]
    for actual in arrays:
        for expected in arrays:
            assert check(actual, expected).error < 1e-3
            with pytest.raises(AssertionError, match="2 times"):
                check(actual * 2, expected)
