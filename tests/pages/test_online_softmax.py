"""Plausible wrong answers to the lab "Online softmax" each get the right hint."""

import pytest

GUARD = 'tl.where(new_top == -float("inf"), 0.0, new_top)'
WRONG = [
    ("by_hand", {"10 * math.exp(5 - both_top)": "10"}, "different tops"),
    ("by_hand", {"5 - both_top": "both_top - 5"}, "Check its sign"),
    ("two_walks", {"total * shrink": "total"}, "never shrinks"),
    ("two_walks", {"tl.exp(top - base)": "tl.exp(new_top - base)"}, "never shrinks"),
    ("two_walks", {"tl.maximum(top, tl.max(x))": "tl.max(x)"}, "overflows"),
    ("two_walks", {GUARD: "new_top"}, "from itself gives NaN"),
    ("two_walks", {"top = new_top": "top = base"}, "stand-in"),
    ("two_walks", {'-float("inf"), 0.0\n': "0.0, 0.0\n"}, "stand-in"),
    ("two_walks", {"tl.max(x)": "tl.max(load_piece(x_ptr, start, width, BLOCK))"}, "same walk"),
    ("merge", {"total_a * shrink_a + total_b * shrink_b": "total_a + total_b"}, "different tops"),
    ("merge", {" * shrink_a[:, None]": "", " * shrink_b[:, None]": ""}, "same shrinks"),
    ("merge", {"total_b * shrink_b": "total_b"}, "either side"),
    ("merge", {"return top, total, acc": "return top, total, acc / total[:, None]"}, "divide yet"),
    ("merge", {"np.where(top == -np.inf, 0, top)": "top"}, "difference is NaN"),
    ("merge", {"return top,": "return base,"}, "stays −∞"),
    ("merge", {"np.exp(top_a - base)": "np.exp(top_a) / np.exp(base)"}, "difference of tops"),
    ("finish", {"totals * tl.exp(tops - top)": "totals"}, "as they stand"),
    ("finish", {"tl.max(tops)": "tl.max(x)"}, "from itself gives NaN"),
]
ALSO_RIGHT = [
    ("two_walks", {'-float("inf"), 0.0\n': "-1e30, 0.0\n", GUARD: "new_top"}),
    ("merge", {"np.where(top == -np.inf, 0, top)": "np.maximum(top, -1e300)"}),
]


@pytest.mark.parametrize(("exercise", "edits", "hint"), WRONG)
def test_a_wrong_answer_gets_its_hint(hint_for, exercise, edits, hint):
    assert hint in hint_for(f"online_softmax/{exercise}", edits)


@pytest.mark.parametrize(("exercise", "edits"), ALSO_RIGHT)
def test_another_right_answer_passes(verdict_on, exercise, edits):
    verdict = verdict_on(f"online_softmax/{exercise}", edits)
    assert verdict.state == "passed", verdict.text
