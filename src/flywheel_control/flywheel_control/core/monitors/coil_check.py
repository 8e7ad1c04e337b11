"""Checks that the amplifiers deliver what they are told, that their currents are measured, and that coils stay cool."""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.core.faults import Fault, Faults, watch, watch_signals
from flywheel_control.link.frames import AMPLIFIER_FAULT, AMPLIFIERS_ON, SensorFrame
from flywheel_control.machine.axes import CHANNEL_COUNT
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record

_SMOOTHING_TIME = 0.01  # s
_FOLLOWING_ERROR = 0.3  # of the current limit
_START_TIME = 0.1  # s, for amplifiers to come on
_HOT, _COOLED = 0.8, 0.4  # of the I²t budget; what is left above _HOT is for the spin-down

# The commands always vary a little, so the measured current is regressed on them, in blocks and without their mean.
_BLOCK, _MEAN_TIME, _REGRESSION_TIME = 0.002, 0.02, 0.15  # s
_LEAST_GAIN, _MOST_GAIN = 0.4, 2.0
_LEAST_VARIATION = 1e-3  # of the current limit
_COMMANDED, _MEASURED = range(2)


class CoilCheck(Record):
    max_current: Final[float]
    continuous_square: Final[float]  # A²
    budget: Final[float]  # A²s
    heat: Array = np.zeros(CHANNEL_COUNT)  # of the budget
    following_error: Array = np.zeros(CHANNEL_COUNT)
    enabled_time: float = 0.0
    block_time: float = 0.0
    regressed_time: float = 0.0
    block_sum: Array = np.zeros((2, CHANNEL_COUNT))
    recent_mean: Array = np.zeros((2, CHANNEL_COUNT))
    variance: Array = np.zeros((2, CHANNEL_COUNT))
    covariance: Array = np.zeros(CHANNEL_COUNT)
    # The results, as channels.
    hot: int = 0
    not_following: int = 0
    wrong_gain: int = 0


def heat_budget(rig: Rig) -> float:
    """The I²t (A²s) that a coil may take above its continuous rating."""
    amplifier = rig.amplifier
    return (amplifier.max_current_a**2 - amplifier.continuous_current_a**2) * amplifier.max_current_time_s or math.inf


def new_coil_check(rig: Rig) -> CoilCheck:
    amplifier = rig.amplifier
    return CoilCheck(
        max_current=amplifier.max_current_a,
        continuous_square=amplifier.continuous_current_a**2,
        budget=heat_budget(rig),
    )


@compiled
def step(check: CoilCheck, faults: Faults, frame: SensorFrame, commanded: Array, enabled: bool, dt: float) -> None:
    check.enabled_time = check.enabled_time + dt if enabled else 0.0
    has_started, is_on = check.enabled_time >= _START_TIME, frame.flag_bits & AMPLIFIERS_ON != 0
    per_budget, smoothing = dt / check.budget, min(dt / _SMOOTHING_TIME, 1.0)
    hot = not_finite = check.not_following = 0
    for channel in range(CHANNEL_COUNT):
        current = clamp(frame.current[channel], -2 * check.max_current, 2 * check.max_current)
        if not math.isfinite(frame.current[channel]):
            current, not_finite = commanded[channel], not_finite | 1 << channel
        heating = (current**2 - check.continuous_square) * per_budget
        check.heat[channel] = max(check.heat[channel] + heating, 0.0)
        hot |= (check.heat[channel] > (_COOLED if check.hot >> channel & 1 else _HOT)) << channel
        error = check.following_error[channel]
        check.following_error[channel] += (commanded[channel] - current - error) * smoothing
        check.not_following |= (has_started and abs(error) > _FOLLOWING_ERROR * check.max_current) << channel
        check.block_sum[_COMMANDED, channel] += commanded[channel] * dt
        check.block_sum[_MEASURED, channel] += current * dt
    check.hot = hot
    watch_signals(faults, Fault.OVERHEATED_COIL, hot, dt)

    faults.signals[Fault.AMPLIFIER.value] |= check.not_following if is_on else 0
    failing = check.not_following != 0 or (has_started and not is_on) or frame.flag_bits & AMPLIFIER_FAULT != 0
    watch(faults, Fault.AMPLIFIER, failing, dt)

    check.block_time += dt
    if check.block_time >= _BLOCK:
        _regress(check, has_started and not failing)
    watch_signals(faults, Fault.CURRENT_SENSOR, not_finite | check.wrong_gain, dt)


@compiled
def _regress(check: CoilCheck, amplifiers_work: bool) -> None:
    """A dead amplifier lets its axis go, and soon fails to follow. A dead current sensor shows only here."""
    check.wrong_gain, fraction = 0, _BLOCK / _REGRESSION_TIME
    check.regressed_time = (check.regressed_time + _BLOCK) * amplifiers_work
    for channel in range(CHANNEL_COUNT):
        commanded, measured = _variation(check, _COMMANDED, channel), _variation(check, _MEASURED, channel)
        if not amplifiers_work:
            check.variance[_COMMANDED, channel] = check.variance[_MEASURED, channel] = check.covariance[channel] = 0.0
            continue
        check.variance[_COMMANDED, channel] += fraction * (commanded**2 - check.variance[_COMMANDED, channel])
        check.variance[_MEASURED, channel] += fraction * (measured**2 - check.variance[_MEASURED, channel])
        check.covariance[channel] += fraction * (commanded * measured - check.covariance[channel])
        variance = check.variance[_COMMANDED, channel]
        if check.regressed_time > _REGRESSION_TIME and variance > (_LEAST_VARIATION * check.max_current) ** 2:
            gain = check.covariance[channel] / variance
            noise = math.sqrt(max(check.variance[_MEASURED, channel] / variance - gain**2, 0.0))
            check.wrong_gain |= (not _LEAST_GAIN - noise < gain < _MOST_GAIN + noise) << channel
    check.block_time = 0.0


@compiled
def _variation(check: CoilCheck, kind: int, channel: int) -> float:
    """The block's mean current, less the recent mean. At most 2 % of the limit, so that no one jolt decides."""
    variation = check.block_sum[kind, channel] / check.block_time - check.recent_mean[kind, channel]
    check.block_sum[kind, channel] = 0.0
    check.recent_mean[kind, channel] += variation * _BLOCK / _MEAN_TIME
    return clamp(variation, -0.02 * check.max_current, 0.02 * check.max_current)
