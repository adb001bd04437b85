"""Plausible wrong answers to the lab "Tensor Cores" each get the right hint."""

import pytest

WRONG = [
    ("assemble", {"return matrix": "return fragments.reshape(16, 8)"}, "not lie in one row"),
    (
        "assemble",
        {"(register // 2)": "(register & 1)", "register % 2": "register // 2"},
        "neighbours",
    ),
    (
        "accumulate",
        {
            "tl.float32": "tl.float16",
            "acc = tl.dot(a, b, acc)": "acc += tl.dot(a, b).to(tl.float16)",
        },
        "digits were lost",
    ),
    (
        "accumulate",
        {"acc = tl.dot(a, b, acc)": "acc += tl.dot(a, b).to(a.dtype)"},
        "The accumulator is right",
    ),
    ("precise", {"multiply(a_low, b_high) + ": ""}, "Both inputs have a low part"),
    ("precise", {"return ": "return multiply(a_low, b_low) + "}, "too small to matter"),
    ("precise", {"multiply(a_low, b_high)": "multiply(a, b_high)"}, "just once"),
    ("precise", {"multiply(a_high, b_high)": "a_high @ b_high"}, "only by calling"),
]


@pytest.mark.parametrize(("exercise", "edits", "hint"), WRONG)
def test_a_wrong_answer_gets_its_hint(hint_for, exercise, edits, hint):
    assert hint in hint_for(f"tensor_cores/{exercise}", edits)


def test_another_right_answer_passes(verdict_on):
    edits = {"multiply(a_high, b_high)": "multiply(a, b)"}
    assert verdict_on("tensor_cores/precise", edits).state == "passed"
