import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flywheel_control.imu import IMU_PERIOD_NS, Resampler, resample

MS = 1_000_000
AT_REST = np.array([0, 0, 9.81, 0, 0, 0])


def stamps_out(resampler, stamps_ms):
    return [stamp // MS for ms in stamps_ms for stamp, _ in resampler.add(ms * MS, AT_REST)]


@given(st.integers(1, 2 * 10**18), st.lists(st.integers(MS, 50 * MS), min_size=8, max_size=40))
def test_uneven_samples_come_out_even_and_interpolated(start_ns, steps_ns):
    stamps_ns = start_ns + np.cumsum(steps_ns)
    samples = AT_REST + np.outer((stamps_ns - start_ns) * 1e-9, np.arange(6) / 10)
    resampler = Resampler()
    even = [item for raw in zip(stamps_ns.tolist(), samples, strict=True) for item in resampler.add(*raw)]
    ticks, values = resample(stamps_ns, samples)
    assert [stamp for stamp, _ in even] == ticks.tolist()
    assert (np.diff(ticks) == IMU_PERIOD_NS).all()
    assert np.array([sample for _, sample in even]) == pytest.approx(values)
    assert values[:, 1] == pytest.approx((ticks - start_ns) * 1e-10)


def test_repeated_late_unstamped_and_non_finite_samples_are_dropped_and_counted():
    resampler = Resampler()
    assert stamps_out(resampler, [0, 1000, 1005, 1005, 1000, 0, 1010]) == [1000, 1005, 1010]
    assert resampler.add(1015 * MS, AT_REST * np.nan) == []
    assert sum(resampler.counts.values()) == 5


def test_a_looping_bag_or_a_long_gap_starts_the_stream_afresh():
    resampler = Resampler()
    assert stamps_out(resampler, [9000, 9005, 1000, 1005, 60_000]) == [9000, 9005, 1000, 1005, 60_000]
    assert resampler.counts["restarts"] == 2
