"""What every launcher promises: clear refusals, lazy imports, CUDA graphs and streams."""

import os
import subprocess
import sys
from functools import partial

import pytest
import torch

from gpubook import check, kernels
from gpubook.kernels import reference
from gpubook.kernels.card import CARDS, card_of, pretend

FP8 = torch.float8_e4m3fn
NAMES = ["matmul", "matmul_fp8", "softmax", "rms_norm", "swiglu", "rope", "transpose", "gemv_int4"]


def arguments(name, device):
    """Good arguments for the operation, by name."""
    new = partial(torch.randn, device=device, generator=torch.Generator(device).manual_seed(0))
    if name == "matmul_fp8" and card_of(new(1)).capability < (8, 9):
        pytest.skip("FP8 needs compute capability 8.9")
    packed, scales = kernels.quantize_int4(new(4, 128))
    fp8 = {"a": new(4, 16).to(FP8), "b": new(16, 8).to(FP8), "out_dtype": torch.float16}
    return {
        "matmul": {"a": new(4, 16), "b": new(16, 8)},
        "matmul_fp8": fp8 | {"scale_a": new(()), "scale_b": new(())},
        "softmax": {"x": new(4, 16)},
        "rms_norm": {"x": new(4, 16), "weight": new(16), "eps": 1e-5},
        "swiglu": {"gate": new(4, 16), "up": new(4, 16)},
        "rope": {"x": new(1, 2, 4, 16), "cos": new(4, 8), "sin": new(4, 8)},
        "transpose": {"x": new(4, 16)},
        "gemv_int4": {"x": new(128), "packed": packed, "scales": scales},
    }[name]


def run_python(code, interpret):
    env = os.environ | {"TRITON_INTERPRET": interpret}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.tolist(), "must be a torch.Tensor"),
        (lambda t: t.double(), "must be torch.*, not torch.float64"),
        (lambda t: t.float().to_sparse(), "must be a dense tensor"),
        (lambda t: t.to("meta"), "is on the meta device"),
    ],
)
def test_each_bad_tensor_is_named(device, name, spoil, message):
    good = arguments(name, device)
    for key in filter(lambda key: torch.is_tensor(good[key]), good):
        with pytest.raises(ValueError, match=f"^{key} {message}"):
            getattr(kernels, name)(**good | {key: spoil(good[key])})


@pytest.mark.parametrize("name", NAMES)
def test_a_gradient_is_never_dropped_quietly(device, name):
    good, kernel = arguments(name, device), getattr(kernels, name)
    for key, value in good.items():
        if torch.is_tensor(value) and value.is_floating_point():
            tracked = good | {key: value.clone().requires_grad_()}
            with pytest.raises(ValueError, match=f"^{key} requires grad.*no_grad"):
                kernel(**tracked)
            with torch.no_grad():
                assert torch.equal(kernel(**tracked), kernel(**good))


@pytest.mark.parametrize(
    ("name", "key", "spoil", "message"),
    [
        ("matmul", "a", lambda t: t[None], r"shape \(M, K\), not \(1, 4, 16\)"),
        ("matmul", "b", lambda t: t[1:], "16 columns, not 15"),
        ("matmul", "b", lambda t: t.half(), "same dtype"),
        ("matmul", "a", lambda t: t[:1].expand(2**30 + 1, 16), r"at most 2\*\*30"),
        ("matmul_fp8", "b", lambda t: t[1:], "16 columns, not 15"),
        ("matmul_fp8", "a", lambda t: t.to(torch.float8_e5m2), "float8_e4m3fn"),
        ("matmul_fp8", "scale_b", lambda t: t.expand(8), r"shape \(\), not \(8,\)"),
        ("matmul_fp8", "out_dtype", lambda _: FP8, "float16"),
        ("softmax", "x", lambda t: t[0, 0], "at least one dimension"),
        ("softmax", "x", lambda t: torch.complex(t, t).conj().imag, "resolve_neg"),
        ("rms_norm", "weight", lambda t: t[1:], "16, not 15"),
        ("rms_norm", "eps", lambda _: -1e-5, "0 or more"),
        ("rms_norm", "eps", lambda _: torch.nan, "finite"),
        ("rms_norm", "eps", lambda _: None, "number"),
        ("swiglu", "up", lambda t: t[:1], r"\(4, 16\), not \(1, 16\)"),
        ("swiglu", "up", lambda t: t.half(), "same dtype"),
        ("rope", "x", lambda t: t[..., 1:], "even"),
        ("rope", "x", lambda t: t.new_empty(1, 2, 4, 8194), "at most 8192"),
        ("rope", "sin", lambda t: t.repeat(1, 2), r"\(4, 8\), not \(4, 16\)"),
        ("transpose", "x", lambda t: t[0], r"\(rows, columns\)"),
        ("gemv_int4", "x", lambda t: t[1:], "128 weights, not 127"),
        ("gemv_int4", "scales", lambda t: t[1:], r"shape \(4, 128 / group_size\)"),
        ("gemv_int4", "scales", lambda t: t.repeat(1, 3), "group_size among"),
    ],
)
def test_each_limit_is_named(device, name, key, spoil, message):
    good = arguments(name, device)
    with pytest.raises(ValueError, match=f"^{key}.*{message}"):
        getattr(kernels, name)(**good | {key: spoil(good[key])})


@pytest.mark.parametrize(
    ("group_size", "message"), [(128, "divide weight's 576"), (96, "one of"), (64.0, "one of")]
)
def test_a_bad_group_size_is_named(group_size, message):
    with pytest.raises(ValueError, match=f"^group_size must.*{message}"):
        kernels.quantize_int4(torch.ones(2, 576), group_size)


def test_types_that_a_card_lacks_are_refused(device):
    fp8, x = arguments("matmul_fp8", device), torch.ones(4, dtype=torch.bfloat16, device=device)
    with pretend(CARDS["sm_80"]), pytest.raises(ValueError, match=r"^a .* 8\.9, .* has 8\.0"):
        kernels.matmul_fp8(**fp8)
    cause = r"8\.0, .* has 7\.5" if device == "cuda" else "interpreter"
    with pretend(CARDS["sm_75"]), pytest.raises(ValueError, match=f"^x .*bfloat16.*{cause}"):
        kernels.softmax(x)


def test_the_interpreter_needs_only_its_variable_and_one_kernel_loads_no_other():
    code = """
import sys, torch
from gpubook import kernels
print(kernels.matmul(torch.ones(1, 100), torch.ones(100, 1)).item())
print(*sorted(name for name in sys.modules if name.startswith("gpubook.kernels.")))
"""
    product, modules = run_python(code, interpret="1").splitlines()
    assert product == "100.0"
    assert modules.replace("gpubook.kernels.", "") == "_matmul card inputs types"


def test_a_cpu_tensor_and_a_late_interpreter_are_explained():
    code = """
import os, torch
from gpubook.kernels import softmax
for os.environ["TRITON_INTERPRET"] in "01":
    try:
        softmax(torch.ones(4))
    except ValueError as error:
        print(error)
"""
    cpu, late = run_python(code, interpret="0").splitlines()
    assert cpu.startswith("x is on the cpu") and "TRITON_INTERPRET=1" in cpu
    assert "after Triton was imported" in late


@pytest.mark.needs("gpu", "triton")
@pytest.mark.parametrize("name", NAMES)
def test_a_cuda_graph_replays_on_new_values(device, name):
    """Capture runs on a stream of its own, and fails if the launcher waits for the GPU."""
    inputs, kernel = arguments(name, device), getattr(kernels, name)
    kernel(**inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = kernel(**inputs)
    first = next(iter(inputs.values()))
    first.copy_(2 * first.float() + 1)
    graph.replay()
    inputs.pop("out_dtype", None)
    check(out, getattr(reference, name)(**inputs))
