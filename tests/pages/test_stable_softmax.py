"""Plausible wrong answers to the lab "A stable softmax" each get the right hint."""

import pytest

TOP_GUARD, TOTAL_GUARD = (
    'tl.where(top == -float("inf"), 0.0, top)',
    "tl.where(total == 0, 1.0, total)",
)
HIDE = 'tl.where(visible, x, -float("inf"))'
ADD = 'x + tl.where(visible, 0.0, -float("inf"))'

WRONG = [
    ("rows", {'other=-float("inf")': "other=0.0"}, "past the end of a row"),
    ("rows", {"x - top": "x"}, "overflows"),
    ("rows", {"tl.max(x, axis=1)[:, None]": "tl.max(x)"}, "top of its very own"),
    ("rows", {"tl.sum(terms, axis=1)[:, None]": "tl.sum(terms)"}, "its own total"),
    ("rows", {"terms / total": "terms"}, "still to be divided"),
    ("billion", {"np.float32": "np.float64"}, "exact numbers"),
    ("billion", {"(weight_at_2, weight_at_0)": "(0, 0)"}, "add up to one"),
    ("masked", {"< length[": "<= length["}, "sees columns 0, 1 and 2"),
    ("masked", {TOP_GUARD: "top"}, "two places"),
    ("masked", {TOTAL_GUARD: "total"}, "two places"),
    ("masked", {TOP_GUARD: "tl.maximum(top, 0.0)"}, "its own top"),
    ("masked", {HIDE: "tl.where(visible, x, -1e9)"}, "equal weights"),
    ("masked", {HIDE: ADD}, "has no `other`"),
    ("masked", {HIDE: ADD, "mask=inside).to": "mask=inside, other=0).to"}, "cannot remove a NaN"),
    ("masked", {"total), mask=inside": "total), mask=visible"}, "never written"),
    ("log", {'other=-float("inf")': "other=0.0"}, "past the end of a row"),
    ("log", {"x - top - tl.log(total)": "tl.log(terms / total)"}, "log(0)"),
]
ALSO_RIGHT = [
    ("masked", {TOP_GUARD: "tl.maximum(top, -1e30)", TOTAL_GUARD: "tl.maximum(total, 1.0)"}),
    (
        "masked",
        {TOP_GUARD: "top", f"terms / {TOTAL_GUARD}": "tl.where(visible, terms / total, 0.0)"},
    ),
    ("log", {"x - top - tl.log(total)": "x - (top + tl.log(total))"}),
]


@pytest.mark.parametrize(("exercise", "edits", "hint"), WRONG)
def test_a_wrong_answer_gets_its_hint(hint_for, exercise, edits, hint):
    assert hint in hint_for(f"stable_softmax/{exercise}", edits)


@pytest.mark.parametrize(("exercise", "edits"), ALSO_RIGHT)
def test_another_right_answer_passes(verdict_on, exercise, edits):
    verdict = verdict_on(f"stable_softmax/{exercise}", edits)
    assert verdict.state == "passed", verdict.text
