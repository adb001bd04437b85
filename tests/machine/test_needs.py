"""Needs are judged from what the driver reports, for cards that we do not have too."""

import subprocess
import sys

import pytest

from gpubook import machine

T4 = "0, GPU-aaa, 7.5, 15360, 550.54.15, Tesla T4"
L4 = "1, GPU-bbb, 8.9, 23034, 550.54.15, NVIDIA L4"
H100 = "0, GPU-ccc, 9.0, 81559, 580.65.06, NVIDIA H100"
RTX_5080 = "0, GPU-ddd, 12.0, 16303, 580.65.06, NVIDIA GeForce RTX 5080"


@pytest.fixture
def driver(tmp_path, monkeypatch):
    def install(*rows, status=0):
        program = tmp_path / "nvidia-smi"
        program.write_text(
            "#!/bin/sh\n" + "".join(f"echo '{r}'\n" for r in rows) + f"exit {status}"
        )
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.delenv("TRITON_INTERPRET", raising=False)

    return install


def test_a_t4_has_a_gpu_but_no_bf16_fp8_or_tma(driver):
    driver(T4)
    assert machine.gpus() == [machine.Gpu("Tesla T4", (7, 5), 15360 * 2**20, "550.54.15")]
    assert machine.missing("gpu", "triton", "memory=16GB") == []
    assert len(machine.missing("sm80", "fp8", "tma", "memory=24GB")) == 4


@pytest.mark.parametrize(
    "row",
    ["0, GPU-c, 6.0, 16384, 550.54.15, Tesla P100", "0, GPU-c, 8.6, 8192, 515.65.01, RTX 3070"],
)
def test_a_card_or_driver_too_old_for_pytorch_is_no_gpu(driver, row):
    driver(row)
    assert machine.gpus() == []


@pytest.mark.parametrize(
    ("system", "lack"),
    [
        ("Linux", "Triton"),
        ("Darwin", "Triton (which runs only on Linux)"),
        ("Windows", "Triton (which runs only on Linux)"),
    ],
)
def test_a_skip_says_where_triton_cannot_be_installed(driver, monkeypatch, system, lack):
    driver()
    monkeypatch.setattr("platform.system", lambda: system)
    monkeypatch.setitem(sys.modules, "triton", None)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert machine.missing("triton", "torch") == [lack, "PyTorch"]


def test_a_broken_driver_is_no_gpu(driver):
    driver("NVIDIA-SMI has failed", status=9)
    assert machine.missing("cupy", "cudnn", "sm80", "memory=1GB") == ["an NVIDIA GPU"]
    assert machine.describe().startswith("CPU")


@pytest.mark.parametrize(
    ("visible", "names"),
    [("", []), ("-1", []), ("1", ["NVIDIA L4"]), ("GPU-b,0", ["NVIDIA L4", "Tesla T4"])],
)
def test_only_visible_gpus_count(driver, monkeypatch, visible, names):
    driver(T4, L4)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [gpu.name for gpu in machine.gpus()] == names


def test_triton_with_a_gpu_is_not_met_by_the_interpreter(driver, monkeypatch):
    driver(T4)
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    assert machine.missing("triton") == machine.missing("gpu") == []
    assert "interpreter" in machine.missing("triton", "gpu")[0]


@pytest.mark.parametrize(("installed", "met"), [("9.2.1", False), ("9.12.0.46", True)])
def test_a_cell_may_need_a_newer_cudnn(driver, monkeypatch, installed, met):
    pytest.importorskip("cudnn")
    driver(L4)
    monkeypatch.setattr("gpubook.machine.needs.versions", lambda: {"cudnn": installed})
    lacks = [] if met else [f"cuDNN 9.12 or newer (this is {installed})"]
    assert machine.missing("cudnn=9.12") == lacks


@pytest.mark.parametrize(
    ("capability", "met"),
    [
        ("7.0", ""),
        ("8.6", "sm80"),
        ("8.9", "sm80 fp8"),
        ("9.0", "sm80 fp8 tma hopper"),
        ("10.0", "sm80 fp8 tma blackwell sm100"),
        ("10.3", "sm80 fp8 tma blackwell sm100"),
        ("12.1", "sm80 fp8 tma blackwell"),
        ("13.0", "sm80 fp8 tma blackwell"),
    ],
)
def test_a_card_meets_the_needs_that_its_architecture_has_features_for(driver, capability, met):
    driver(H100.replace("9.0,", f"{capability},", 1))
    needs = ["sm80", "fp8", "tma", "hopper", "blackwell", "sm100"]
    assert [need for need in needs if not machine.missing(need)] == met.split()


def test_hopper_is_not_met_by_the_interpreter(driver, monkeypatch):
    driver(H100)
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    assert "interpreter" in machine.missing("hopper")[-1]


def test_a_misspelt_need_is_an_error():
    with pytest.raises(ValueError, match=r"Unknown need 'gpus'.*cudnn"):
        machine.missing("gpus")


def test_switching_the_interpreter_on_too_late_says_so(monkeypatch):
    import triton  # noqa: F401

    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    with pytest.raises(RuntimeError, match="Restart"):
        machine.use_interpreter()


def test_importing_the_package_loads_no_array_library():
    program = "import sys, gpubook; gpubook.machine.versions(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "torch", "triton", "cupy", "cudnn"} & set(loaded)
