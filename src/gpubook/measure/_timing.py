"""Time calls so that the figure is the time of the work itself.

A GPU call returns before its work is done, so the wall clock alone would time the launch. CUDA
events are stamped by the GPU as it reaches them, and time what lies between.
"""

import sys
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from gpubook import machine
from gpubook.measure._arrays import arrays_in, on_gpu

Call = Callable[[], Any]
_Timers = Mapping[str, Callable[[], float]]

_MOST_ROUNDS = 50
_WIDEST_SPREAD = 0.15  # beyond this, something disturbed the runs
_RETRIES = 2
_CYCLES_A_SECOND = 2e9  # no GPU's clock is much faster, so a wait is never much too short
_LONGEST_WAIT = 3e-3
_STRAY_WORK = 3e-4  # seconds of GPU work that may be left once a call's own stream is idle


@dataclass(frozen=True)
class Timing:
    """Seconds for one call: the median, and the range that holds the middle half of the runs."""

    median: float
    low: float
    high: float
    runs: int

    @property
    def spread(self) -> float:
        """Half of that range, as a share of the median."""
        return (self.high - self.low) / 2 / self.median

    @property
    def steady(self) -> bool:
        return self.spread <= _WIDEST_SPREAD


def time_calls(
    calls: Mapping[str, Call], *, seconds: float = 0.1, flush: bool = True, wall: bool = False
) -> dict[str, Timing]:
    """Time each call for about `seconds`. The calls take turns, since a GPU's speed drifts.

    GPU work starts with a cold L2 cache unless `flush` is false, and its launch cost is left out.
    With `wall`, and for any call that returns an array in CPU memory, the wall clock is used
    instead, and it stops only when the GPU has finished. A call whose runs disagree widely is timed
    again.
    """
    for name, call in calls.items():
        if not callable(call):
            raise TypeError(f"{name!r} must be a function of no arguments: write `lambda: ...`.")
    gpu = _cuda()
    with same_stream():
        on_host = {
            name for name, call in calls.items() if _is_host_array(call()) or wall or not gpu
        }
        # The two kinds go separately: a GPU left idle during a slow CPU call lowers its clock.
        host = {name: _wall_clock(calls[name]) for name in calls if name in on_host}
        timings = _time_steadily(host, seconds, least=3)
        device = {name: _events(name, calls[name], flush) for name in calls if name not in on_host}
        timings |= _time_steadily(device, seconds, least=5)
    return {name: timings[name] for name in calls}


def same_stream() -> AbstractContextManager[Any]:
    """Make CuPy queue its work on torch's current stream, where the events are recorded."""
    if not (_cuda() and "cupy" in sys.modules):
        return nullcontext()
    streams, current = sys.modules["cupy"].cuda, _cuda().current_stream()
    if streams.get_current_stream().ptr == current.cuda_stream:
        return nullcontext()
    return streams.Stream.from_external(current)


def _cuda() -> Any:
    """Return `torch.cuda` if there is a GPU, and otherwise None."""
    if not machine.gpus():
        return None
    import torch

    if not torch.cuda.is_available():
        raise RuntimeError("There is a GPU, but PyTorch cannot use it. Run `gpubook doctor`.")
    return torch.cuda


def _is_host_array(result: Any) -> bool:
    found = arrays_in(result)
    return bool(found) and not any(map(on_gpu, found))


def _time_steadily(timers: _Timers, seconds: float, least: int) -> dict[str, Timing]:
    """Keep each call's steadiest attempt, which need not be its fastest."""
    timings = _take_turns(timers, seconds, least)
    for _ in range(_RETRIES):
        unsteady = {name: timers[name] for name in timers if not timings[name].steady}
        for name, again in _take_turns(unsteady, seconds, least).items():
            timings[name] = min(timings[name], again, key=lambda timing: timing.spread)
    return timings


def _take_turns(timers: _Timers, seconds: float, least: int) -> dict[str, Timing]:
    samples: dict[str, list[float]] = {name: [] for name in timers}
    for turn in range(_MOST_ROUNDS):
        names = [name for name in timers if turn < least or sum(samples[name]) < seconds]
        for name in names[:: -1 if turn % 2 else 1]:  # nobody always follows the same neighbour
            samples[name].append(timers[name]())
    timings = {}
    for name, runs in samples.items():
        low, median, high = map(float, np.percentile(runs, [25, 50, 75]))
        timings[name] = Timing(median, low, high, len(runs))
    return timings


def _wall_clock(call: Call) -> Callable[[], float]:
    finish = _cuda().synchronize if _cuda() else lambda: None

    def once() -> float:
        finish()
        start = time.perf_counter()
        result = call()
        returned = time.perf_counter()
        finish()
        finished = time.perf_counter()
        # Even an idle GPU takes microseconds to say so, which a CPU call should not pay for.
        cpu_only = _is_host_array(result) and finished - returned < _STRAY_WORK
        return (returned if cpu_only else finished) - start

    return once


def _events(name: str, call: Call, flush: bool) -> Callable[[], float]:
    cuda = _cuda()
    start, end = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)
    launch = _warm_up(name, call)
    wait = int(min(2 * launch + 1e-4, _LONGEST_WAIT) * _CYCLES_A_SECOND)

    def once() -> float:
        if flush:
            _l2_filler().max()  # reading leaves no dirty lines for the timed call to write back
        cuda._sleep(wait)  # keep the GPU busy until Python has queued the whole call
        start.record()
        call()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1e3

    return once


def _warm_up(name: str, call: Call) -> float:
    """Return the seconds that Python takes to launch a call. Refuse work on another stream."""
    cuda, launches, strays = _cuda(), [], []
    for _ in range(3):
        cuda.synchronize()
        started = time.perf_counter()
        call()
        launches.append(time.perf_counter() - started)
        cuda.current_stream().synchronize()
        stream_idle = time.perf_counter()
        cuda.synchronize()
        # Python wakes slowly from a long wait, so a share of that wait is allowed for.
        strays.append(time.perf_counter() - stream_idle - 0.2 * (stream_idle - started))
    if min(strays) > _STRAY_WORK:
        raise RuntimeError(
            f"{name!r} leaves work running on another CUDA stream, where it cannot be timed. "
            "End the call with `torch.cuda.current_stream().wait_stream(that_stream)`."
        )
    return sorted(launches)[1]


@cache
def _l2_filler() -> Any:
    import torch

    size = 3 * torch.cuda.get_device_properties(0).L2_cache_size
    return torch.zeros(size // 4, dtype=torch.int32, device="cuda")
