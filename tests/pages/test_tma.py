"""Plausible wrong answers to the lab "TMA" each get the right hint."""

import pytest

STEP = "tl.dot(X.load([m, k]), W.load([n, k]).T, acc)"
WRONG = [
    ("stride", {"/ 8) * 8": "/ 16) * 16"}, "not 16 elements"),
    ("stride", {"128 - 50257": "128 - stride"}, "set by the shape"),
    ("best", {"[top, left]": "[tl.program_id(0), left]"}, "counts elements"),
    ("best", {"[top, left]": "[top, left // BN]"}, "16-byte aligned"),
    ("best", {'tile, -float("inf"))': "tile, 0.0)"}, "beyond the edge"),
    ("best", {"< width": "<= width"}, "beyond the edge"),
    ("best", {", mask=row < rows": ""}, "has no mask"),
    ("linear", {".T, acc)": ".T)"}, "Add the steps up"),
    ("linear", {"range(0, K, BK)": "range(0, K - BK + 1, BK)"}, "partial tile"),
    ("linear", {"W.load([n, k]).T": "W.load([k, n])"}, "corner at [n, k]"),
    ("linear", {"W.load([n, k]).T": "W.load([n, k])"}, "transposed after loading"),
    ("linear", {STEP: f"{STEP}.to(tl.float16).to(tl.float32)"}, "float32"),
]


@pytest.mark.parametrize(("exercise", "edits", "hint"), WRONG)
def test_a_wrong_answer_gets_its_hint(hint_for, exercise, edits, hint):
    assert hint in hint_for(f"tma/{exercise}", edits)


def test_the_product_may_be_added_outside_the_dot(verdict_on):
    edits = {STEP: "acc + tl.dot(X.load([m, k]), tl.trans(W.load([n, k])))"}
    assert verdict_on("tma/linear", edits).state == "passed"
