"""Plausible wrong answers to the lab "First steps with CuPy" each get the right hint."""

import pytest

BOTH = "(length(xp, table) * length(xp, query))"
WRONG = [
    ("cosines", {f" / {BOTH}": ""}, "still to be divided"),
    ("cosines", {" * length(xp, query)": ""}, "query has a length"),
    ("cosines", {"length(xp, table) * ": ""}, "Each row has a length"),
    ("cosines", {"length(xp, table)": "xp.linalg.norm(table)"}, "whole table"),
    ("cosines", {BOTH: BOTH[1:-1]}, "brackets"),
    ("cosines", {"length(xp, query)": "np.linalg.norm(query)"}, "Use `xp`"),
    ("cosines", {"table @ query": "xp.array([r @ query for r in table])"}, "no loop"),
    ("break_even", {" + 1": ""}, "after six"),
    ("break_even", {"// saving + 1": "/ saving"}, "whole numbers"),
    ("best_matches", {"> threshold": ">= threshold"}, "only equals"),
    ("best_matches", {"> threshold": "> -100"}, "too low"),
    ("best_matches", {"axis=1": "axis=0"}, "its shape"),
    ("best_matches", {", -1)": ", -1).get()"}, "Python waits"),
    ("gelu", {"0.5f * x": "1 / 2 * x"}, "Every value is zero"),
    ("gelu", {"(x + 0.044715f * x * x * x)": "x + 0.044715f * x * x * x"}, "both terms"),
    ("gelu", {"0.5f * x": "0.5f"}, "switch alone"),
]


@pytest.mark.parametrize(("exercise", "edits", "hint"), WRONG)
def test_a_wrong_answer_gets_its_hint(hint_for, exercise, edits, hint):
    assert hint in hint_for(f"cupy_steps/{exercise}", edits)


def test_another_right_answer_passes(verdict_on):
    edits = {"length(xp, table)": "xp.linalg.norm(table, axis=1)"}
    assert verdict_on("cupy_steps/cosines", edits).state == "passed"
