"""From readings of the vehicle's speed to a speed for each IMU sample."""

import math

import numpy as np
import pytest

from flywheel_control.imu.vehicle_speed import SpeedIntake, SpeedReadings

MS = 1_000_000
START = 50_000 * MS
TICKS = START + 5 * MS * np.arange(1, 1201)


def taken(readings, ticks=TICKS):
    """Each reading is its arrival on the IMU's clock, its stamp and its speed."""
    intake, waiting, speeds = SpeedIntake(), list(readings), []
    for tick in ticks.tolist():
        while waiting and waiting[0][0] < tick:
            intake.add(*waiting.pop(0)[1:])
        speeds.append(intake.at(tick))
    return np.array(speeds), intake


@pytest.mark.parametrize(("period_ms", "held_ms"), [(10, 250), (200, 500), (1000, 1500)])
def test_a_reading_counts_from_the_next_sample_until_its_source_is_missed(period_ms, held_ms):
    stamps = START + MS * np.arange(1000, 4001, period_ms)
    speeds = SpeedReadings(stamps, (stamps - START) / 1e9).at(TICKS)
    assert ((TICKS[np.isfinite(speeds)][[0, -1]] - START) // MS).tolist() == [1005, 4000 + held_ms]
    assert np.isfinite(speeds).sum() == (3000 + held_ms) // 5 and speeds[TICKS == START + 4005 * MS] == 4


def test_one_reading_at_a_time_gives_what_all_at_once_do():
    rng = np.random.default_rng(0)
    stamps = START + 10 * MS + np.cumsum(rng.choice([1, 20, 130, 400], 60, p=[0.3, 0.4, 0.2, 0.1]) * MS)
    values = rng.choice([3.0, -2.0, 7.5, math.nan, math.inf, 655.35], len(stamps))
    early = [
        (max(stamp - 30 * MS, TICKS[0]), stamp, value) for stamp, value in zip(stamps.tolist(), values, strict=True)
    ]
    expected = SpeedReadings(stamps, values).at(TICKS)
    np.testing.assert_array_equal(taken(early)[0], expected)
    assert set(expected[np.isfinite(expected)]) == {3, -2, 7.5}


@pytest.mark.parametrize("stamp", [lambda _: 0, lambda at: at + 1_800_000_000 * 10**9, lambda at: at + 20_000 * MS])
def test_without_a_stamp_or_on_another_clock_a_reading_counts_from_its_arrival(stamp):
    arrivals = (START + MS * np.arange(100, 3001, 100)).tolist()
    speeds, intake = taken([(at, stamp(at), at / 1e9) for at in arrivals])
    np.testing.assert_array_equal(speeds, SpeedReadings(np.array(arrivals), np.array(arrivals) / 1e9).at(TICKS))
    assert intake.problem == "its readings have stopped"


@pytest.mark.parametrize(
    ("stamp", "speed", "problem"),
    [
        (lambda at: at - 3000 * MS, 5.0, "its stamps are 3.0 s older than the IMU's"),
        (lambda _: 1_800_000_000 * 10**9, 5.0, "its stamp does not advance"),
        (lambda at: at, math.nan, "its readings are not finite, or out of range"),
    ],
)
def test_a_source_that_goes_on_with_useless_readings_gives_no_speed_and_says_why(stamp, speed, problem):
    speeds, intake = taken([(at, stamp(at), speed) for at in TICKS[::20].tolist()])
    assert np.isnan(speeds[400:]).all() and intake.problem == problem


def test_a_looping_bag_begins_its_next_lap_without_the_last_ones_speed():
    _, intake = taken([(at, at, 5.0) for at in TICKS[::20].tolist()])
    assert math.isnan(intake.at(START))
    intake.add(START + MS, 1.0)
    assert intake.at(START + 5 * MS) == 1
