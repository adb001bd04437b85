"""Plausible wrong answers to the lab "Write FlashAttention" each get the right hint."""

import pytest

START = 'tl.full([BM], -float("inf"), tl.float32)'
LOAD_Q = "Q.load([head, first, 0]).reshape(BM, D)"

WRONG = [
    ("count", {"4096 // 128": "4096 // 64"}, "How many programs"),
    ("count", {"128 + 128 + ": ""}, "What else is carried"),
    ("one_tile", {"< n": "< BN"}, "Keys beyond the end"),
    ("one_tile", {'-float("inf")': "0.0"}, "Keys beyond the end"),
    ("one_tile", {" * scale": ""}, "multiplied by `scale`"),
    ("one_tile", {" - tl.max(scores, axis=1)[:, None]": ""}, "overflow"),
    ("one_tile", {" / tl.sum(terms, axis=1)[:, None]": ""}, "still to be divided"),
    ("one_tile", {"K.load([head,": "K.load([0,"}, "shape (3, 32, 16)"),
    ("flash", {"start + tl.arange": "tl.arange"}, "Keys beyond the end"),
    ("flash", {"acc * shrink[:, None]": "acc"}, "but `acc` is not"),
    ("flash", {"total * shrink": "total"}, "but `total` is not"),
    ("flash", {"acc * shrink[:, None]": "acc", "total * shrink": "total"}, "different top"),
    ("flash", {"        top = new_top\n": ""}, "Only the last tile"),
    ("flash", {"acc / total[:, None]": "acc"}, "still to be divided"),
    ("flash", {"tl.exp(": "tl.exp2("}, "base 2"),
    ("flash", {"shrink[:, None]": "shrink[None, :]"}, "`Out` is wrong"),
    ("flash", {"program_id(1) * BM": "program_id(1)"}, "Several programs store"),
    ("flash", {"tl.dot(q, k.T)": f"tl.dot({LOAD_Q}, k.T)"}, "needs its queries once"),
    ("base_two", {"tl.exp2(top": "tl.exp(top"}, "different bases"),
    ("base_two", {START: "tl.zeros([BM], tl.float32)"}, "What does `top` start at"),
]


@pytest.mark.parametrize(("exercise", "edits", "hint"), WRONG)
def test_a_wrong_answer_gets_its_hint(hint_for, exercise, edits, hint):
    assert hint in hint_for(f"flash_attention/{exercise}", edits)


@pytest.mark.parametrize(
    "edits",
    [
        {'-float("inf")': "-1e30"},
        {"v, acc * shrink[:, None])": "v) + acc * shrink[:, None]"},
        {"tl.dot(q, k.T) * scale": "tl.dot((q * scale).to(tl.float16), k.T)"},
    ],
)
def test_another_right_answer_passes(verdict_on, edits):
    verdict = verdict_on("flash_attention/flash", edits)
    assert verdict.state == "passed", verdict.text
