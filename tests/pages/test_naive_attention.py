"""Plausible wrong answers to the lab "Naive attention" each get the right hint."""

import pytest

WRONG = [
    ("mix", {"v_ptr += head * n_keys * D": "pass"}, "values of head 0"),
    ("mix", {"weights_ptr += head * n_queries * n_keys": "pass"}, "weights of head 0"),
    ("mix", {"head * n_keys * D": "head * n_queries * D"}, "one head's matrix of values"),
    ("mix", {"out_ptr += head * n_queries * D": "pass"}, "Several programs store"),
    ("mix", {"D), acc)": "D))"}, "Only the last tile"),
    ("mix", {" & (key[None, :] < n_keys)": ""}, "out of bounds"),
    ("mix", {"D), acc)": "D), acc).to(tl.float16).to(tl.float32)"}, "digits were lost"),
    ("accounts", {"4 * square_gib": "2 * square_gib"}, "then read by the next"),
    ("accounts", {", 2 * square_gib": ", square_gib"}, "while the softmax"),
    ("accounts", {"16 * ": ""}, "one head"),
    ("slices", {"(2 * batch": "(batch"}, "both squares"),
    ("slices", {"batch * heads": "heads"}, "every text"),
    ("slices", {"q.itemsize": "4"}, "bytes in a number"),
    ("slices", {"(2 * batch": "(4 * batch"}, "as large as the limit"),
    ("slices", {"range(0, n_queries,": "range(0, n_queries - step + 1,"}, "exactly one slice"),
    ("slices", {"k, v) for": "k[:, :, :step], v[:, :, :step]) for"}, "all the keys"),
    ("slices", {"torch.cat(parts, dim=2)": "parts"}, "one tensor"),
]
ALSO_RIGHT = [
    ("mix", {"acc = tl.dot(": "acc += tl.dot(", "D), acc)": "D))"}),
    (
        "slices",
        {
            "q[:, :, i : i + step]": "part",
            "i in range(0, n_queries, step)": "part in q.split(step, 2)",
        },
    ),
]


@pytest.mark.parametrize(("exercise", "edits", "hint"), WRONG)
def test_a_wrong_answer_gets_its_hint(hint_for, exercise, edits, hint):
    assert hint in hint_for(f"naive_attention/{exercise}", edits)


@pytest.mark.parametrize(("exercise", "edits"), ALSO_RIGHT)
def test_another_right_answer_passes(verdict_on, exercise, edits):
    verdict = verdict_on(f"naive_attention/{exercise}", edits)
    assert verdict.state == "passed", verdict.text
