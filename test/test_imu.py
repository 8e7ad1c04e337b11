import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flywheel_control import link
from flywheel_control.housing_imu import HousingImu
from flywheel_control.imu import IMU_PERIOD_NS, Resampler, resample
from flywheel_control.imu_check import ImuCheck
from flywheel_control.mounting import BODY_AXES
from flywheel_control.network import SHIPPED_MODELS
from flywheel_control.sample import SAMPLE
from flywheel_control.scheduler import GainScheduler
from support import frames

MS = 1_000_000
AT_REST = np.array([0, 0, 9.81, 0, 0, 0])


def stamps_out(resampler, stamps_ms, sample=AT_REST):
    return (resampler.add(np.array(stamps_ms) * MS, np.tile(sample, (len(stamps_ms), 1))).stamps_ns // MS).tolist()


@given(st.integers(1, 2 * 10**18), st.lists(st.integers(MS, 50 * MS), min_size=8, max_size=40))
def test_uneven_samples_come_out_even_and_interpolated_in_blocks_of_any_size(start_ns, steps_ns):
    stamps_ns = start_ns + np.cumsum(steps_ns)
    samples = AT_REST + np.outer((stamps_ns - start_ns) * 1e-9, np.arange(6) / 10)
    resampler = Resampler()
    singly = [resampler.add(stamps_ns[at : at + 1], samples[at : at + 1]) for at in range(len(samples))]
    ticks, values, completed_ns = resample(stamps_ns, samples)
    assert np.concatenate([even.stamps_ns for even in singly]).tolist() == ticks.tolist()
    assert (np.concatenate([even.samples for even in singly]) == values).all()
    assert (np.diff(ticks) == IMU_PERIOD_NS).all() and (completed_ns >= ticks).all()
    lag = (ticks - start_ns) * 1e-9 - values[:, 1] * 10
    assert lag.min() > -1e-9 and lag.max() < (1e-9 if min(steps_ns) >= IMU_PERIOD_NS else 2.5e-3)


def test_vibration_in_a_fast_imu_does_not_alias_into_the_bodys_motion():
    stamps_ns = np.arange(1, 2000) * MS
    samples = AT_REST + np.outer(np.sin(2 * np.pi * 198 * stamps_ns * 1e-9), [0, 0, 1, 0, 0, 0])
    assert resample(stamps_ns, samples).samples[50:, 2] == pytest.approx(9.81, abs=0.25)


def test_repeated_late_unstamped_and_non_finite_samples_are_dropped_and_counted():
    resampler = Resampler()
    assert stamps_out(resampler, [0, 1000, 1005, 1005, 1000, 0, 1010]) == [1000, 1005, 1010]
    assert stamps_out(resampler, [1015], AT_REST * np.nan) == []
    assert sum(resampler.counts.values()) == 5


def test_a_looping_bag_or_a_long_gap_starts_the_stream_afresh():
    resampler = Resampler()
    assert stamps_out(resampler, [9000, 9005, 1000, 1005, 60_000]) == [9000, 9005, 1000, 1005, 60_000]
    assert resampler.counts["restarts"] == 2


def corrected(check, sample, seconds=0.5, noise=1.0):
    spread = noise * np.repeat([0.01, 0.001], 3)
    noisy = sample + np.random.default_rng(0).normal(0, spread, (round(seconds * 200), 6))
    samples, usable = check.correct(np.arange(1, len(noisy) + 1) * IMU_PERIOD_NS, noisy)
    return samples[usable]


def test_the_mounting_is_applied():
    sample = corrected(ImuCheck("Left, Forward, Down"), np.array([1, 2, -9.81, 0.1, 0.2, 0.3]), noise=0, seconds=0.01)[
        -1
    ]
    assert sample == pytest.approx([2, 1, 9.81, 0.2, 0.1, -0.3])


@pytest.mark.parametrize("axes", ["forward,left,down", "forward,forward,up", "x,y,z", ""])
def test_an_impossible_mounting_is_refused(axes):
    with pytest.raises(ValueError, match="expected three"):
        ImuCheck(axes)


def test_acceleration_in_g_is_named_and_converted():
    check = ImuCheck(BODY_AXES)
    assert corrected(check, AT_REST / 9.81, noise=0.1)[-1] == pytest.approx(AT_REST, abs=0.05)
    assert "in g" in check.warning


@pytest.mark.parametrize(
    ("force", "message"),
    [([0, 0, -9.81], "upside down"), ([9.81, 0, 0], "contradicts the mounting"), ([0, 0, 0], "gravity included")],
)
def test_a_stream_that_contradicts_gravity_is_named_and_withheld(force, message):
    check = ImuCheck(BODY_AXES)
    assert len(corrected(check, np.array([*force, 0, 0, 0]))) == 0
    assert message in check.error


def test_the_rate_bias_is_learnt_at_rest_and_not_on_the_move():
    biased, resting, moving = np.array([0, 0, 9.81, 0.02, -0.01, 0.03]), ImuCheck(BODY_AXES), ImuCheck(BODY_AXES)
    assert np.mean(corrected(resting, biased, 2)[-100:], axis=0)[3:] == pytest.approx([0] * 3, abs=5e-4)
    corrected(moving, biased, 2, noise=20)
    assert not moving.rate_bias.any()


def test_a_frozen_imu_is_named_and_gets_no_gains():
    check, scheduler = ImuCheck(BODY_AXES), GainScheduler(SHIPPED_MODELS)
    stream = np.concatenate([corrected(check, AT_REST), corrected(check, AT_REST, noise=0)])
    answered = scheduler.add(np.arange(200) * IMU_PERIOD_NS, stream, np.zeros(200, int), np.zeros(200))[0]
    assert "frozen" in check.warning
    assert np.count_nonzero(answered < 100) == 49 and answered.max() < 125


def test_the_links_housing_motion_is_filtered_before_it_is_thinned():
    samples = np.zeros(10_000, SAMPLE)
    samples["in_order"], samples["frame"] = True, frames(10_000)
    time = np.arange(10_000) * 1e-4
    samples["frame"]["specific_force"][:, 2] = 9.81 + np.cos(2 * np.pi * 1000 * time)  # would alias onto gravity
    samples["frame"]["specific_force"][5000] = np.nan
    assert HousingImu(10_000).add(samples) == []

    samples["frame"]["flag_bits"] = link.HOUSING_MOTION_VALID
    housing = HousingImu(10_000)
    thinned = [item for block in np.array_split(samples, 77) for item in housing.add(block)]
    assert [stamp // IMU_PERIOD_NS for stamp, _ in thinned] == list(range(1, 200))
    assert np.array([sample[2] for _, sample in thinned[10:]]) == pytest.approx(9.81, abs=0.03)
