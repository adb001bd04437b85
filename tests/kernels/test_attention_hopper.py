"""Hopper's own attention kernel is right however tiles fall to programs, and has no race."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gpubook import check, kernels, machine
from gpubook.kernels import reference
from gpubook.kernels._attention import forward
from gpubook.kernels._attention.hopper import Ideas, launch
from gpubook.kernels._attention.plan import per_query
from gpubook.kernels._attention.softmax import Lse
from gpubook.kernels.card import card_of, pretend

pytestmark = pytest.mark.skipif(
    machine.interpreting() or bool(machine.missing("hopper")),
    reason="needs an H100 or H200; Gluon has no interpreter",
)
LENGTHS = st.integers(1, 700) | st.sampled_from([63, 64, 65, 127, 128, 129, 255, 256, 257, 384])
VERSIONS = [
    Ideas(),
    Ideas(persistent=False, q_in_registers=False),
    Ideas(ping_pong=True),
    Ideas(overlap=True),
    Ideas(ping_pong=True, overlap=True),
]


def inputs(batch, heads, lengths, dim=128, dtype=torch.bfloat16):
    torch.manual_seed(0)
    shapes = [(batch, heads[side], lengths[side], dim) for side in (0, 1, 1)]
    return [torch.randn(shape, dtype=dtype, device="cuda") for shape in shapes]


def run(launch, q, k, v, causal, *ideas):
    out, lse = torch.full_like(q, torch.nan), Lse(*(per_query(q).fill_(torch.nan) for _ in "ab"))
    reach = k.shape[2] - q.shape[2] * causal
    launch(q, k, v, out, lse, q.shape[3] ** -0.5, reach, *ideas)
    return out, torch.stack(lse)[..., : q.shape[2]]


@pytest.mark.parametrize("ideas", VERSIONS, ids=str)
@settings(max_examples=150)
@given(
    batch=st.integers(1, 3),
    heads=st.sampled_from([(1, 1), (2, 2), (3, 1), (8, 2)]),
    lengths=st.tuples(LENGTHS, LENGTHS),
    dim=st.sampled_from([72, 96, 128]),
    causal=st.booleans(),
    sms=st.sampled_from([1, 2, 5, 132]),
)
def test_any_lengths_on_any_number_of_sms(ideas, causal, sms, **sizes):
    q, k, v = inputs(**sizes)
    with pretend(replace(card_of(q), sms=sms)):
        out, lse = run(launch, q, k, v, causal, ideas)
    check(out, reference.attention(q, k, v, causal=causal))
    torch.testing.assert_close(lse, run(forward.launch, q, k, v, causal)[1])


@pytest.mark.parametrize("causal", [False, True])
def test_gradients_follow_from_a_pass_of_many_rounds(causal):
    tensors = inputs(2, (32, 8), (1100, 1100), dtype=torch.float16)
    ours = [x.clone().requires_grad_() for x in tensors]
    exact = [x.double().requires_grad_() for x in tensors]
    d_out = torch.randn_like(tensors[0])
    kernels.attention(*ours, causal=causal).backward(d_out)
    reference.attention(*exact, causal=causal).backward(d_out.double())
    for got, want in zip(ours, exact, strict=True):
        check(got.grad, want.grad, scale=float(want.grad.std()))


@pytest.mark.parametrize("ideas", VERSIONS, ids=str)
def test_a_thousand_runs_give_the_same_bits(ideas):
    """A stage that is released too early spoils a few rows, and only now and then."""
    q, k, v = inputs(3, (32, 2), (1100, 1100))
    first = run(launch, q, k, v, True, ideas)[0]
    assert not sum((run(launch, q, k, v, True, ideas)[0] != first).any() for _ in range(1000))
