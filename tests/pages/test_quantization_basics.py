"""Plausible wrong answers to the lab "Quantization fundamentals" each get the right hint."""

import pytest

SIGNED, TRUNCATED = {"abs(groups)": "groups"}, {"np.rint(": "np.trunc("}

WRONG = [
    ("zero_point", {"/ top": "/ 2**bits"}, "How many steps"),
    ("zero_point", {"round(-low / scale)": "-low / scale"}, "a whole number"),
    ("zero_point", {"round(-low": "round(low"}, "lowest value should get code 0"),
    ("zero_point", {"min(x.min(), 0)": "x.min()"}, "must include 0"),
    ("zero_point", {"max(x.max(), 0)": "x.max()"}, "must include 0"),
    ("zero_point", {".clip(0, top)": ""}, "still fit"),
    ("groups", SIGNED, "below −top"),
    ("groups", TRUNCATED, "towards zero"),
    ("groups", SIGNED | TRUNCATED, "Both the scales"),
    ("groups", {"1e-30": "0"}, "scale of that group"),
    ("groups", {"1e-30": "1e-5"}, "least scale too big"),
    ("limit", {".clip(-top, top)": ""}, "count what clipping costs"),
    ("limit", {"limits[np.argmin(errors)]": "np.argmin(errors)"}, "position"),
    ("limit", {"limits[np.argmin(errors)]": "limits[np.argmin(errors)] / top"}, "is the scale"),
    ("limit", {"np.square(": "np.abs("}, "Square the errors"),
    ("limit", {"scale - x": "scale - x.clip(-limit, limit)"}, "count what clipping costs"),
]


@pytest.mark.parametrize(("exercise", "edits", "hint"), WRONG)
def test_a_wrong_answer_gets_its_hint(hint_for, exercise, edits, hint):
    assert hint in hint_for(f"quantization_basics/{exercise}", edits)


def test_another_guard_for_a_group_of_zeros_passes(verdict_on):
    edits = {"np.maximum(peaks, 1e-30)": "np.where(peaks > 0, peaks, 1)"}
    assert verdict_on("quantization_basics/groups", edits).state == "passed"
