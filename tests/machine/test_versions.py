"""A library that is too old gets one message, and weights in the cache need no network."""

import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from gpubook.machine._versions import LEAST, release

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
OLD = {"triton": "3.5.1", "transformers": "4.57.1", "huggingface_hub": "0.36.0"}
FILES = ("config.json", "model.safetensors", "tokenizer.json")


def python(code, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


def test_the_least_versions_are_those_that_the_package_asks_for():
    asked = {}
    for extra in PROJECT["optional-dependencies"].values():
        for requirement in map(Requirement, extra):
            for bound in requirement.specifier:
                asked.setdefault(requirement.name, []).append(release(bound.version))
    assert {name: min(asked[name]) for name in LEAST} == {k: release(v) for k, v in LEAST.items()}


@pytest.mark.parametrize(
    "code",
    [
        "import gpubook; gpubook.setup()",
        "from gpubook.kernels import softmax",
        "from gpubook import machine; machine.missing('download=a/b')",
    ],
)
def test_one_message_gives_one_command_for_all_that_is_too_old(tmp_path, code):
    for name, version in OLD.items():
        (folder := tmp_path / f"{name}-{version}.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    message = python(code, PYTHONPATH=str(tmp_path)).stderr.splitlines()[-1]
    assert message.startswith("ImportError: Too old for this book:")
    assert 'pip install "triton>=3.6" "huggingface_hub>=1.0" "transformers>=5.0"' in message


@pytest.mark.parametrize(("offline", "why"), [("1", "HF_HUB_OFFLINE"), ("0", "cannot be reached")])
def test_only_weights_that_are_not_in_the_cache_need_the_hub(tmp_path, offline, why):
    model = tmp_path / "models--owner--kept"
    for file in ("refs/main", *(f"snapshots/1/{name}" for name in FILES)):
        (model / file).parent.mkdir(parents=True, exist_ok=True)
        (model / file).write_text("1")
    code = (
        "from gpubook.machine import missing as m; print(m('download=owner/kept', 'download=a/b'))"
    )
    with socket.socket() as deaf:  # bound and not listening, so it refuses
        deaf.bind(("127.0.0.1", 0))
        hub = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        said = python(code, HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE=offline, HF_ENDPOINT=hub)
    assert "a download of a/b" in said.stdout and why in said.stdout and "kept" not in said.stdout
