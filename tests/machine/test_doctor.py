"""The doctor on made-up computers: a stand-in nvidia-smi, and libraries that fail on purpose."""

import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

import gpubook
from gpubook import machine
from gpubook.machine import _jobs, doctor
from gpubook.machine.symptoms import diagnose

H100 = "0, GPU-1, 9.0, 81559, 580.65.06, NVIDIA H100"
T4 = "0, GPU-1, 7.5, 15360, 550.54.15, Tesla T4"
NO_PLAN = (
    "cudnnGraphNotSupportedError: [cudnn_frontend] Error: No execution plans support the graph."
)
NO_NVRTC = "Could not load library libnvrtc.so.12. Error: cannot open shared object file"


class Computer:
    """A Python with no installed package, and a PATH with no program, until they are added."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "gpubook").symlink_to(Path(gpubook.__file__).parent)
        python = folder / "venv"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", python], check=True)
        self.python = python / "bin" / "python"

    def nvidia_smi(self, output, status=0):
        program = self.folder / "nvidia-smi"
        program.write_text(f"#!/bin/sh\necho '{output}'\nexit {status}\n")
        program.chmod(0o755)

    def module(self, name, source=""):
        (self.folder / f"{name}.py").write_text(source)

    def doctor(self, seconds=60, **variables):
        """Return the exit status and the report, with each finding on one line."""
        program = (
            "import gpubook.machine.doctor as d; d.os.cpu_count = lambda: 8; "
            f"d._SECONDS = {seconds}; exit(d.run())"
        )
        variables |= {"PATH": str(self.folder), "PYTHONPATH": str(self.folder)}
        done = subprocess.run(
            [self.python, "-c", program], env=variables, capture_output=True, text=True, timeout=120
        )
        assert done.stderr == ""
        return done.returncode, re.sub(r"\n? +", " ", done.stdout)


@pytest.fixture
def computer(tmp_path):
    return Computer(tmp_path)


def line(report, title):
    return re.search(f"^{title} (.*)", report, re.M)[1]


def test_a_bare_python_gets_a_report_and_the_command_to_install(computer):
    status, report = computer.doctor()
    assert status == 0
    assert "no NVIDIA driver" in line(report, "Best set")
    assert line(report, "NumPy").startswith("missing")
    assert 'pip install ".[cpu]"' in line(report, "Triton on CPU")
    assert line(report, "cuDNN SDPA") == "skipped It needs a GPU."


def test_the_cure_is_make_in_an_environment_that_make_set_up(computer):
    (computer.folder / "venv" / "gpubook.json").write_text("{}")
    computer.nvidia_smi(H100)
    assert "make setup GPUBOOK_SET=auto" in line(computer.doctor()[1], "CuPy")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import os, signal; os.kill(os.getpid(), signal.SIGSEGV)", "Segmentation fault"),
        ("import os; os._exit(0)", "stopped early"),
        ("raise ValueError('a new\\nkind of fault')", "ValueError: a new kind of fault"),
        ("import os; os.write(2, b'\\xff\\n'); raise OSError('not UTF-8')", "not UTF-8"),
    ],
)
def test_a_broken_library_fails_its_rung_and_the_rest_are_still_tried(computer, source, words):
    computer.module(
        "numpy", "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n" + source
    )
    status, report = computer.doctor()
    assert status == 1
    assert re.match(f"FAILS .*{words}.* why .* cure .*`", line(report, "NumPy"))
    assert line(report, "Jupyter Book").startswith("missing")


def test_a_hang_is_stopped_together_with_its_children(computer):
    pulse = computer.folder / "pulse"
    computer.module(
        "numpy",
        f"import os, time\nos.fork()\nwhile True:\n    open({str(pulse)!r}, 'a').write('.')\n"
        "    time.sleep(0.02)",
    )
    status, report = computer.doctor(seconds=3)
    assert status == 1
    assert "no answer in 3 seconds" in line(report, "NumPy")
    beats = pulse.read_text()
    time.sleep(0.3)
    assert pulse.read_text() == beats


def test_jobs_run_side_by_side_and_are_reported_in_order(computer):
    flag = str(computer.folder / "flag")
    computer.nvidia_smi(H100)
    computer.module("torch", f"open({flag!r}, 'w'); raise OSError('second')")
    computer.module(
        "numpy",
        f"import os, time\nwhile not os.path.exists({flag!r}): time.sleep(0.02)\n"
        "raise OSError('first')",
    )
    _, report = computer.doctor()
    assert report.index("NumPy FAILS OSError: first") < report.index("GPU FAILS OSError: second")


def test_a_job_that_a_busy_gpu_refused_is_tried_again_alone(computer):
    flag = str(computer.folder / "flag")
    computer.nvidia_smi(H100)
    computer.module(
        "torch",
        f"import os\nif not os.path.exists({flag!r}):\n"
        f"    open({flag!r}, 'w'); raise RuntimeError('busy or unavailable')\n"
        "__version__ = '2'\nclass tensor:\n    def __init__(self, rows, device): pass\n"
        "    __matmul__ = flatten = lambda self, *other: self\n"
        "    tolist = lambda self: [7, 10, 15, 22]",
    )
    status, report = computer.doctor()
    assert status == 0
    assert line(report, "PyTorch on GPU").startswith("works")


def test_ctrl_c_stops_the_jobs_without_waiting_for_them(computer):
    pid = computer.folder / "pid"
    computer.module(
        "numpy",
        f"import os, signal, time\nwith open({str(pid)!r}, 'w') as f: f.write(str(os.getpid()))\n"
        "os.kill(os.getppid(), signal.SIGINT)\ntime.sleep(600)",
    )
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "import gpubook.machine.doctor as d; d.run()"
    )
    variables = {"PATH": str(computer.folder), "PYTHONPATH": str(computer.folder)}
    done = subprocess.run(
        [computer.python, "-c", program], env=variables, capture_output=True, text=True, timeout=60
    )
    assert "KeyboardInterrupt" in done.stderr
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid.read_text()), 0)


def test_a_library_that_computes_wrongly_fails(computer):
    computer.module(
        "numpy",
        "class array:\n    def __init__(self, rows): pass\n"
        "    __matmul__ = ravel = lambda self, *other: self\n"
        "    tolist = lambda self: [19, 22, 43, 0]",
    )
    status, report = computer.doctor()
    assert status == 1
    assert "element 3 is 0, not 50" in line(report, "NumPy")


def test_nan_is_a_wrong_result():
    with pytest.raises(ArithmeticError):
        _jobs._expect([float("nan")], [1.0], tolerance=1.0)


def test_what_a_library_prints_before_it_raises_names_the_cause(computer):
    computer.nvidia_smi(H100)
    computer.module("torch")
    computer.module("cudnn", f"print({NO_NVRTC!r}); raise RuntimeError({NO_PLAN!r})")
    status, report = computer.doctor()
    assert status == 1
    assert re.search(r"why NVRTC 12.* is missing.*\.\[cu13\]", line(report, "cuDNN SDPA"))


def test_a_t4_is_told_its_limits_and_triton_failing_there_is_no_fault(computer):
    computer.nvidia_smi(T4)
    computer.module("torch")
    computer.module("triton", "raise RuntimeError('no sm_75')")
    _, report = computer.doctor()
    assert line(report, "Best set").startswith("cu12")
    assert "no bfloat16" in line(report, "Note")
    assert re.match("skipped .*8.0.*7.5", line(report, "cuDNN SDPA"))
    assert re.match("skipped .*interpreter.*no sm_75", line(report, "Triton on GPU"))


def test_jupyter_book_2_is_named_with_its_cure(computer):
    computer.module("jupyter_book")
    record = computer.folder / "jupyter_book-2.1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: jupyter-book\nVersion: 2.1.0\n")
    status, report = computer.doctor()
    assert status == 1
    assert re.search('2.1.0 reads neither.*"jupyter-book>=1.0.4,<2"', line(report, "Jupyter Book"))


def test_a_hidden_gpu_is_explained(computer):
    computer.nvidia_smi(H100)
    status, report = computer.doctor(CUDA_VISIBLE_DEVICES="")
    assert status == 0
    assert "unset CUDA_VISIBLE_DEVICES" in line(report, "For a GPU")


def test_a_driver_updated_while_running_needs_a_reboot(computer):
    computer.nvidia_smi("Failed to initialize NVML: Driver/library version mismatch", status=18)
    assert line(computer.doctor()[1], "For a GPU").startswith("Reboot")


@pytest.mark.parametrize(("system", "advice"), [("Darwin", "cloud"), ("Windows", "WSL2")])
def test_other_systems_are_pointed_elsewhere(monkeypatch, capsys, system, advice):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(doctor, "find_spec", lambda name: None)
    assert doctor.run() == 0
    report = capsys.readouterr().out
    assert advice in report
    assert "It needs Linux" in report


@pytest.mark.parametrize(
    ("error", "cause", "cure"),
    [
        (NO_PLAN, "compute capability 8.0", "A100"),
        (f"{NO_NVRTC}\n{NO_PLAN}", "NVRTC 12", "Import torch before cudnn"),
        (
            "Multiple libcudart libraries found: libcudart.so.12 and libcudart.so.13",
            "both visible",
            "CUDNN_FRONTEND_CUDART_LIB_NAME",
        ),
        (
            "CuPy failed to load libnvrtc.so.12: OSError: libnvrtc.so.12: cannot open shared "
            "object file",
            "cupy-cuda12x on a CUDA 13 machine",
            "uninstall cupy-cuda12x",
        ),
        ('Failure finding "libnvrtc.so.13 or libnvrtc.so.12"', "libnvrtc.so", "uninstall cupy"),
        ("Feature '.bf16' requires .target sm_80 or higher", "is_bf16_supported", "float16"),
        (
            "Cannot call @triton.jit'd outside of the scope of a kernel",
            "after Triton was imported",
            "TRITON_INTERPRET=1",
        ),
        (
            "TypeError: only 0-dimensional arrays can be converted to Python scalars",
            "NumPy 2.4",
            "use_interpreter",
        ),
        (
            "out of resource: shared memory, Required: 131072, Hardware limit: 101376",
            "tiles",
            "num_stages",
        ),
        ("fatal error: Python.h: No such file or directory", "headers", "python3-dev"),
        ("The NVIDIA driver on your system is too old", "newer CUDA", "580"),
        ("Multiple libcudart libraries found\nCUDA out of memory", "memory is full", "nvidia-smi"),
    ],
)
def test_each_known_symptom_has_its_cause_and_cure(error, cause, cure):
    diagnosis = diagnose(error)
    assert cause in diagnosis.cause
    assert cure in diagnosis.cure


def test_no_plan_does_not_blame_a_gpu_that_is_new_enough():
    assert "8.0" in diagnose(NO_PLAN, (7, 5)).cause
    assert "8.0" not in diagnose(NO_PLAN, (8, 0)).cause


def test_an_unknown_error_gets_no_diagnosis():
    assert diagnose("ZeroDivisionError: division by zero") is None


@pytest.mark.needs("torch", "triton")
def test_every_job_that_this_computer_can_run_works(capsys):
    assert doctor.run() == 0
    report = re.sub(r"\n? +", " ", capsys.readouterr().out)
    titles = ["NumPy", "Triton on CPU", "Jupyter Book"]
    if not machine.missing("cupy", "cudnn", "sm80"):
        titles += ["PyTorch on GPU", "CuPy", "Triton on GPU", "cuDNN graph", "cuDNN SDPA"]
    assert [title for title in titles if not line(report, title).startswith("works")] == []
