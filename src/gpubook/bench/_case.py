"""One case of a benchmark: check both sides, find the peer's best setting, then time them."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gpubook.measure import time_calls

Settings = Mapping[str, Callable[[], Any]]  # ways to do one job, by name
Verify = Callable[[Any], float]  # returns a result's relative error, or raises AssertionError


@dataclass(frozen=True)
class Case:
    """Our call against a peer. `beside` names other libraries, which are timed but set no ratio."""

    case: str
    ours: Callable[[], Any]
    peer: Settings
    verify: Verify
    work: Mapping[str, int]  # "flops" or "bytes"
    verify_peer: Verify | None = None  # where the peer computes something else, such as a copy
    beside: Mapping[str, Settings] = field(default_factory=dict)


def run_case(case: Case) -> dict[str, Any]:
    """Return the case's figures. A ratio above 1 means that ours is faster."""
    try:
        error = case.verify(case.ours())
    except AssertionError as mismatch:
        raise AssertionError(f"our result for {case.case} is wrong. {mismatch}") from None
    figures = {"case": case.case, **case.work, "error": error}

    calls = {"ours": case.ours}
    for side, settings in {"peer": case.peer, **case.beside}.items():
        verify = case.verify_peer if side == "peer" and case.verify_peer else case.verify
        setting, error, tried = _best(settings, verify)
        calls[side] = settings[setting]
        figures |= {f"{side}_setting": setting, f"{side}_settings": tried, f"{side}_error": error}

    # Timed afresh and in turns: the best of several noisy figures would flatter the peer.
    timings = time_calls(calls, seconds=0.15)
    ours = timings.pop("ours")
    figures |= {"seconds": ours.median, "spread": (ours.high - ours.low) / ours.median}
    for side, timing in timings.items():
        figures[f"{side}_seconds"] = timing.median
        figures["ratio" if side == "peer" else f"{side}_ratio"] = timing.median / ours.median
    return figures


def _best(settings: Settings, verify: Verify) -> tuple[str, float, int]:
    """Return the fastest setting that passes the check, its error, and how many passed."""
    errors, failures = {}, []
    for name, call in settings.items():
        try:
            errors[name] = verify(call())
        except AssertionError as mismatch:
            failures.append(f"{name}: {mismatch}")
    if not errors:
        raise AssertionError(f"no setting of the peer passes the check. {' '.join(failures)}")
    for failure in failures:
        print(f"Left out the peer's setting {failure}", file=sys.stderr)
    best = next(iter(errors))
    if len(errors) > 1:
        timings = time_calls({name: settings[name] for name in errors}, seconds=0.03)
        best = min(timings, key=lambda name: timings[name].median)
    return best, errors[best], len(errors)
