"""Turns a source down while its lag would make it add to the load, as it does to a fast vibration.

A filter that cancels slow loads must amplify some faster ones, by Bode's integral. So the force that would reach the
rotor is correlated with the observed load. Both are rates of change behind the observer's lags, which weights them much
as the rotor's displacement does. A fraction of up to twice their regression coefficient leaves less than the load.
"""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.machine.axes import AXIS_COUNT, FIRST_AXIS, GROUP_COUNT, GROUP_OF_AXIS, LAST_AXIS
from flywheel_control.machine.responses import actuator_lag
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record

_LAGS = 3  # in series, for the actuator's
_MEMORY, _RECENT = 0.04, 0.02  # s
_CHANCE = 0.04  # the correlation coefficient that unbalance or noise may hide
_HELPS = 0.8  # the regression coefficient from which a source returns quickly
_QUICK_RETURN, _SLOW_RETURN = 0.005, 0.6  # s
_HARMLESS = 1.0  # 1/s: an RMS rate of change, in fractions of the bearings' largest force
_MARGIN = 1.9  # times the regression coefficient, so that a source that helps is fed in full


class Attenuation(Record):
    coefficient: Final[Array] = np.zeros(GROUP_COUNT)
    lagged: Array = np.zeros((_LAGS, AXIS_COUNT))
    correlation: Array = np.zeros(GROUP_COUNT)
    mean_square: Array = np.zeros(GROUP_COUNT)
    load_mean_square: Array = np.zeros(GROUP_COUNT)
    recent: Array = np.zeros(AXIS_COUNT)  # the force of the last few cycles, before it is turned down
    fraction: Array = np.ones(GROUP_COUNT)


def new_attenuation(rig: Rig) -> Attenuation:
    lags = np.array([actuator_lag(rig, rig.slowest_bearing(group)) for group in range(GROUP_COUNT)])
    return Attenuation(coefficient=rig.period / (rig.period + lags / _LAGS))


@compiled
def note(attenuation: Attenuation, axis: int, asked_change: float, observed_change: float, dt: float) -> None:
    group, fed = GROUP_OF_AXIS[axis], asked_change / dt
    for stage in range(_LAGS):
        attenuation.lagged[stage, axis] += attenuation.coefficient[group] * (fed - attenuation.lagged[stage, axis])
        fed = attenuation.lagged[stage, axis]
    attenuation.correlation[group] += fed * observed_change / _MEMORY
    attenuation.mean_square[group] += fed**2 * dt / _MEMORY
    attenuation.load_mean_square[group] += observed_change**2 / (dt * _MEMORY)


@compiled
def apply(attenuation: Attenuation, change: Array, dt: float) -> None:
    """To each axis's change of force, after its `note`. What a vibration has just been fed is taken back too."""
    for group in range(GROUP_COUNT):
        correlation, mean_square = attenuation.correlation[group], attenuation.mean_square[group]
        chance = _CHANCE * math.sqrt(mean_square * attenuation.load_mean_square[group])
        regression = (correlation + _HARMLESS**2) / (mean_square + _HARMLESS**2)
        at_best = regression + chance / (mean_square + _HARMLESS**2)
        before, return_time = attenuation.fraction[group], _QUICK_RETURN if regression > _HELPS else _SLOW_RETURN
        fraction = attenuation.fraction[group] = clamp(_MARGIN * at_best, 0.0, min(before + dt / return_time, 1.0))
        attenuation.correlation[group] = correlation * (1 - dt / _MEMORY)
        attenuation.mean_square[group] = mean_square * (1 - dt / _MEMORY)
        attenuation.load_mean_square[group] *= 1 - dt / _MEMORY
        for axis in range(FIRST_AXIS[group], LAST_AXIS[group] + 1):
            recent = attenuation.recent[axis]
            attenuation.recent[axis] = recent * (1 - dt / _RECENT) + change[axis]
            change[axis] = fraction * change[axis] + (fraction - before) * recent
