"""The steady sampling clock, for files and live."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flywheel_control.imu.ingestion import ImuIngestion
from flywheel_control.imu.resampling import AT_REST
from flywheel_control.imu.sample_clock import SampleClock
from flywheel_control.machine.mounting import BODY_AXES

MS, S = 10**6, 10**9
INDEX = np.arange(2000)
TRUE_NS = 1000 * S + INDEX * 5 * MS
BOTH = pytest.mark.parametrize("live", [False, True])


def retime(stamps_ns, live, arrivals_ns=None, blocks=1):
    clock, parts = SampleClock(live=live), np.array_split(np.arange(len(stamps_ns)), blocks)
    arrivals_ns = 0 * stamps_ns if arrivals_ns is None else arrivals_ns
    settled = [clock.add(stamps_ns[at], at[:, None], arrivals_ns[at], is_last=at is parts[-1]) for at in parts]
    times_ns, order = map(np.concatenate, zip(*settled, strict=True))
    assert order.ravel().tolist() == list(range(len(stamps_ns)))
    return times_ns


def bunched(sizes, within_ns=50_000):
    ends = np.cumsum(np.resize(sizes, len(INDEX))) - 1
    last = ends[np.searchsorted(ends, INDEX)]
    return TRUE_NS + (last - INDEX) * (5 * MS - within_ns)


def shifted(rows, by_ns):
    return TRUE_NS + np.isin(INDEX, rows) * by_ns


RNG = np.random.default_rng(0)
DAMAGED = {
    "pairs": bunched([2]),
    "fours": bunched([4]),
    "tens with one stamp": bunched([10], 0),
    "twenties": bunched([20]),
    "uneven bunches": bunched(RNG.integers(1, 9, 500)),
    "one stall": bunched([1] * 900 + [30] + [1] * 2000),
    "stalls that are made up slowly": TRUE_NS + (9 - INDEX % 10) * 2 * MS + RNG.integers(0, 2 * MS, len(INDEX)),
    "jitter": TRUE_NS + RNG.integers(-2 * MS, 2 * MS, len(INDEX)),
    "coarse stamps": TRUE_NS // (16 * MS) * 16 * MS,
    "an hour ahead": shifted([700, 701, 702, 703, 1500], 3600 * S),
    "seconds turn over late": shifted(INDEX[(INDEX % 200 < 3) & (INDEX > 100)], -S),
}


@BOTH
@pytest.mark.parametrize("kind", DAMAGED)
def test_the_sampling_times_are_recovered(kind, live):
    errors_ms = (retime(DAMAGED[kind], live) - TRUE_NS)[400 * live : -10] / MS
    assert np.ptp(errors_ms) < 4 and np.diff(errors_ms).std() < 0.35


@BOTH
@pytest.mark.parametrize("lost", [8, 40, 400])
def test_a_gap_among_bunches_stays_a_gap(lost, live):
    kept = (INDEX < 1000) | (1000 + lost <= INDEX)
    assert np.ptp((retime(DAMAGED["fours"][kept], live) - TRUE_NS[kept])[400:]) < 2 * MS


@BOTH
@pytest.mark.parametrize(
    "steps_ms", [[5] * 700 + [20] * 700 + [5] * 700, ([5] * 9 + [10]) * 200, [10] * 600 + [7] * 600]
)
def test_losses_and_changes_of_rate_are_left_as_they_are(steps_ms, live):
    stamps_ns = S + np.cumsum(steps_ms) * MS
    assert (retime(stamps_ns, live) == stamps_ns).all()


@pytest.mark.parametrize("jump_ns", [3600 * S, -2 * S])
def test_a_lasting_jump_is_taken_out_of_a_file_only_if_the_arrivals_lack_it(jump_ns):
    stamps_ns = shifted(INDEX[900:], jump_ns)
    assert (retime(stamps_ns, False, TRUE_NS) == TRUE_NS).all()
    for live, arrivals_ns in ((False, stamps_ns), (False, None), (True, TRUE_NS)):
        assert (retime(stamps_ns, live, arrivals_ns) == stamps_ns).all()


@settings(max_examples=30, deadline=None)
@given(st.integers(1, 2 * 10**18), st.integers(20_000, 250 * MS))
def test_even_stamps_pass_live_unchanged_and_at_once(start_ns, period_ns):
    clock = SampleClock(live=True)
    for stamp_ns in range(start_ns, start_ns + 80 * period_ns, period_ns):
        assert clock.add(np.array([stamp_ns]), AT_REST[None])[0].tolist() == [stamp_ns]


@settings(max_examples=40, deadline=None)
@given(st.lists(st.integers(-S, S) | st.integers(0, 20 * MS), min_size=1), st.booleans(), st.integers(2, 40))
def test_any_stamps_give_each_sample_one_time_whatever_the_blocks(steps_ns, live, blocks):
    stamps_ns = 1000 * S + np.cumsum(np.resize(steps_ns, 700))
    assert (retime(stamps_ns, live) == retime(stamps_ns, live, blocks=blocks)).all()


def test_live_ingestion_undoes_bunches_and_drops_copies():
    samples = AT_REST + np.outer(np.sin(INDEX / 5), [0, 0, 1, 0, 0, 0])
    readings = [
        (ns, tuple(row[:3]), tuple(row[3:])) for ns, row in zip(DAMAGED["fours"].tolist(), samples, strict=True)
    ]
    ingestion = ImuIngestion(BODY_AXES)
    stamps_ns, even, _ = ingestion.add(reading for reading in readings for _ in range(2))
    assert even[400:] == pytest.approx(samples[(stamps_ns[400:] - TRUE_NS[0]) // (5 * MS)], abs=0.03)
    assert ingestion.resampler.counts["dropped, repeated or out of order"] >= len(INDEX)
