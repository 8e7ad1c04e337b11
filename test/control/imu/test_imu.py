from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flywheel_control.core.sample import Sample
from flywheel_control.imu.check import ImuCheck
from flywheel_control.imu.housing_imu import HousingImu
from flywheel_control.imu.ingestion import ImuIngestion
from flywheel_control.imu.resampling import IMU_PERIOD_NS, Resampler, resample
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_control.inference.scheduler import GainScheduler
from flywheel_control.link.frames import HOUSING_MOTION_VALID
from flywheel_control.machine.mounting import BODY_AXES
from flywheel_control.recording.message_fields import imu_reading
from flywheel_sim.driving.imu_sensor import read_imu
from flywheel_tools.training.field_drives import field_drive
from flywheel_tools.training.field_sensors import field_recording
from flywheel_tools.training.random_drives import random_drive
from support import LAB_RIG, RIG, driven, frames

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
    samples = np.zeros(10_000, Sample.dtype)
    samples["in_order"], samples["frame"] = True, frames(10_000)
    time = np.arange(10_000) * 1e-4
    samples["frame"]["specific_force"][:, 2] = 9.81 + np.cos(2 * np.pi * 1000 * time)  # would alias onto gravity
    samples["frame"]["specific_force"][5000] = np.nan
    assert HousingImu(10_000, np.eye(6)).add(samples) == []

    samples["frame"]["flag_bits"] = HOUSING_MOTION_VALID
    housing = HousingImu(10_000, np.eye(6))
    thinned = [item for block in np.array_split(samples, 77) for item in housing.add(block)]
    assert [stamp // IMU_PERIOD_NS for stamp, _ in thinned] == list(range(1, 200))
    assert np.array([sample[2] for _, sample in thinned[10:]]) == pytest.approx(9.81, abs=0.03)


def test_the_housing_sensors_of_a_horizontal_shaft_are_published_in_body_axes():
    samples = np.zeros(200, Sample.dtype)
    frames, in_machine_axes = samples["frame"], LAB_RIG.machine_from_body @ [1, 2, 9.81, 0.1, 0.2, 0.3]
    samples["in_order"], frames["flag_bits"], frames["time_ns"] = True, HOUSING_MOTION_VALID, np.arange(200) * 100_000
    frames["specific_force"], frames["angular_rate"] = in_machine_axes[:3], in_machine_axes[3:]
    assert frames["specific_force"][0, 0] == pytest.approx(9.81)
    _, sample = HousingImu(10_000, LAB_RIG.machine_from_body).add(samples)[-1]
    assert sample == pytest.approx([1, 2, 9.81, 0.1, 0.2, 0.3])


def message(stamp_ns, sample, force=True, rate=True):
    """An absent field holds rubbish."""
    vectors = [SimpleNamespace(x=x, y=y, z=z) for x, y, z in np.where([[force], [rate]], sample.reshape(2, 3), 42.0)]
    return SimpleNamespace(
        header=SimpleNamespace(stamp=SimpleNamespace(sec=0, nanosec=int(stamp_ns))),
        linear_acceleration=vectors[0],
        angular_velocity=vectors[1],
        linear_acceleration_covariance=[0 if force else -1],
        angular_velocity_covariance=[0 if rate else -1],
    )


def ingested(messages):
    ingestion = ImuIngestion(BODY_AXES)
    stamps_ns, samples, usable = ingestion.add(map(imu_reading, messages))
    return ingestion, stamps_ns[usable], samples[usable]


def sloping(stamps_ns):
    return AT_REST + np.multiply.outer(stamps_ns % (60_000 * MS) * 1e-9, np.arange(1, 7) / 100)


@pytest.mark.parametrize(("force_ms", "rate_ms", "shift_ms"), [(5, 5, 0), (10, 10, 5), (16, 5, 1), (4, 20, 3)])
def test_sensors_in_separate_messages_are_paired_also_after_a_jump_back_in_time(force_ms, rate_ms, shift_ms):
    sent = sorted(
        [(ms * MS, True) for ms in range(100, 900, force_ms)]
        + [(ms * MS, False) for ms in range(100 + shift_ms, 900, rate_ms)]
    )
    ingestion, stamps_ns, samples = ingested([message(ns, sloping(ns), force, not force) for ns, force in sent * 2])
    assert len(samples) > 2 * 150 and samples == pytest.approx(sloping(stamps_ns), abs=5e-4)
    assert ingestion.resampler.counts == {"restarts": 1} and not (ingestion.error or ingestion.warning)


def test_a_sensor_that_stays_absent_is_named_and_never_read():
    sent = np.arange(1, 150) * IMU_PERIOD_NS
    ingestion, stamps_ns, samples = ingested([message(ns, sloping(ns), rate=False) for ns in sent])
    assert stamps_ns.tolist() == sent.tolist() and not samples[:, 3:].any()
    assert "angular rate as absent" in ingestion.warning
    ingestion.add([imu_reading(message(150 * IMU_PERIOD_NS, AT_REST))])
    assert ingestion.warning is None

    ingestion, stamps_ns, _ = ingested([message(ns, sloping(ns), force=False) for ns in sent])
    assert len(stamps_ns) == 0 and "acceleration as absent" in ingestion.error


IN_DEGREES = np.repeat([1, 180 / np.pi], 3)


@pytest.mark.parametrize("seed", range(8))
def test_healthy_drives_pass_unchanged_and_the_same_in_degrees_are_named_and_converted(seed):
    if seed % 2:
        recording = field_recording(field_drive(RIG, (seed,), 20, held_out=True))
    else:
        recording = random_drive(RIG, (seed,), 20, 0, held_out=True)
    stamps_ns, samples = recording.stamps_ns, recording.samples
    expected = ImuCheck(BODY_AXES).correct(stamps_ns, samples)[0]
    assert (ImuCheck(BODY_AXES, find_rate_unit=True).correct(stamps_ns, samples)[0] == expected).all()

    check = ImuCheck(BODY_AXES, find_rate_unit=True)
    converted = check.correct(stamps_ns, samples * IN_DEGREES)[0]
    if samples[:, 3:].any():
        assert "deg/s" in check.warning and converted[800:] == pytest.approx(expected[800:], abs=0.05)


@pytest.mark.parametrize("in_g", [False, True])
def test_degrees_are_found_in_a_gentle_bend_with_a_gyroscope_too_quiet_to_give_itself_away(in_g):
    time = np.arange(1, 1200) / 200
    yaw_rate = 0.03 * np.clip(time - 2, 0, 1)
    samples = AT_REST + np.outer(yaw_rate, [0, 25, 0, 0, 0, 1])
    samples += np.random.default_rng(0).normal(0, np.repeat([0.04, 1e-4], 3), samples.shape)
    reported = samples * IN_DEGREES / np.repeat([9.81 if in_g else 1, 1], 3)
    ingestion, _, converted = ingested(map(message, time * 1e9, reported))
    assert "deg/s" in ingestion.warning and ("in g" in ingestion.warning) == in_g
    expected = ingested(map(message, time * 1e9, samples))[2]
    assert converted[700:] == pytest.approx(expected[700:], abs=1e-3)


def test_a_sensor_that_was_spun_by_hand_is_believed_again_after_a_real_turn():
    stamps_ns, samples = read_imu(driven({"type": "turn", "at_s": 2, "radius_m": 10, "duration_s": 3}), RIG.imu)
    samples[100:200, 5] = 2
    check = ImuCheck(BODY_AXES, find_rate_unit=True)
    check.correct(stamps_ns[:300], samples[:300])
    assert "deg/s" in check.warning
    check.correct(stamps_ns[300:], samples[300:])
    assert check.warning is None
