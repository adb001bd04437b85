"""A case is checked before it is timed, and the peer gets its fastest correct setting."""

import pytest

from gpubook.bench import _case
from gpubook.bench._case import Case, run_case
from gpubook.measure import Timing


class Scripted:
    """A call with a given result, whose time the stand-in clock reads off."""

    def __init__(self, result, seconds):
        self.result, self.seconds, self.timed = result, seconds, False

    def __call__(self):
        return self.result


@pytest.fixture(autouse=True)
def scripted_clock(monkeypatch):
    def time_calls(calls, seconds):
        for call in calls.values():
            call.timed = True
        return {name: Timing(c.seconds, c.seconds, c.seconds, 1) for name, c in calls.items()}

    monkeypatch.setattr(_case, "time_calls", time_calls)


def verify(result):
    assert result == "right", "It differs."
    return 0.0


def test_the_ratio_is_against_the_fastest_setting_that_is_right():
    peer = {"slow": Scripted("right", 9), "fast": Scripted("right", 3), "bad": Scripted("no", 1)}
    beside = {"cudnn": {"plan": Scripted("right", 1)}}
    figures = run_case(Case("case", Scripted("right", 2), peer, verify, {}, beside=beside))
    assert (figures["ratio"], figures["peer_setting"], figures["peer_settings"]) == (1.5, "fast", 2)
    assert figures["cudnn_ratio"] == 0.5
    assert not peer["bad"].timed


def test_a_wrong_result_of_ours_is_never_timed():
    ours = Scripted("wrong", 1)
    with pytest.raises(AssertionError, match=r"our result for 4 × 4 is wrong\. It differs"):
        run_case(Case("4 × 4", ours, {"only": Scripted("right", 1)}, verify, {}))
    assert not ours.timed


def test_a_peer_that_is_always_wrong_gives_no_ratio():
    with pytest.raises(AssertionError, match=r"no setting of the peer.*only: It differs"):
        run_case(Case("case", Scripted("right", 1), {"only": Scripted("no", 1)}, verify, {}))
