"""The engine's fused kernels compile for every card, and ask for their weights before they wait."""

import pytest

from gpubook.kernels.card import CARDS

STEP = """
import dataclasses
from gpubook import model
from gpubook.model import _batch, _cache, _weights
from gpubook.model._fused import sampling, step

config = dataclasses.replace(model.{shape}, layers=1)
llama = _weights.assemble("", config, lambda key, shape: empty(*shape, dtype=torch.{dtype}))
llama = llama.quantized() if {int4} else llama
cache = _cache.Cache(llama, 40, 640)
batch = _batch.batch_of([], 1, cache)
ops = model.operations(llama, "reference")._replace(backend="triton")
sampling.sample(step.decode_one(llama, batch, cache, ops, True), batch, True)
"""
LAUNCHES = ["qkv", "attention", "residual", "gate_up", "residual", "logits", "candidates", "choice"]


def test_on_hopper_every_kernel_waits_and_writes_nothing_before_that(compile_for):
    launches = compile_for("sm_90", STEP.format(shape="LLAMA_1B", dtype="bfloat16", int4=False))
    assert [launch.name.removesuffix("_kernel") for launch in launches] == LAUNCHES
    for launch in launches:
        before, wait, _ = launch.ptx.partition("griddepcontrol.wait")
        assert wait and "st.global" not in before and "atom." not in before
    for launch in launches[:6]:
        assert ".v4.b32" in launch.ptx.partition("griddepcontrol.wait")[0]
        assert not launch.spilled


@pytest.mark.slow
@pytest.mark.parametrize(
    ("card", "shape", "dtype", "int4"),
    [
        ("sm_75", "SMOLLM2", "float32", False),
        ("sm_75", "LLAMA_1B", "float16", True),
        ("sm_80", "LLAMA_8B", "bfloat16", False),
        ("sm_89", "SMOLLM2", "bfloat16", True),
        ("sm_120", "LLAMA_1B", "bfloat16", False),
    ],
)
def test_a_step_compiles_and_overlaps_only_where_the_card_can(
    compile_for, card, shape, dtype, int4
):
    for launch in compile_for(card, STEP.format(shape=shape, dtype=dtype, int4=int4)):
        assert ("griddepcontrol" in launch.ptx) == (CARDS[card].capability >= (9, 0))
