"""Plausible wrong answers to the lab "Fused quantized attention" each get the right hint."""

import pytest

SHIFTED = "scores - scores.max(1, keepdims=True)"
LATE = {" * k_scales": "", SHIFTED: f"({SHIFTED}) * k_scales"}
IN_TOTAL = {"weights.sum(": "(weights * v_scales).sum("}
MASK = 'tl.where(live[None, :], scores, -float("inf"))'

WRONG = [
    ("traffic", {"128 + 4": "128"}, "scale has to be read"),
    ("traffic", {"wide + wide": "wide"}, "and then it is read"),
    ("scales", LATE, "maximum of the true scores"),
    ("scales", IN_TOTAL, "where they cancel"),
    ("scales", LATE | IN_TOTAL, "Both mistakes"),
    ("scales", {SHIFTED: "scores"}, "Subtract their maximum"),
    ("fused", {" * k_scale * ": " * "}, "keys' scales are missing"),
    ("fused", {"weights * v_scale": "weights"}, "values' scales are missing"),
    ("fused", {"tl.sum(weights, 1)": "tl.sum(weights * v_scale, 1)"}, "where they cancel"),
    ("fused", {" * D**-0.5": ""}, "dividing by √D"),
    ("fused", {"_scales + token": "_scales + t"}, "first KV head's scales"),
    ("fused", {MASK: "scores"}, "past the end get a score"),
    ("fused", {" * k_scale * ": " * ", MASK: f"{MASK} * k_scale"}, "NaN"),
    ("fused", {"v_scales + token, live, other=0.0": "v_scales + token"}, "has no mask"),
    ("fused", {"out * shrink[:, None]": "out"}, "is wrong"),
]


@pytest.mark.parametrize(("exercise", "edits", "hint"), WRONG)
def test_a_wrong_answer_gets_its_hint(hint_for, exercise, edits, hint):
    assert hint in hint_for(f"quantized_attention/{exercise}", edits)


def test_scaling_the_values_themselves_passes(verdict_on):
    edits = {"weights * v_scale": "weights", "v.to(q.dtype)": "(v * v_scale.T).to(q.dtype)"}
    assert verdict_on("quantized_attention/fused", edits).state == "passed"
