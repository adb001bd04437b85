"""Unsupported input gets a ValueError that names the argument and the limit. No GPU is needed."""

import subprocess
import sys

import pytest
import torch

from gpubook import graphs
from gpubook.graphs import _paged_decode, sdpa

FP8 = torch.float8_e4m3fn
ONE = torch.tensor(1.0)


def zeros(*shape, dtype=torch.float16):
    return torch.zeros(shape, dtype=dtype)


def qkv(dim=64, queries=8, dtype=torch.float16):
    k = zeros(1, 2, 8, dim, dtype=dtype)
    return {"q": zeros(1, 4, queries, dim, dtype=dtype), "k": k, "v": k}


def fp8(**sizes):
    return qkv(dtype=FP8, **sizes) | {"scale_q": ONE, "scale_k": ONE, "scale_v": ONE}


def paged(dim=64, page_size=16):
    return {
        "q": zeros(2, 4, dim),
        "k_pages": zeros(6, 2, page_size, dim),
        "v_pages": zeros(6, 2, page_size, dim),
        "page_table": zeros(2, 3, dtype=torch.int32),
        "seq_lens": zeros(2, dtype=torch.int32),
    }


def with_grad(arguments, name="q"):
    return arguments | {name: arguments[name].clone().requires_grad_()}


MATMUL = {"a": zeros(4, 8), "b": zeros(8, 2)}
NORM = {"x": zeros(4, 8), "weight": zeros(8), "eps": 1e-5}


@pytest.mark.parametrize(
    ("operation", "arguments", "message"),
    [
        ("attention", qkv(), "q is on cpu.*NVIDIA GPU"),
        ("attention", qkv() | {"k": [[1.0]]}, "k must be a torch.Tensor, not list"),
        ("attention", qkv(dtype=torch.float64), "q is torch.float64, but must be"),
        ("attention", qkv() | {"v": zeros(1, 2, 8, 64).bfloat16()}, "v is torch.bfloat16 and q"),
        ("attention", qkv() | {"q": zeros(4, 8, 64)}, r"q .*must be \(batch, heads, length, dim"),
        ("attention", qkv(queries=0), "q has shape.*at least 1"),
        ("attention", qkv(dim=20), "q has head dim 20.*multiple of 8"),
        ("attention", qkv(dim=264), "q has head dim 264.*up to 256"),
        ("attention", qkv() | {"q": zeros(1, 4, 8, 32)}, "q has head dim 32 and k 64"),
        ("attention", qkv() | {"q": zeros(1, 3, 8, 64)}, "q has 3 heads.*multiple of the 2"),
        ("attention", qkv() | {"q": zeros(2, 4, 8, 64)}, "q has batch size 2 and k 1"),
        ("attention", qkv() | {"v": zeros(1, 2, 9, 64)}, "k has shape.*and v.*must match"),
        ("attention", qkv() | {"scale": "a"}, "scale is 'a'.*number"),
        ("attention", qkv() | {"scale": 0.0}, "scale is 0.0.*positive"),
        ("attention", qkv() | {"scale": float("nan")}, "scale is nan.*finite"),
        ("attention", qkv() | {"v": zeros(1, 2, 8, 20)}, "v has head dim 20.*multiple of 8"),
        ("attention", qkv() | {"window": 4}, "window .*needs causal=True"),
        ("attention", qkv() | {"window": 0, "causal": True}, "window is 0.*1 or more"),
        ("attention", qkv() | {"softcap": 0}, "softcap is 0.*None for no cap"),
        ("attention", qkv() | {"sinks": zeros(2)}, r"sinks has shape \(2,\).*\(4,\)"),
        ("attention", qkv() | {"sinks": 0.5}, "sinks must be a torch.Tensor"),
        ("paged_decode", paged() | {"window": 2.0}, "window is 2.0"),
        ("attention_fp8", fp8() | qkv(), "q is torch.float16, but must be torch.float8_e4m3fn"),
        ("attention_fp8", fp8(dim=24), "q has head dim 24.*multiple of 16"),
        ("attention_fp8", fp8() | {"scale_k": 0.5}, "scale_k must be a torch.Tensor"),
        ("attention_fp8", fp8() | {"scale_v": torch.ones(2)}, "scale_v .*one number"),
        ("attention_fp8", fp8() | {"out_dtype": torch.int8}, "out_dtype is torch.int8"),
        ("attention_fp8", fp8(queries=9) | {"causal": True}, "q has 9 queries.*no longer than k"),
        ("paged_decode", paged(), "q is on cpu"),
        ("paged_decode", paged(page_size=12), "k_pages has page size 12.*power of two"),
        ("paged_decode", paged() | {"seq_lens": torch.tensor([1, 2])}, "seq_lens is torch.int64"),
        ("paged_decode", paged() | {"seq_lens": zeros(3).int()}, "seq_lens has 3 sequences"),
        ("paged_decode", paged() | {"q": zeros(2, 4, 1, 64)}, r"must be \(batch, heads, dim"),
        ("paged_decode", with_grad(paged()), "q requires a gradient.*no_grad"),
        ("matmul", MATMUL, "a is on cpu"),
        ("matmul", MATMUL | {"b": zeros(7, 2)}, r"a has shape \(4, 8\) and b \(7, 2\)"),
        ("matmul", MATMUL | {"a": zeros(3, 4, 8)}, "same leading sizes"),
        ("matmul", MATMUL | {"a": zeros(8)}, r"must be \(..., M, K\)"),
        ("matmul", with_grad(MATMUL, "b"), "b requires a gradient"),
        ("rms_norm", NORM, "x is on cpu"),
        ("rms_norm", NORM | {"weight": zeros(4)}, r"weight \(4,\).*\(width,\)"),
        ("rms_norm", NORM | {"eps": -1.0}, "eps is -1.0.*at least 0"),
        ("rms_norm", with_grad(NORM, "weight"), "weight requires a gradient"),
    ],
)
def test_bad_input_is_refused_by_name(operation, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(graphs, operation)(**arguments)


def test_backward_at_head_dim_256_on_ampere_gives_that_gpus_limit(pretend):
    pretend("A100", (8, 0))
    with pytest.raises(ValueError, match=r"head dim 256.*A100.*backward pass is 128"):
        graphs.attention(**with_grad(qkv(dim=256)))


@pytest.mark.parametrize(
    ("name", "capability", "operation", "arguments", "message"),
    [
        ("T4", (7, 5), "attention", qkv(), "T4, compute capability 7.5.*needs 8.0"),
        ("T4", (7, 5), "paged_decode", paged(), "T4.*needs 8.0"),
        ("T4", (7, 5), "rms_norm", NORM, "T4.*RMSNorm needs 8.0"),
        ("L4", (8, 9), "paged_decode", paged(dim=256), "L4.*single query is 128"),
        ("L4", (8, 9), "attention_fp8", fp8(), "L4.*needs 9.0"),
        ("RTX 5080", (12, 0), "attention", with_grad(qkv(dim=256)), "5080.*backward pass is 128"),
        ("B200", (10, 0), "attention_fp8", fp8(dim=256), "B200.*stops at 128"),
    ],
)
def test_a_cards_limit_names_the_card(pretend, name, capability, operation, arguments, message):
    pretend(name, capability)
    with pytest.raises(ValueError, match=message):
        getattr(graphs, operation)(**arguments)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize(
    ("name", "index", "value", "message"),
    [
        ("seq_lens", 1, 49, "seq_lens holds 49.*0 to 48"),
        ("seq_lens", 0, -1, "seq_lens holds -1"),
        ("seq_lens", 0, 17, "page_table uses page -1"),
        ("page_table", (1, 2), 6, "page_table uses page 6.*0 to 5"),
    ],
)
def test_a_table_or_length_that_goes_out_of_range_never_reaches_cudnn(
    pretend, monkeypatch, mode, name, index, value, message
):
    pretend("H100", (9, 0))
    ran = []
    monkeypatch.setattr(_paged_decode, "run", ran.append)
    monkeypatch.setattr(sdpa, "constant", lambda *_: None)
    with mode():
        arguments = paged() | {
            "page_table": torch.tensor([[0, -1, 99], [3, 4, 5]], dtype=torch.int32),
            "seq_lens": torch.tensor([16, 48], dtype=torch.int32),
        }
        graphs.paged_decode(**arguments)
        arguments[name][index] = value
        with pytest.raises(ValueError, match=message):
            graphs.paged_decode(**arguments)
    assert len(ran) == 1


@pytest.mark.parametrize("window", [1, 2, 16, 17, 18, 40])
def test_cudnn_is_shown_just_the_pages_inside_the_window(window):
    lengths = torch.arange(65, dtype=torch.int32)
    table = torch.arange(4, dtype=torch.int32).repeat(65, 1)
    shown, counts = _paged_decode._inside_window(table, lengths, 16, window)
    for row, count, length in zip(shown.tolist(), counts.tolist(), range(65), strict=True):
        tokens = [16 * row[i // 16] + i % 16 for i in range(count)]
        assert tokens == list(range(max(length - window, 0) // 16 * 16, length))


def test_importing_the_package_loads_no_operation_and_no_gpu_library():
    code = "import sys, gpubook.graphs; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [m for m in loaded if m.startswith(("torch", "cudnn", "gpubook.graphs."))] == []
