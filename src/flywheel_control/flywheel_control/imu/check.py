"""Puts the resampled IMU stream in body axes and SI, removes the gyroscope's bias, and names what is wrong."""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import compiled, copy_into
from flywheel_control.imu import rate_unit
from flywheel_control.imu.rate_unit import RateUnit
from flywheel_control.imu.resampling import FROZEN_SAMPLES, IMU_PERIOD, IMU_PERIOD_NS
from flywheel_control.machine.mounting import body_from_sensor
from flywheel_control.records import Array, Record
from flywheel_control.units import GRAVITY

_GRAVITY_SAMPLES = round(2 / IMU_PERIOD)  # over which the mean specific force is gravity, near enough
_REST_SAMPLES = round(1 / IMU_PERIOD)
_RESTING_FORCE_SPREAD, _RESTING_RATE_SPREAD = 0.06, 0.006  # standard deviations that a moving vehicle exceeds
LARGEST_BIAS = 0.06  # rad/s; more is a real turn

# What a mean specific force says of a stream.
IN_SI, IN_G, NOT_GRAVITY, NOT_UPRIGHT = range(4)


class CheckState(Record):
    mounting: Array = np.zeros((6, 6))  # body axes from the sensor's
    stamp_ns: int = 0
    samples: int = 0
    mean_force: Array = np.zeros(3)
    finding: int = 0
    last: Array = np.zeros(6)
    repeats: int = 0
    sums: Array = np.zeros(6)  # over the present second
    squares: Array = np.zeros(6)
    rate_bias: Array = np.zeros(3)
    find_rate_unit: Final[bool]
    rate_unit: RateUnit = RateUnit()


class ImuCheck:
    def __init__(self, axes: str, *, find_rate_unit: bool = False) -> None:
        """`find_rate_unit` is for a stream whose rates nobody has yet shown to be in rad/s."""
        self._axes, self.state = axes, CheckState(mounting=body_from_sensor(axes), find_rate_unit=find_rate_unit)

    def correct(self, stamps_ns: Array, raw: Array) -> tuple[Array, Array]:
        """The samples as the networks need them, and which are usable: none while the stream contradicts gravity."""
        return corrected(self.state, stamps_ns, np.ascontiguousarray(raw, float))

    @property
    def rate_bias(self) -> Array:
        return self.state.rate_bias

    @property
    def error(self) -> str | None:
        """Why samples are being withheld."""
        x, y, z = self.state.mean_force.tolist()
        size = math.hypot(x, y, z)
        if self.state.finding == NOT_GRAVITY:
            return f"the mean specific force is {size:.3g}; expected 9.81 m/s², gravity included"
        if self.state.finding == NOT_UPRIGHT:
            return (
                f"gravity contradicts the mounting '{self._axes}': up reads ({x:.1f}, {y:.1f}, {z:.1f}) in body axes"
                f"{', as if upside down' if z < -0.5 * size else ''}. Correct imu.axes in the rig file"
            )
        return None

    @property
    def warning(self) -> str | None:
        if self.state.repeats >= FROZEN_SAMPLES:
            return "the IMU is frozen: its samples repeat exactly"
        units = ["acceleration in g, not m/s²"] if self.state.finding == IN_G else []
        units += ["angular rate in deg/s, not rad/s"] if self.state.rate_unit.in_degrees else []
        return f"the IMU reports {', and '.join(units)}; it is being converted" if units else None


@compiled
def judge_gravity(mean_force: Array) -> int:
    size = math.sqrt(mean_force[0] ** 2 + mean_force[1] ** 2 + mean_force[2] ** 2)
    in_g = 0.6 < size < 1.6
    if not in_g and not 0.4 * GRAVITY < size < 2.5 * GRAVITY:
        return NOT_GRAVITY
    return NOT_UPRIGHT if mean_force[2] < 0.5 * size else IN_G if in_g else IN_SI


@compiled
def corrected(state: CheckState, stamps_ns: Array, raw: Array) -> tuple[Array, Array]:
    samples, usable = np.zeros((len(raw), 6)), np.zeros(len(raw), np.bool_)
    for index, sample in enumerate(samples):
        for axis in range(6):
            for sensor_axis in range(6):
                sample[axis] += state.mounting[axis, sensor_axis] * raw[index, sensor_axis]
        if stamps_ns[index] != state.stamp_ns + IMU_PERIOD_NS:
            state.samples = state.repeats = 0
        state.stamp_ns, state.samples = stamps_ns[index], state.samples + 1
        for axis in range(3):
            state.mean_force[axis] += (sample[axis] - state.mean_force[axis]) / min(state.samples, _GRAVITY_SAMPLES)
        state.finding = judge_gravity(state.mean_force)
        usable[index] = state.finding <= IN_G
        if state.finding == IN_G:
            sample[:3] *= GRAVITY
        if state.find_rate_unit and (usable[index] or state.samples == 1):
            _convert_rate(state, sample)
        _learn_bias(state, sample)
        for axis in range(3):
            sample[3 + axis] -= state.rate_bias[axis]
    return samples, usable


@compiled
def _convert_rate(state: CheckState, sample: Array) -> None:
    was_in_degrees = state.rate_unit.in_degrees
    rate_unit.step(state.rate_unit, sample, state.samples)
    if state.rate_unit.in_degrees != was_in_degrees:
        state.rate_bias[:] = 0.0
    if state.rate_unit.in_degrees:
        sample[3:] *= math.pi / 180


@compiled
def _learn_bias(state: CheckState, sample: Array) -> None:
    is_first = state.samples % _REST_SAMPLES == 1
    repeats, at_rest = True, state.samples % _REST_SAMPLES == 0
    for axis in range(6):
        repeats &= sample[axis] == state.last[axis]
        state.sums[axis] = sample[axis] + (0.0 if is_first else state.sums[axis])
        state.squares[axis] = sample[axis] ** 2 + (0.0 if is_first else state.squares[axis])
        mean = state.sums[axis] / _REST_SAMPLES
        spread = _RESTING_FORCE_SPREAD if axis < 3 else _RESTING_RATE_SPREAD
        at_rest &= state.squares[axis] / _REST_SAMPLES - mean**2 < spread**2 and (axis < 3 or abs(mean) < LARGEST_BIAS)
    state.repeats = state.repeats + 1 if repeats else 0
    copy_into(state.last, sample)
    if at_rest:
        for axis in range(3):
            state.rate_bias[axis] = state.sums[3 + axis] / _REST_SAMPLES
