"""Plausible wrong answers to the lab "The roofline" each get the right hint."""

import pytest

WRONG = [
    ("clocks", {"2 * weights / 2000e9": "weights / 2000e9"}, "How many bytes"),
    ("clocks", {"clocks[bound]": "sum(clocks.values())"}, "Do not add"),
    ("clocks", {"max(": "min("}, "take to arrive"),
    ("cost", {"2 * M * N * K": "M * N * K"}, "counts the multiplications"),
    ("cost", {" + M * N": ""}, "anything written"),
    (
        "batched",
        {"x * w": "x * tl.load(w_ptr + n * K + k, mask=k < K, other=0.0)"},
        "before the loop",
    ),
    ("batched", {"x_ptr + t * K": "x_ptr"}, "row t of x"),
    ("batched", {"t * N + n": "n * T + t"}, "a row for each token"),
    ("batched", {"n * K + k, mask=k < K, other=0.0": "n * K + k"}, "no mask"),
    ("batched", {"n * K + k, mask=k < K, other=0.0": "n * K + k, mask=k < K"}, "has no `other`"),
]


@pytest.mark.parametrize(("exercise", "edits", "hint"), WRONG)
def test_a_wrong_answer_gets_its_hint(hint_for, exercise, edits, hint):
    assert hint in hint_for(f"roofline/{exercise}", edits)


def test_another_right_answer_passes(verdict_on):
    edits = {"tl.sum(x * w)": "tl.sum(w * x, axis=0)"}
    assert verdict_on("roofline/batched", edits).state == "passed"
