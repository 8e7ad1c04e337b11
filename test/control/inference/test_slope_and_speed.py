"""The slope on a poor sensor, and the vehicle's speed, right or wrong."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from flywheel_control.imu.resampling import resample
from flywheel_control.inference.classifier import ModeClassifier
from flywheel_control.inference.mode_features import SLOPE, FeatureFilters, FeatureStream, vehicle_motion
from flywheel_control.inference.modes import Mode, spans
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_sim.driving.imu_sensor import read_imu
from flywheel_sim.driving.speed_sensor import SpeedSensor, read_speed
from flywheel_tools.training.classifier_score import ClassifierScore
from support import RIG, driven

CLASSIFIER = ModeClassifier(SHIPPED_MODELS)


def sensed(drive):
    stamps_ns, samples, _ = resample(*read_imu(drive, RIG.imu))
    return stamps_ns, samples, read_speed(drive).at(stamps_ns)


def change(at_s, to_speed_kmh, rate):
    kind = (
        {"type": "brake", "deceleration_m_s2": -rate} if rate < 0 else {"type": "accelerate", "acceleration_m_s2": rate}
    )
    return {"at_s": at_s, "to_speed_kmh": to_speed_kmh, **kind}


TOWN = driven(
    change(3, 45, 2),
    change(15, 20, -2),
    {"type": "bump", "at_s": 20, "height_m": 0.05},
    {"type": "turn", "at_s": 23, "duration_s": 3, "radius_m": 10},
    {"type": "ramp", "at_s": 29, "slope_deg": 10, "length_m": 20},
    change(35, 50, 2),
    change(42, 0, -6.5),
    change(52, 30, 1.5),
    duration_s=60,
    roughness="B",
)
STAMPS_NS, SAMPLES, SPEEDS = sensed(TOWN)
TIMES = STAMPS_NS * 1e-9


def between(start, end, times=TIMES):
    return (times > start) & (times < end)


@pytest.mark.parametrize("pitch_bias", [-0.12, 0.04, 0.12])
def test_a_cheap_sensor_names_an_emergency_stop_once_and_a_level_road_never_a_ramp(pitch_bias):
    turn = {"type": "turn", "at_s": 10, "duration_s": 4, "radius_m": 12}
    drive = driven(turn, change(25, 0, -6), duration_s=35, speed_kmh=35, roughness="B")
    noise = np.random.default_rng(0).normal(0, np.repeat([2.5, 0.04], 3), (699, 6))
    raw = drive.motion[50:35_000:50] + noise + [-0.7, 0.6, 0, 0.03, pitch_bias, 0]
    found = CLASSIFIER.run(*resample(np.arange(1, 700) * 50_000_000, raw)[:2])
    named = [span.mode for span in spans(found.stamps_ns * 1e-9, found.modes, 35)]
    assert [mode for mode in named if mode not in (Mode.CRUISE, Mode.BUMP)] == [Mode.TURN, Mode.BRAKE]


def test_with_a_slow_speed_signal_the_slope_of_a_long_hill_is_found_on_a_mount_that_is_askew():
    hill = {"type": "ramp", "at_s": 40, "slope_deg": 7, "length_m": 2000, "blend_m": 50}
    changes = [change(at_s, *((55, 1.5) if at_s % 20 == 2 else (20, -2))) for at_s in range(2, 120, 10)]
    drive = driven(hill, *changes, duration_s=120, roughness="B")
    stamps_ns, samples, _ = sensed(drive)
    askew = samples @ np.kron(np.eye(2), Rotation.from_euler("yz", [7, 4], degrees=True).as_matrix())
    speeds = read_speed(drive, SpeedSensor(rate_hz=4, latency=0.1)).at(stamps_ns)

    def error_deg(speeds):
        slopes = vehicle_motion(FeatureFilters(), askew, speeds)[stamps_ns > 55e9, SLOPE]
        return np.sqrt(np.mean((np.degrees(slopes) - 7) ** 2))

    assert error_deg(speeds) < 0.5 and error_deg(None) > 1.5


def test_a_right_speed_is_passed_on_also_beside_an_idling_engine():
    idling = SAMPLES + np.outer(np.sin(2 * np.pi * 24 * TIMES), [0.3, 0.3, 0.8, 0.03, 0.05, 0])
    found = CLASSIFIER.run(STAMPS_NS, idling, SPEEDS)
    passed = np.isfinite(found.speeds)
    assert passed.mean() > 0.93 and passed[between(46, 52, found.stamps_ns * 1e-9)].all()
    assert found.speeds[passed] == pytest.approx(SPEEDS[np.searchsorted(STAMPS_NS, found.stamps_ns)][passed])


# Each with the time (s) from which it can be known to be wrong.
WRONG_SPEEDS = {
    "stale": (np.where(TIMES > 19, np.nan, SPEEDS), 0),
    "stuck": (np.where(TIMES > 22, SPEEDS[4400], SPEEDS), 0),
    "zero from the start": (0 * SPEEDS, 0),
    "zero after a stop": (np.where(TIMES > 48, 0, SPEEDS), 0),
    "zero while driving": (np.where(TIMES > 10, 0, SPEEDS), 0),
    "km/h": (3.6 * SPEEDS, 4),
    "divided by 3.6": (SPEEDS / 3.6, 5),
    "wrong sign": (-SPEEDS, 4),
    "wheel lock": (np.where(between(42.3, 45), 0, SPEEDS), 0),
    "wheel spin": (SPEEDS + 4 * between(35, 37), 0),
    "jumps": (np.where(TIMES % 5 > 4.8, 0.2 * SPEEDS, SPEEDS), 0),
    "late": (np.append(np.full(300, np.nan), SPEEDS[:-300]), 4.2),
}


@pytest.mark.parametrize("name", WRONG_SPEEDS)
def test_a_wrong_speed_loses_no_event_and_is_not_passed_on(name):
    speeds, known_from = WRONG_SPEEDS[name]
    found, score = CLASSIFIER.run(STAMPS_NS, SAMPLES, speeds), ClassifierScore()
    score.add(TOWN, found.stamps_ns * 1e-9, found.modes)
    assert (score.events.trace(), score.false_events) == (score.events.sum(), 0)
    errors = found.speeds - TOWN.speed[found.stamps_ns // 1_000_000]
    assert not (np.abs(errors[found.stamps_ns * 1e-9 > known_from]) > 1.5).any()


@pytest.mark.parametrize(("roughness", "speed_kmh"), [("A", 30), ("B", 10), ("C", 50)])
def test_a_speed_of_zero_is_never_passed_on_at_a_steady_speed(roughness, speed_kmh):
    stamps_ns, samples, _ = sensed(driven(duration_s=20, roughness=roughness, speed_kmh=speed_kmh))
    assert np.isnan(CLASSIFIER.run(stamps_ns, samples, np.zeros(len(samples))).speeds).all()


def test_reversing_needs_the_speeds_sign():
    stamps_ns, samples, speeds = sensed(driven(change(4, 15, 1.5), speed_kmh=0, duration_s=10, roughness="B"))
    backwards = samples * [-1, -1, 1, -1, -1, 1]
    assert CLASSIFIER.run(stamps_ns, backwards, -speeds).speeds[-100:] == pytest.approx(-15 / 3.6, rel=0.03)
    assert np.isnan(CLASSIFIER.run(stamps_ns, backwards, speeds).speeds[250:]).all()


def test_the_filters_state_is_all_that_a_replay_needs_to_join_in():
    whole, joined = FeatureStream(), FeatureStream()
    whole.add(STAMPS_NS[:6000], SAMPLES[:6000], SPEEDS[:6000])
    joined.filter_state = whole.filter_state
    expected, found = (each.add(STAMPS_NS[6000:], SAMPLES[6000:], SPEEDS[6000:]).values for each in (whole, joined))
    assert np.array_equal(found[100:], expected[100:])
