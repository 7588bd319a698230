import logging
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckbc import progress
from ckbc.progress import Progress, in_mixed_order


@pytest.fixture
def estimates(monkeypatch, caplog):
    """For batches that take these seconds, each time left that is shown over the true one."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(progress, "duration", lambda seconds: f"<{seconds}>")
    caplog.set_level(logging.INFO, "ckbc")

    def run(batches):
        clock.now = 0.0
        shown, ratios = Progress("Work", 64 * len(batches)), []
        for seconds in batches:
            clock.now += seconds
            caplog.clear()
            shown.advance(64)
            if "<" in caplog.text:
                left = float(caplog.text.partition("<")[2].partition(">")[0])
                ratios.append(left / (sum(batches) - clock.now))
        return ratios

    return run


def test_a_slow_start_sets_no_pace(estimates):
    assert estimates([300] + [25] * 5) == pytest.approx([1] * 4)


def test_batches_of_very_different_lengths_give_the_time_within_a_factor_of_two(estimates):
    longest_first = [40 / rank**0.5 for rank in range(1, 200)]
    assert max(estimates(longest_first)) > 2
    ratios = estimates(in_mixed_order(longest_first))
    assert len(ratios) > 20
    assert 0.5 < min(ratios) <= max(ratios) < 2


@given(st.lists(st.integers()))
def test_mixing_keeps_every_batch_and_the_first_in_its_place(batches):
    mixed = in_mixed_order(batches)
    assert (sorted(mixed), mixed[:1]) == (sorted(batches), batches[:1])
