"""Plausible wrong answers to the lab "Coalescing" each get the right hint."""

import pytest

SPLIT = "i % dim, i // dim % tokens, i // dim // tokens"
WRONG = [
    ("count", {", itemsize=2": ""}, "32 float16 numbers"),
    ("count", {"lane + 3": "lane"}, "x[3] does not"),
    ("count", {"sectors(3 * lane)": "32"}, "share a sector"),
    ("lookup", {"i // width, i % width": "i % tokens, i // tokens"}, "run along the rows"),
    ("lookup", {"i // width, i % width": "i // tokens, i % tokens"}, "out of bounds"),
    ("lookup", {"row * width": "token * width"}, "given by its id"),
    ("lookup", {"value, mask=inside": "value"}, "has no mask"),
    ("split", {"(token * heads + head) * dim + column": "i"}, "plain copy"),
    (
        "split",
        {
            SPLIT: "i % dim, i // dim // heads, i // dim % heads",
            "token * heads + head": "head * tokens + token",
        },
        "opposite move",
    ),
    (
        "split",
        {
            SPLIT: "i // tokens // heads, i % tokens, i // tokens % heads",
            "out_ptr + i": "out_ptr + (head * tokens + token) * dim + column",
        },
        "the budget is 30",
    ),
]


@pytest.mark.parametrize(("exercise", "edits", "hint"), WRONG)
def test_a_wrong_answer_gets_its_hint(hint_for, exercise, edits, hint):
    assert hint in hint_for(f"coalescing/{exercise}", edits)


def test_a_kernel_over_its_budget_is_drawn(verdict_on):
    verdict = verdict_on("coalescing/lookup", {"i // width, i % width": "i % tokens, i // tokens"})
    assert verdict.state == "wrong"
    assert "table_ptr (12 × 16), read" in verdict.picture


def test_the_lanes_may_follow_the_input_instead(verdict_on):
    edits = {
        SPLIT: "i % dim, i // dim // heads, i // dim % heads",
        "out_ptr + i": "out_ptr + (head * tokens + token) * dim + column",
    }
    assert verdict_on("coalescing/split", edits).state == "passed"
