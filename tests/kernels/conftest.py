"""Fixtures that run a kernel as another card would, or compile it for that card."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import strategies as st

from gpubook import machine


@pytest.fixture(scope="session")
def compile_for():
    """`compile_for("sm_80", "kernels.softmax(empty(8, 4096))")` compiles that call's kernels.

    The code sees `torch`, `kernels` and `empty(*shape, dtype=torch.float16, requires_grad=False)`.
    The test fails unless each launch fits the card's shared memory and CUDA's limits on a grid.
    Returns the launches, with `name`, `grid`, `shared` and `spilled` bytes, `registers` and `ptx`.
    """
    from gpubook.kernels.card import CARDS

    with subprocess.Popen(
        [sys.executable, Path(__file__).with_name("cross_compiler.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"TRITON_INTERPRET": "0"},
    ) as compiler:

        def compile_for(card_name, code):
            request = json.dumps({"card_name": card_name, "code": code})
            print(request, file=compiler.stdin, flush=True)
            line = compiler.stdout.readline()
            assert line, "the compiler's process has died"
            answer = json.loads(line)
            assert "error" not in answer, answer["error"]
            launches = [SimpleNamespace(**launch) for launch in answer["launches"]]
            assert launches, "the call launched no kernel"
            for launch in launches:
                name, shared, grid = launch.name, launch.shared, launch.grid or [1]
                assert shared <= CARDS[card_name].shared_memory, f"{name} takes {shared} bytes"
                assert not launch.emulated, f"{name} leaves an instruction to the driver"
                assert grid[0] < 2**31 and max(grid[1:], default=1) < 2**16, f"{name}: {grid}"
            return launches

        yield compile_for


@pytest.fixture(params=["float16", "bfloat16", "float32"])
def dtype(request, device):
    """Each type that the kernels take, where it can run."""
    import torch

    if request.param == "bfloat16" and (device == "cpu" or machine.missing("sm80")):
        pytest.skip("bfloat16 needs a GPU of compute capability 8.0")
    return getattr(torch, request.param)


@pytest.fixture(scope="session")
def laid_out(device):
    """`laid_out(draw, values)` puts the values on the device, in a layout that `draw` picks.

    Whatever lies between and around them is NaN, so a stray read spoils the result.
    """
    import torch

    def laid_out(draw, values):
        kind = draw(st.sampled_from(["dense", "permuted", "padded", "shifted", "gaps", "repeated"]))
        axes = list(range(values.ndim))
        if kind == "repeated" and values.numel() and axes:
            return values.narrow(draw(st.sampled_from(axes)), 0, 1).to(device).expand(values.shape)
        strides, size = [0] * values.ndim, 2 if kind == "gaps" else 1
        for axis in reversed(axes if kind == "dense" else draw(st.permutations(axes))):
            strides[axis] = size
            size *= max(values.shape[axis], 1)
            if kind == "padded":
                size += 16 - size % 16
        offset = 1 if kind == "shifted" else 32
        poison = torch.nan if values.is_floating_point() else -1
        memory = torch.full((size + 64,), poison).to(device, values.dtype)
        return memory.as_strided(values.shape, strides, offset).copy_(values)

    return laid_out
