"""A benchmark checks first, reports what it could not time, and cannot time a bare launch."""

import math
from itertools import chain, cycle, islice, repeat

import numpy as np
import pytest
import torch

import gpubook
from gpubook import machine
from gpubook.measure import _timing, peak_memory, time_calls

X = np.linspace(1, 2, 64)


def out_of_memory():
    raise torch.OutOfMemoryError


def test_a_wrong_rung_is_named_and_nothing_is_timed():
    runs = []
    calls = {"NumPy": lambda: runs.append(1) or X, "Triton": lambda: X * 2}
    with pytest.raises(AssertionError, match="Triton is wrong"):
        gpubook.benchmark(calls, X)
    assert runs == [1]


def test_a_rung_out_of_memory_is_reported_and_the_others_are_timed():
    result = gpubook.benchmark({"NumPy": X.copy, "CuPy": out_of_memory}, X, bytes=1e6)
    assert "out of memory" in repr(result)
    assert "out of memory" in result._repr_html_()
    assert result.rate("NumPy") == pytest.approx(1e-3 / result.seconds("NumPy"))
    assert math.isnan(result.speedup("CuPy", over="NumPy"))


def test_a_call_may_return_several_results():
    result = gpubook.benchmark({"NumPy": lambda: (X, X[:5])}, (X[:2], X[:2]), part=np.s_[:2])
    assert result.seconds("NumPy") > 0
    with pytest.raises(AssertionError, match=r"NumPy is wrong.*Result \[1\]"):
        gpubook.benchmark({"NumPy": lambda: (X, -X[:5])}, (X, X[:5]))


@pytest.mark.parametrize(("disturbed", "shown"), [(3, "1 s"), (99, "±25%")])
def test_an_unsteady_call_is_timed_again_and_then_marked(monkeypatch, disturbed, shown):
    clock = chain(islice(cycle([1.0, 2.0, 3.0]), disturbed), repeat(1.0))
    monkeypatch.setattr(_timing, "_wall_clock", lambda call: clock.__next__)
    curve = gpubook.sweep(lambda n: gpubook.Case({"NumPy": X.copy}, X), [1])
    assert curve._table().rows[0][1].replace(".00", "").endswith(shown)


def test_other_errors_are_not_taken_for_lack_of_memory():
    with pytest.raises(ZeroDivisionError):
        gpubook.benchmark({"NumPy": lambda: 1 / 0}, X)


def test_a_result_in_place_of_a_function_is_refused():
    with pytest.raises(TypeError, match="lambda"):
        gpubook.benchmark({"NumPy": X}, X)


def test_the_interpreter_is_checked_but_not_timed(monkeypatch):
    monkeypatch.setattr(machine, "interpreting", lambda: True)
    result = gpubook.benchmark({"Triton": lambda: torch.tensor(X)}, X, flops=1)
    assert "checked, not timed" in result._repr_html_()
    assert math.isnan(result.seconds("Triton"))


def test_calls_take_turns():
    order = []
    time_calls({name: lambda name=name: order.append(name) or X for name in "ab"}, seconds=1e-12)
    assert "".join(order[:8]) == "ab" + "ab" + "ba" + "ab"


def test_a_sweep_goes_past_a_size_that_does_not_fit():
    def case(n):
        if n == 64:
            raise MemoryError
        calls = {"NumPy": lambda: np.ones(n)} | ({"other": lambda: np.ones(n)} if n == 8 else {})
        return gpubook.Case(calls, np.ones(4), part=np.s_[-4:], flops=n)

    result = gpubook.sweep(case, [8, 64, 512], xlabel="n")
    assert [math.isnan(result[n].seconds("NumPy")) for n in (8, 64, 512)] == [False, True, False]
    assert result.speedup("other", over="NumPy") == pytest.approx(
        result[8].speedup("other", over="NumPy")
    )
    assert "out of memory" in repr(result)
    assert 'class="gpubook-plot"' in result._repr_html_()


@pytest.mark.parametrize(
    ("value", "bounds", "verdict"),
    [
        (2.0, {"at_least": 1}, "Holds"),
        (0.98, {"at_least": 1}, "Too close"),
        (0.9, {"at_least": 1}, "Does not hold"),
        (3.0, {"at_least": 1, "at_most": 2}, "Does not hold"),
        (math.nan, {"at_most": 1}, "Not measured"),
    ],
)
def test_a_claim_says_whether_it_holds_and_never_raises(capsys, value, bounds, verdict):
    gpubook.claim("It is fast", value, **bounds)
    assert capsys.readouterr().out.startswith(verdict)


def test_a_claim_that_could_not_fail_is_refused():
    with pytest.raises(ValueError, match="bound"):
        gpubook.claim("It is fast", 2.0)


def test_table_text_stays_text():
    assert "&lt;b&gt;" in gpubook.table([{"name": "<b>", "n": 1234.5}])._repr_html_()


@pytest.mark.parametrize(
    "library",
    [
        "numpy",
        pytest.param("cupy", marks=pytest.mark.needs("cupy")),
        pytest.param("torch", marks=pytest.mark.needs("gpu")),
    ],
)
def test_peak_memory_counts_temporaries(library):
    xp = __import__(library)
    x = xp.ones(2**20, **({"device": "cuda"} if library == "torch" else {}))

    def two_arrays():
        temporary = x + 1
        return temporary + x

    assert peak_memory(two_arrays) == pytest.approx(2 * x.nbytes, rel=0.05)


@pytest.mark.needs("gpu")
def test_work_left_on_another_stream_is_refused():
    side, x = torch.cuda.Stream(), torch.ones(4, device="cuda")

    def elsewhere():
        with torch.cuda.stream(side):
            torch.cuda._sleep(100_000_000)
        return x

    with pytest.raises(RuntimeError, match="another CUDA stream"):
        time_calls({"stray": elsewhere})


@pytest.mark.needs("gpu", "cupy")
def test_cupy_is_timed_on_the_stream_that_holds_the_events():
    import cupy as cp

    side, streams = torch.cuda.Stream(), set()
    with torch.cuda.stream(side):
        time_calls({"CuPy": lambda: streams.add(cp.cuda.get_current_stream().ptr) or cp.ones(4)})
    assert streams == {side.cuda_stream}
