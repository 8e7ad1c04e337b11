"""Predicts how fast the housing's motion is changing now, from vehicle IMU samples that are 10 to 20 ms old.

The best such prediction follows the wheels' hop and all but ignores slower loads, which the integral holds better than
an old sample could.
"""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.core.feedforward.housing_filter import fit
from flywheel_control.imu.resampling import FROZEN_SAMPLES, IMU_PERIOD, IMU_PERIOD_NS, averaging_time
from flywheel_control.machine.axes import AXIAL, AXIS_COUNT, TRANSLATION_COUNT
from flywheel_control.machine.responses import actuator, lag
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record

_TAPS = 12
_AGE_STEP = 2.5e-3  # s between the ages of the newest sample for which there are weights
_AGES = 8  # after the last, the prediction fades out over one more step
STALE = 0.035  # s
_MOST_MISSING = 2  # samples, that are bridged by a straight line

# A sprung body's jerk lies mostly between its own bounce and a little above the wheels' hop.
_LOWEST_HZ, _HIGHEST_HZ = 1.0, 20.0
_NOISE_WEIGHT = 1.0


class ImuPredictor(Record):
    weights: Final[Array] = np.zeros((_AGES, _TAPS))
    largest_change: Final[Array] = np.zeros(AXIS_COUNT)  # from one sample to the next
    age: float = math.inf  # s, since the newest sample's stamp
    age_on_arrival: float = 0.0
    stamp_ns: int = 0
    sample: Array = np.zeros(AXIS_COUNT)
    repeats: int = 0
    slopes: Array = np.zeros((_TAPS, AXIS_COUNT))  # newest first
    predicted: Array = np.zeros((_AGES + 1, AXIS_COUNT))  # by age
    working: bool = False
    slope: Array = np.zeros(AXIS_COUNT)  # the result


def new_imu_predictor(rig: Rig) -> ImuPredictor:
    hertz = np.linspace(0.3, 150, 500)
    frequency = 2 * math.pi * hertz[:, None]
    strength = (hertz / (hertz + _LOWEST_HZ) / np.sqrt(1 + (hertz / _HIGHEST_HZ) ** 6))[:, None]
    delay = rig.imu.latency_s + averaging_time(rig.imu.rate_hz) / 2
    sensed = lag(frequency, rig.imu.bandwidth_hz) * np.exp(-1j * frequency * delay)
    difference = (1 - np.exp(-1j * frequency * IMU_PERIOD)) / (1j * frequency * IMU_PERIOD)
    taps = np.exp(-1j * frequency * IMU_PERIOD * np.arange(_TAPS))
    responses = strength * sensed * difference * taps * actuator(rig, rig.slowest_bearing(AXIAL), frequency)
    ahead = strength * np.exp(1j * frequency * _AGE_STEP * np.arange(_AGES))
    return ImuPredictor(
        weights=fit(np.vstack([responses, _NOISE_WEIGHT * np.eye(_TAPS)]), ahead).T,
        # Half of what the bearings can hold, and a rate that no vehicle gains in one period.
        largest_change=np.append(0.5 * rig.largest_forces[:TRANSLATION_COUNT] / rig.rotor.mass_kg, [1.0, 1.0]),
    )


@compiled
def add(predictor: ImuPredictor, stamp_ns: int, sample: Array, age: float) -> None:
    """Take a uniformly resampled sample. An impossible one is left out, and bridged like a lost one."""
    periods = (stamp_ns - predictor.stamp_ns + IMU_PERIOD_NS // 2) // IMU_PERIOD_NS
    carries_on, changed = 1 <= periods <= _MOST_MISSING + 1, False
    for axis in range(AXIS_COUNT):
        change = abs(sample[axis] - predictor.sample[axis])
        if not abs(sample[axis]) < 1e3 or (carries_on and change > predictor.largest_change[axis]):
            return
        changed |= change > 0
    predictor.repeats = 0 if changed else predictor.repeats + 1

    for axis in range(AXIS_COUNT):
        slope = (sample[axis] - predictor.sample[axis]) / (periods * IMU_PERIOD) if carries_on else 0.0
        for tap in range(_TAPS - 1, -1, -1):
            is_older = carries_on and tap >= periods
            predictor.slopes[tap, axis] = predictor.slopes[tap - periods, axis] if is_older else slope
        for row in range(_AGES):
            predicted = 0.0
            for tap in range(_TAPS):
                predicted += predictor.weights[row, tap] * predictor.slopes[tap, axis]
            predictor.predicted[row, axis] = predicted
        predictor.sample[axis] = sample[axis]
    predictor.stamp_ns, predictor.age, predictor.age_on_arrival = stamp_ns, age, age


@compiled
def step(predictor: ImuPredictor, dt: float) -> None:
    predictor.working = predictor.age < STALE and predictor.repeats < FROZEN_SAMPLES
    if predictor.working:
        place = clamp(predictor.age / _AGE_STEP, 0.0, _AGES)
        row = min(int(place), _AGES - 1)
        for axis in range(AXIS_COUNT):
            earlier, later = predictor.predicted[row, axis], predictor.predicted[row + 1, axis]
            predictor.slope[axis] = earlier + (place - row) * (later - earlier)
    predictor.age += dt
