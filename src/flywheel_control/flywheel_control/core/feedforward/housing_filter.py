"""Predicts the housing's motion from the link's sensors, across their lag and the actuators'.

A housing on its mount also moves with the bearings' own force, which closes a second loop. So the filter must attenuate
strongly from just below the mount's resonance upwards. It is a chain of lags, whose outputs are weighted to do both.
"""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.link.frames import HOUSING_MOTION_VALID, SensorFrame
from flywheel_control.machine.axes import AXIS_COUNT, GROUP_OF_AXIS, TILT, TILT_X, TRANSLATION_COUNT
from flywheel_control.machine.responses import actuator, lag
from flywheel_control.machine.rig import SOFT_MOUNT_HZ, Rig
from flywheel_control.records import Array, Record
from flywheel_control.units import GRAVITY

STAGES = 8

# What is allowed for where the rig file describes no housing.
_ASSUMED_MOUNT_HZ, _ASSUMED_MASS_RATIO, _ASSUMED_DAMPING = 500.0, 0.75, 0.02

_STAGE_CORNER, _STOP_BAND = 0.9, 0.8  # of the mount's frequency
_STOP_WEIGHT = 0.3  # the weight of the response above that, for the assumed mount
_DESCRIBED_STOP_WEIGHT = 1.5  # for the same mount where there is known to be one, so that it stays in zone A
# Round the resonance, a little force a quarter-turn behind the acceleration damps the mount, where D does the opposite.
_DAMPING, _DAMPED_SPAN = 0.2, 0.25  # the gain, and the span in the frequency's logarithm
_NOISE_WEIGHT, _TILT_NOISE_WEIGHT = 0.002, 0.1  # and below it. Tilt needs the rate's derivative, which is noisy.
_ROAD_CORNER_HZ, _LOOP_CORNER_HZ = 30.0, 60.0  # above these, an error moves the rotor less
_TILT_CORNER_HZ = 10.0  # a body pitches and rolls more slowly than it is jolted

_LARGEST_LOAD = 1.2  # of what the bearings can hold; no feedforward helps beyond that
_LARGEST_RATE = 10.0  # rad/s
_FROZEN_TIME = 0.004  # s
_LONGEST_GAP = 0.006  # s, that is bridged by a straight line


class HousingFilter(Record):
    period: Final[float] = 0.0
    smoothing: Final[float] = 0.0
    weights: Final[Array] = np.zeros((STAGES, AXIS_COUNT))
    largest: Final[Array] = np.zeros(AXIS_COUNT)  # reading
    working: bool = False
    unchanged_time: float = 0.0
    reading: Array = np.zeros(AXIS_COUNT)  # specific force, then the rates about x and y
    stages: Array = np.zeros((STAGES + 1, AXIS_COUNT))  # the first is the input
    predicted: Array = np.zeros(AXIS_COUNT)
    slope: Array = np.zeros(AXIS_COUNT)  # the result: how fast the prediction changes


def new_housing_filter(rig: Rig, attenuation: float = 1.0) -> HousingFilter:
    """`attenuation` multiplies the weight of the stop band."""
    if (sensors := rig.housing_sensors) is None:
        return HousingFilter()
    mount_hz, stop_weight = _ASSUMED_MOUNT_HZ, _STOP_WEIGHT
    stiff_mounts = [mount for mount in rig.mounts if mount and mount.frequency_hz >= SOFT_MOUNT_HZ]
    if rig.housing and stiff_mounts:
        peak = max(rig.inertias / rig.housing.inertias) / min(mount.damping_ratio for mount in stiff_mounts)
        mount_hz = min(mount.frequency_hz for mount in stiff_mounts)
        stop_weight = _DESCRIBED_STOP_WEIGHT * peak / (_ASSUMED_MASS_RATIO / _ASSUMED_DAMPING)
    smoothing = 1 - math.exp(-2 * math.pi * _STAGE_CORNER * min(mount_hz, _ASSUMED_MOUNT_HZ) * rig.period)

    hertz = np.geomspace(1, 0.5 / rig.period, 400)
    frequency, width = 2 * math.pi * hertz, np.sqrt(np.gradient(hertz))
    stage = smoothing / (1 - (1 - smoothing) * np.exp(-1j * frequency * rig.period))
    sensed = lag(frequency, sensors.bandwidth_hz) * np.exp(-1j * frequency * sensors.latency_s)

    damping = -1j * _DAMPING * np.exp(-((np.log(hertz / mount_hz) / _DAMPED_SPAN) ** 2))

    weights = np.zeros((STAGES, AXIS_COUNT))
    for axis, group in enumerate(GROUP_OF_AXIS):
        to_force = sensed * actuator(rig, rig.slowest_bearing(group), frequency)
        responses = to_force[:, None] * stage[:, None] ** np.arange(2, STAGES + 1)  # one lag alone rolls off too slowly
        noise = _TILT_NOISE_WEIGHT if group == TILT else _NOISE_WEIGHT
        quiet = width * np.where(hertz >= _STOP_BAND * mount_hz, attenuation * max(stop_weight, noise), noise)
        road_corner_hz = _TILT_CORNER_HZ if group == TILT else _ROAD_CORNER_HZ
        following = width / np.sqrt((1 + (hertz / road_corner_hz) ** 2) * (1 + (hertz / _LOOP_CORNER_HZ) ** 4))
        rows = np.vstack([responses * following[:, None], responses * quiet[:, None]])
        weights[1:, axis] = fit(rows, np.concatenate([following, damping * quiet]))
    weights /= weights.sum(axis=0)  # a steady load is fed in full
    largest = [
        *(GRAVITY + _LARGEST_LOAD * rig.largest_forces[:TRANSLATION_COUNT] / rig.rotor.mass_kg),
        _LARGEST_RATE,
        _LARGEST_RATE,
    ]
    return HousingFilter(period=rig.period, smoothing=smoothing, weights=weights, largest=np.array(largest))


def fit(responses: Array, wanted: Array) -> Array:
    """Real weights for the columns, by least squares. Rows beyond those of `wanted` are wanted to be zero."""
    padded = np.zeros((len(responses), *wanted.shape[1:]), complex)
    padded[: len(wanted)] = wanted
    rows = np.vstack([responses.real, responses.imag])
    return np.linalg.lstsq(rows, np.concatenate([padded.real, padded.imag]), rcond=None)[0]


@compiled
def step(housing: HousingFilter, frame: SensorFrame, dt: float) -> None:
    was_working, housing.working = housing.working, _is_working(housing, frame, dt)
    if not housing.working:
        return
    carries_on = was_working and dt <= _LONGEST_GAP
    if not carries_on:
        for axis in range(AXIS_COUNT):
            for stage in range(STAGES + 1):
                housing.stages[stage, axis] = housing_reading(frame, axis)
    for to_go in range(max(round(dt / housing.period), 1) if carries_on else 0, 0, -1):
        for axis in range(AXIS_COUNT):
            housing.stages[0, axis] += (housing_reading(frame, axis) - housing.stages[0, axis]) / to_go
        for stage in range(STAGES):
            for axis in range(AXIS_COUNT):
                change = housing.stages[stage, axis] - housing.stages[stage + 1, axis]
                housing.stages[stage + 1, axis] += housing.smoothing * change
    for axis in range(AXIS_COUNT):
        predicted = 0.0
        for stage in range(STAGES):
            predicted += housing.weights[stage, axis] * housing.stages[stage + 1, axis]
        housing.slope[axis] = (predicted - housing.predicted[axis]) / dt if carries_on else 0.0
        housing.predicted[axis], housing.reading[axis] = predicted, housing_reading(frame, axis)


@compiled
def housing_reading(frame: SensorFrame, axis: int) -> float:
    return float(frame.specific_force[axis] if axis < TRANSLATION_COUNT else frame.angular_rate[axis - TILT_X])


@compiled
def _is_working(housing: HousingFilter, frame: SensorFrame, dt: float) -> bool:
    possible, changed, blank = frame.flag_bits & HOUSING_MOTION_VALID != 0, False, True
    for axis in range(AXIS_COUNT):
        reading = housing_reading(frame, axis)
        possible &= abs(reading) < housing.largest[axis]  # false for NaN
        changed |= reading != housing.reading[axis]
        blank &= reading == 0
    housing.unchanged_time = 0.0 if changed else housing.unchanged_time + dt
    return possible and not blank and housing.unchanged_time < _FROZEN_TIME
