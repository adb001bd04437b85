"""Plausible wrong answers to the lab "Profiling" each get the right hint."""

import pytest

WRONG = [
    ("worth", {"10 / (matmuls / 2 + others + idle)": "4 / 2.5"}, "includes the idle time"),
    ("busy", {"max(0, end - max(start, reached))": "end - start"}, "only once"),
    ("busy", {"reached = max(reached, end)": "reached = end"}, "short kernel"),
    ("busy", {"sorted(intervals)": "intervals"}, "need not be sorted"),
    ("clip", {".clamp(min=limit)": ""}, "stay as they are"),
    ("clip", {"dim=1, keepdim=True": ""}, "its own length"),
    ("clip", {"x * (": "x.mul_("}, "changed its input"),
    (
        "clip",
        {"    return": "    if lengths.max() <= limit:\n        return x\n    return"},
        "`if` on",
    ),
    ("clip", {"    return": "    lengths[lengths < limit] = limit\n    return"}, "by a mask"),
    (
        "clip",
        {"x.norm(dim=1, keepdim=True)": "torch.stack([r.norm() for r in x])[:, None]"},
        "launch",
    ),
]


@pytest.mark.parametrize(("exercise", "edits", "hint"), WRONG)
def test_a_wrong_answer_gets_its_hint(hint_for, exercise, edits, hint):
    assert hint in hint_for(f"profiling/{exercise}", edits)


def test_another_right_answer_passes(verdict_on):
    edits = {
        "x * (limit / lengths.clamp(min=limit))": "x.where(lengths < limit, x * limit / lengths)"
    }
    assert verdict_on("profiling/clip", edits).state == "passed"
