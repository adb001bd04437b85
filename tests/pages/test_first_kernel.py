"""Plausible wrong answers to the lab "Your first Triton kernel" each get the right hint."""

import pytest

WRONG = [
    ("grid", {"math.ceil": "math.floor", "programs * 128 - 1000": "104"}, "Who handles the rest"),
    ("grid", {"programs * 128 - 1000": "1000 % 128"}, "how many do not"),
    ("add", {"x + y, mask=mask": "x + y"}, "has no mask"),
    ("add", {"y_ptr + offsets, mask=mask": "y_ptr + offsets"}, "reads out of bounds"),
    ("add", {"offsets < n": "offsets <= n"}, "mask lets that lane through"),
    ("add", {"offsets < n": "offsets < BLOCK"}, "never written"),
    ("add", {"(0) * BLOCK": "(0)"}, "Several programs store to the same"),
    ("add", {"tl.load(y_ptr": "tl.load(x_ptr"}, "x + x"),
    ("add", {"tl.store(out_ptr": "tl.store(x_ptr"}, "changed its input `x_ptr`"),
    ("add", {"tl.arange(0, BLOCK)": "tl.arange(0, n)"}, "constexpr"),
    ("add", {"@triton.jit\n": ""}, "@triton.jit"),
    ("add", {"tl.load(x_ptr + offsets, mask=mask)": "x_ptr[offsets]"}, "cannot be indexed"),
    ("reverse", {"n - 1 - offsets": "n - offsets"}, "past the end of `x_ptr`"),
    ("reverse", {"offsets < n": "offsets <= n"}, "before the start of `x_ptr`"),
    ("reverse", {"n - 1 - offsets": "offsets"}, "plain copy"),
    ("swiglu", {"gate / (1": "1 / (1"}, "one more factor"),
    ("swiglu", {"exp(-gate)": "exp(gate)"}, "sign inside"),
    ("swiglu", {"silu * up": "silu"}, "still to be multiplied"),
    (
        "swiglu",
        {"gate / (1 + tl.exp(-gate))": "gate * tl.exp(gate) / (1 + tl.exp(gate))"},
        "overflow",
    ),
    ("swiglu", {"exp(-gate)": "exp(-tl.load(gate_ptr + offsets, mask=mask))"}, "budget is 42"),
]


@pytest.mark.parametrize(("exercise", "edits", "hint"), WRONG)
def test_a_wrong_answer_gets_its_hint(hint_for, exercise, edits, hint):
    assert hint in hint_for(f"first_kernel/{exercise}", edits)


def test_another_right_answer_passes(verdict_on):
    edits = {"gate / (1 + tl.exp(-gate))": "gate * tl.sigmoid(gate)"}
    assert verdict_on("first_kernel/swiglu", edits).state == "passed"
