"""Plausible wrong answers to the lab "A naive matmul" each get the right hint."""

import pytest

IN_FLOAT16 = {"a.to(tl.float32) * b.to(tl.float32)": "a * b"}
WRONG = [
    ("flat", {"b[k * N + n]": "b[n * K + k]"}, "lie N apart"),
    ("flat", {"total +=": "total ="}, "last product"),
    ("flat", {"a[m * K + k]": "a[m * M + k]"}, "has K elements"),
    ("flat", {"] = total": "] += total"}, "out"),
    ("flat", {"= total": "= (a.reshape(M, K) @ b.reshape(K, N))[m, n]"}, "Use loops"),
    ("naive", {"acc += a * b": "acc = a * b"}, "last block"),
    ("naive", {"range(0, K, BLOCK)": "range(0, 1)"}, "first block"),
    ("naive", {"k * stride_bk + n * stride_bn": "k * stride_bn + n * stride_bk"}, "look swapped"),
    ("naive", {"k * stride_ak, mask=k < K, other=0.0": "k * stride_ak"}, "has no mask"),
    ("naive", {"k * stride_ak": "k"}, "transposed views"),
    ("traffic", {"(4 * loads)": "loads"}, "How many bytes"),
    ("traffic", {"(2 * side)": "side"}, "two loads"),
    ("traffic", {"(2 * side)": "2"}, "many times"),
    ("strip", {"k * stride_bk": "k * N"}, "transposed views"),
    ("strip", IN_FLOAT16, "each product is still rounded"),
    ("strip", IN_FLOAT16 | {"(BLOCK,), tl.float32": "(BLOCK,), tl.float16"}, "float32"),
]


@pytest.mark.parametrize(("exercise", "edits", "hint"), WRONG)
def test_a_wrong_answer_gets_its_hint(hint_for, exercise, edits, hint):
    assert hint in hint_for(f"naive_matmul/{exercise}", edits)


def test_summing_inside_the_loop_passes(verdict_on):
    edits = {"(BLOCK,)": "(1,)", "acc += a * b": "acc += tl.sum(a * b)"}
    assert verdict_on("naive_matmul/naive", edits).state == "passed"
