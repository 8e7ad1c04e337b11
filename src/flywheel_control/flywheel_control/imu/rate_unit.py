"""Finds a gyroscope that reports deg/s: read as rad/s, it claims motion that the accelerometer does not feel."""

import math

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.imu.resampling import IMU_PERIOD
from flywheel_control.records import Array, Record
from flywheel_control.units import GRAVITY

_FAST, _SLOW, _USUAL = range(3)
_TIME_CONSTANTS = (0.15, 1.0, 10.0)  # s

_TIGHTEST_TURN = 2.0  # m, of radius; a car needs twice that
_TURN_SLACK = 1.5  # m/s², that a banked road can hide
_ASKEW = 0.25  # rad, of the sensor, by which yaw shows as roll or pitch
_TILT_SLACK, _TILT_FACTOR = 0.25, 1.5  # rad, for bias and for a tilt that acceleration hides
_JITTER_SLACK, _JITTER_LEVER = 0.025, 1.0  # rad/s; rad/s per m/s²
_CLEAR_TURN = 1.0  # m/s²
_SPEEDS = (3.0, 70.0)  # m/s; were the rate in deg/s, they would be 57 times as high
_ENOUGH, _MOST = 0.15, 2.0  # s of evidence


class RateUnit(Record):
    means: Array = np.zeros((3, 6))  # by time constant
    last: Array = np.zeros(6)
    jitter: Array = np.zeros(2)  # mean squares from sample to sample: of the specific force, and of the rate
    evidence: float = 0.0  # s for degrees, less those against
    in_degrees: bool = False


@compiled
def step(unit: RateUnit, sample: Array, count: int) -> None:
    """Take the `count`th sample of a resampled stream: in body axes, the force in m/s², and the rate as reported."""
    if count == 1:
        unit.evidence, unit.in_degrees = 0.0, False
    _filter(unit, sample, count)
    if count * IMU_PERIOD < _TIME_CONSTANTS[_FAST]:
        return
    if _turns_too_tightly(unit.means) or _tilts_unfelt(unit.means, count) or _jitters_unfelt(unit.jitter):
        change = IMU_PERIOD
    elif _turns_as_felt(unit.means) or not unit.in_degrees:  # a calm road does not undo a finding
        change = -IMU_PERIOD
    else:
        change = 0.0
    unit.evidence = clamp(unit.evidence + change, 0.0, _MOST)
    unit.in_degrees = unit.evidence > (0.0 if unit.in_degrees else _ENOUGH)


@compiled
def _filter(unit: RateUnit, sample: Array, count: int) -> None:
    for sensor in range(2):
        square = 0.0
        for axis in range(3 * sensor, 3 * sensor + 3):
            square += (count > 1) * (sample[axis] - unit.last[axis]) ** 2 / 3
        unit.jitter[sensor] += max(1 / count, IMU_PERIOD / _TIME_CONSTANTS[_SLOW]) * (square - unit.jitter[sensor])
    for axis in range(6):
        unit.last[axis] = sample[axis]
        for index, time_constant in enumerate(_TIME_CONSTANTS):
            weight = max(1 / count, IMU_PERIOD / time_constant)
            unit.means[index, axis] += weight * (sample[axis] - unit.means[index, axis])


@compiled
def _turns_too_tightly(means: Array) -> bool:
    """A turn's acceleration is radius · rate². It counts from level or from the usual, for a sensor that is askew."""
    now, usual = means[_FAST], means[_USUAL]
    felt = max(math.hypot(now[0], now[1]), math.hypot(now[0] - usual[0], now[1] - usual[1]))
    return _TIGHTEST_TURN * now[5] ** 2 > felt + _TURN_SLACK


@compiled
def _tilts_unfelt(means: Array, count: int) -> bool:
    """Rolling or pitching moves gravity by the same angle."""
    now, slow = means[_FAST], means[_SLOW]
    felt = math.sqrt((now[0] - slow[0]) ** 2 + (now[1] - slow[1]) ** 2 + (now[2] - slow[2]) ** 2) / GRAVITY
    rate = math.hypot(slow[3], slow[4]) - _ASKEW * abs(slow[5])
    angle = rate * min(count * IMU_PERIOD / 2, _TIME_CONSTANTS[_SLOW])
    return angle > _TILT_FACTOR * felt + _TILT_SLACK


@compiled
def _jitters_unfelt(jitter: Array) -> bool:
    """A body cannot vibrate unknown to its accelerometer, and no gyroscope's noise is that large in rad/s."""
    return math.sqrt(jitter[1]) > _JITTER_LEVER * math.sqrt(jitter[0]) + _JITTER_SLACK


@compiled
def _turns_as_felt(means: Array) -> bool:
    """Lateral acceleration is speed · yaw rate."""
    lateral, yaw = means[_FAST, 1] - means[_USUAL, 1], means[_FAST, 5] - means[_USUAL, 5]
    return abs(lateral) > _CLEAR_TURN and _SPEEDS[0] < lateral / yaw < _SPEEDS[1]
