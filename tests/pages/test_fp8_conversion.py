"""Plausible wrong answers to the lab "FP8 conversion" each get the right hint."""

import pytest

NAN_CASE = "    code = tl.where((bits & 0x7FFF) > 0x7C00, ((bits >> 8) & 0x80) | 0x7E, code)\n"
WRONG = [
    ("read", {"-(1 + 5": "(1 + 5"}, "first bit"),
    ("read", {"6 / 8 * 2**-6": "(1 + 6 / 8) * 2**-7"}, "exponent of 0"),
    ("read", {"2**-6": "2**-7"}, "same power"),
    ("decode", {"(e - 7)": "(e - 8)"}, "the bias"),
    ("decode", {"codes.astype(np.int32)": "codes"}, "wraps round"),
    ("decode", {"2.0**-6": "2.0**-7"}, "special twice"),
    ("decode", {"(codes & 127) == 127": "e == 15"}, "ordinary numbers"),
    ("decode", {"np.nan": "np.inf"}, "not a number"),
    ("decode", {"(codes >> 3) & 15": "codes >> 3"}, "top bit is the sign"),
    ("decode", {"-size, size": "0 - size, size"}, "This is −0"),
    ("decode", {"astype(np.int32)": "view(float8_e4m3fn)"}, "not with an FP8 type"),
    ("decode", {"return np": "np"}, "should be a NumPy array"),
    ("encode", {"power + 7": "power + 6"}, "holds this value exactly"),
    ("encode", {"np.maximum(size, 2.0**-6)": "size"}, "This is a subnormal"),
    ("encode", {" + 128 * np.signbit(x)": ""}, "sign in the top bit"),
    ("encode", {"np.signbit(x)": "(x < 0)"}, "less than 0"),
    ("encode", {"np.maximum(size, 2.0**-6)": "np.where(size, size.clip(2.0**-6), 0)"}, "np.frexp"),
    ("encode", {"np.rint": "np.floor"}, "nearer side"),
    ("encode", {"+ steps - 8": "+ np.minimum(steps, 15) - 8"}, "nearer side"),
    ("encode", {"np.rint(": "np.floor(0.5 + "}, "even code"),
    ("encode", {"minimum(code, 127)": "minimum(code, 126)"}, "All beyond is NaN"),
    ("encode", {"np.minimum(code, 127)": "code"}, "All beyond is NaN"),
    ("encode", {"np.isnan(x), 127": "np.isnan(x), 0"}, "stay a NaN"),
    ("encode", {".astype(np.uint8)": ""}, "should be uint8"),
    ("e5m2", {"bits + 127 + odd": "bits"}, "without rounding"),
    ("e5m2", {"127 + odd": "128"}, "only if the code above the cut is odd"),
    ("e5m2", {"127 + odd": "127"}, "only if the code above the cut is odd"),
    ("e5m2", {NAN_CASE: ""}, "carry away"),
    ("e5m2", {"((bits >> 8) & 0x80) | 0x7E": "0x7E"}, "keep its sign bit"),
    ("e5m2", {"> 0x7C00": ">= 0x7C00"}, "Infinity is not a NaN"),
]


@pytest.mark.parametrize(("exercise", "edits", "hint"), WRONG)
def test_a_wrong_answer_gets_its_hint(hint_for, exercise, edits, hint):
    assert hint in hint_for(f"fp8_conversion/{exercise}", edits)


@pytest.mark.parametrize(
    ("exercise", "edits"),
    [
        ("encode", {"128 * np.signbit(x)": "128 * (np.signbit(x) & ~np.isnan(x))"}),
        ("e5m2", {"(bits & 0x7FFF) > 0x7C00": "x != x"}),
    ],
)
def test_another_right_answer_passes(verdict_on, exercise, edits):
    assert verdict_on(f"fp8_conversion/{exercise}", edits).state == "passed"
