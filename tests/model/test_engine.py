"""Requests come and go without disturbing each other, and bad ones are refused."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gpubook.model import Engine, forward, operations, step_bytes, step_seconds

PROMPT = [5, 6, 7]


@pytest.fixture
def engine(tiny):
    return Engine(tiny, backend="reference", max_batch=3, max_length=64, pages=4)


def alone(model, backend, prompt, max_tokens, **options):
    engine = Engine(model, backend=backend, max_length=64, graph=False)
    return list(engine.stream(prompt, max_tokens, **options))


def check_a_changing_batch(model, backend, plans):
    engine, sent = Engine(model, backend=backend, max_batch=3, max_length=64, pages=6), []
    for seed, (length, max_tokens, temperature, stops, pause) in enumerate(plans):
        prompt = list(range(seed, seed + length))
        options = {"temperature": temperature, "seed": seed, "stop": range(40 * stops)}
        request = engine.submit(prompt, max_tokens, **options)
        sent.append((request, alone(model, backend, prompt, max_tokens, **options)))
        for _ in range(pause):
            engine.step()
            lent = [page for other in engine.running for page in other.pages]
            assert len(set(lent)) == len(lent) == engine.pages - engine.free_pages
    engine.run()
    assert [request.tokens for request, _ in sent] == [tokens for _, tokens in sent]
    assert all(request.done for request, _ in sent) and engine.free_pages == engine.pages


_PLAN = st.tuples(
    st.integers(1, 40),
    st.integers(1, 12),
    st.sampled_from([0, 1]),
    st.booleans(),
    st.integers(0, 5),
)


@settings(max_examples=25)
@given(st.lists(_PLAN, min_size=2, max_size=6))
def test_a_request_gets_the_same_tokens_alone_as_in_a_changing_batch(tiny, plans):
    check_a_changing_batch(tiny, "reference", plans)


def test_a_request_moves_between_the_fused_kernels_and_a_batch(tiny):
    check_a_changing_batch(tiny, "triton", [(15, 7, 1, False, 2), (1, 2, 0, False, 0)])


def test_a_full_pool_makes_requests_wait_their_turn(engine):
    first, second, third = (engine.submit(PROMPT, n) for n in (40, 20, 2))  # 3, 2 and 1 pages
    while not first.done:
        assert engine.step() == [first]
        assert list(engine.waiting) == [second, third]
    engine.run()
    assert [len(r.tokens) for r in (first, second, third)] == [40, 20, 2]


def test_the_next_step_is_queued_before_a_token_is_read(engine):
    engine.submit(PROMPT, 9)
    engine.step()
    for _ in range(7):
        engine.step()
        assert len(engine._queued) == 1


def test_a_stop_token_is_the_last_one(engine):
    tokens = list(engine.stream(PROMPT, 9, temperature=1, seed=0))
    stopped = list(engine.stream(PROMPT, 9, temperature=1, seed=0, stop=[tokens[4]]))
    assert stopped == tokens[: tokens.index(tokens[4]) + 1]


def test_an_abandoned_stream_returns_its_pages(engine):
    expected = list(engine.stream(PROMPT, 9))
    stream = engine.stream([9] * 30, 30)
    next(stream), next(stream), stream.close()
    assert engine.free_pages == engine.pages
    assert list(engine.stream(PROMPT, 9)) == expected


def test_embeddings_serve_as_a_prompt(engine, tiny):
    assert list(engine.stream(tiny.embedding[PROMPT], 6)) == list(engine.stream(PROMPT, 6))


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ([], {}, "prompt is empty"),
        ("Hello", {}, "not text"),
        ([1] * 257, {}, "context is 256"),
        ([1] * 60, {"max_tokens": 5}, "raise its max_length"),
        ([203], {}, "from 0 to 202"),
        ([-1], {}, "from 0 to 202"),
        ([[1, 2]], {}, "shape"),
        (torch.ones(2, 95), {}, r"\(length, 96\)"),
        (torch.full((2, 96), torch.nan), {}, "NaN"),
        ([1], {"max_tokens": 0}, "max_tokens"),
        ([1], {"temperature": -1}, "temperature"),
        ([1], {"temperature": float("nan")}, "temperature"),
        ([1], {"seed": -1}, "seed"),
    ],
)
def test_a_bad_request_is_refused(engine, prompt, options, message):
    with pytest.raises(ValueError, match=message):
        engine.submit(prompt, **{"max_tokens": 2} | options)
    assert not engine.waiting


def test_a_request_larger_than_the_pool_is_refused_and_does_not_wait_for_ever(tiny):
    with pytest.raises(ValueError, match="raise its pages"):
        Engine(tiny, pages=1).submit(PROMPT, 14)


@pytest.mark.parametrize("options", [{"max_batch": 0}, {"max_length": 257}, {"pages": 0}])
def test_bad_settings_are_refused(tiny, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Engine(tiny, **options)


def test_a_back_end_that_cannot_run_is_refused(tiny):
    with pytest.raises(ValueError, match="Choose from reference, triton, cudnn"):
        operations(tiny, "cuda")
    with pytest.raises(ValueError, match="cudnn backend needs"):
        forward(tiny, PROMPT, backend="cudnn")


def test_a_step_reads_each_weight_once_and_each_sequences_cache(tiny):
    layer = 2 * 96 + (240 + 144) * 96 + 3 * 160 * 96
    assert step_bytes(tiny, 10, 3) == 4 * (2 * layer + 96 + 203 * 96 + 3 * 10 * 2 * 2 * 48)


def test_timing_covers_whole_steps_of_the_whole_batch(engine, monkeypatch):
    served, step = [], engine.step
    monkeypatch.setattr(engine, "step", lambda: served.extend(step()))
    monkeypatch.setattr("gpubook.model._speed.time", type("", (), {"perf_counter": served.__len__}))
    assert step_seconds(engine, context=4, batch=3, steps=4) == 3  # this clock counts tokens
    assert engine.free_pages == engine.pages
    with pytest.raises(ValueError, match="too few for a batch of 4"):
        step_seconds(engine, context=4, batch=4, steps=4)
