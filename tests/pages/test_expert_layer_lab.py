"""Plausible wrong answers to the lab "A fused expert layer" each get the right hint."""

import pytest

TILE = "tiles.get(here.gpu and here.gpu.capability, (128, 128, 32))"
BIAS = "acc += tl.load(bias_ptr + expert * N + n, n < N, other=0.0)"
LIMITS = "tl.minimum(gate, 7.0), tl.clamp(up, -7.0, 7.0)"
BENT = "tl.store(out_ptr + row.to(tl.int64) * (N // 2) + h, bent, mine & (h < N // 2))"
SORT = "    sort_kernel[(experts,)]("

WRONG = [
    ("traffic", {"1 + 1) * 2": "1 + 1)"}, "and then read"),
    ("pull", {" & (row >= 0)": ""}, "before the start"),
    ("pull", {"row >= 0": "row > 0"}, "0 is a real row"),
    ("pull", {"total = tl.load": "total = 0 * tl.load"}, "start from `base`"),
    ("pull", {"tl.load(mix_ptr + pair) * ": ""}, "not been weighted"),
    ("by_pair", {"gate, up = tl.sum": "up, gate = tl.sum"}, "changed places"),
    ("by_pair", {"rows + hidden * width + i": "rows + i"}, "Both sums"),
    ("by_pair", {"pair // k": "pair % k"}, "token p // k"),
    ("challenge", {LIMITS: "gate, up"}, "limited to 7"),
    ("challenge", {"tl.clamp(up, -7.0, 7.0)": "tl.minimum(up, 7.0)"}, "lower limit"),
    ("challenge", {"1.702 * gate": "gate"}, "1.702"),
]
SLOW = [
    ("challenge", {BIAS: f"{BIAS} * FIRST"}, "`down_bias` has been left out"),
    ("challenge", {"*a.stride()": "a.shape[1], 1"}, "strides"),
    ("challenge", {SORT: f"    chosen.flatten().argsort()\n{SORT}"}, "does part of the job"),
    ("challenge", {TILE: "4, 256, 256"}, "a weight is loaded 10 times"),
    ("challenge", {BENT: f"{BENT}; {BENT}; {BENT}"}, "a fused layer needs"),
]


@pytest.mark.parametrize(
    ("exercise", "edits", "hint"), WRONG + [pytest.param(*w, marks=pytest.mark.slow) for w in SLOW]
)
def test_a_wrong_answer_gets_its_hint(hint_for, exercise, edits, hint):
    assert hint in hint_for(f"expert_layer/{exercise}", edits)


@pytest.mark.slow
def test_the_smallest_tiles_of_a_tensor_core_pass_the_challenge(verdict_on):
    verdict = verdict_on("expert_layer/challenge", {TILE: "16, 128, 64"})
    assert verdict.state == "passed", verdict.text
