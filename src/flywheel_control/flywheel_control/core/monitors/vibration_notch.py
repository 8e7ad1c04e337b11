"""Takes a strong vibration out of the readings that `response_check` demodulates, since it would mask the probe.

Evenly spaced samples of a sinusoid obey x[k] + x[k-2] = 2·cos(ω·T)·x[k-1]. A least-squares fit of that gives each
channel's frequency, which an adaptive notch follows. The notch is linear, so it cannot make a dead sensor respond.
"""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.core.monitors.response_probe import ResponseProbe
from flywheel_control.machine.axes import AXIS_OF_CHANNEL, CHANNEL_COUNT
from flywheel_control.records import Array, Record

_AVERAGING, _WIDTH = 0.15, 0.3  # of the loop's bandwidth
_STRONG = (2.0, 0.6)  # times the probe's amplitude, so that the probe itself never counts, and times its largest
_MEMORY = 0.3  # s, for which the probe keeps clear of a vibration that it has come to outweigh


class VibrationNotch(Record):
    period: Final[float]  # s
    averaging_rate: Final[float]  # 1/s
    width: Final[float]  # a filter coefficient
    frequency: float = 0.0  # rad/s, of the strongest vibration lately; 0 without one
    age: float = 0.0  # s, of that
    # For each channel.
    newest: Array = np.zeros(CHANNEL_COUNT)  # m
    earlier: Array = np.zeros((CHANNEL_COUNT, 2))  # at the last two tunings
    mean_square: Array = np.zeros(CHANNEL_COUNT)  # m², of x[k-1]
    mean_product: Array = np.zeros(CHANNEL_COUNT)  # of that and the mean of its neighbours
    least_square: Array = np.zeros(CHANNEL_COUNT)  # the mean square from which a vibration is strong
    turn_step: Array = np.zeros(CHANNEL_COUNT, complex)  # per sample; 0 without a strong vibration
    vibration: Array = np.zeros(CHANNEL_COUNT, complex)  # m
    correction: Array = np.ones(CHANNEL_COUNT, complex)  # undoes the notch at the probe's frequency


def new_vibration_notch(bandwidth: float, period: float) -> VibrationNotch:
    width = 1 - math.exp(-_WIDTH * bandwidth * period)
    return VibrationNotch(period=period, averaging_rate=_AVERAGING * bandwidth, width=width)


@compiled
def reset(notch: VibrationNotch) -> None:
    notch.frequency = 0.0
    for channel in range(CHANNEL_COUNT):
        notch.earlier[channel, 0] = notch.earlier[channel, 1] = 0.0
        notch.mean_square[channel] = notch.mean_product[channel] = 0.0
        _switch_off(notch, channel)


@compiled
def _switch_off(notch: VibrationNotch, channel: int) -> None:
    notch.turn_step[channel], notch.vibration[channel], notch.correction[channel] = 0.0, 0.0, 1.0


@compiled
def filtered(notch: VibrationNotch, channel: int, value: float) -> float:
    """Each sample, for a signal without a mean."""
    notch.newest[channel] = value
    value -= notch.vibration[channel].real
    notch.vibration[channel] = (notch.vibration[channel] + notch.width * value) * notch.turn_step[channel]
    return value


@compiled
def tune(notch: VibrationNotch, probe: ResponseProbe, dt: float) -> None:
    """At even intervals, of several to each of the probe's cycles."""
    strongest, tone = 0.0, probe.frequencies[probe.tone]
    notch.age += dt
    notch.frequency *= notch.age < _MEMORY
    for channel in range(CHANNEL_COUNT):
        _fit(notch, probe, channel, notch.averaging_rate * dt)
        square = notch.mean_square[channel]
        if square <= notch.least_square[channel]:
            _switch_off(notch, channel)
            continue
        frequency = math.acos(clamp(notch.mean_product[channel] / square, -1.0, 1.0)) / dt
        notch.turn_step[channel] = complex(math.cos(frequency * notch.period), math.sin(frequency * notch.period))
        lead = notch.width / notch.period * tone / (tone**2 - frequency**2)
        notch.correction[channel] = complex(1.0, -clamp(lead, -1.0, 1.0))
        if square > strongest:
            strongest, notch.frequency, notch.age = square, frequency, 0.0


@compiled
def _fit(notch: VibrationNotch, probe: ResponseProbe, channel: int, weight: float) -> None:
    newest, middle, oldest = notch.newest[channel], notch.earlier[channel, 0], notch.earlier[channel, 1]
    notch.earlier[channel, 0], notch.earlier[channel, 1] = newest, middle
    notch.mean_square[channel] += weight * (middle**2 - notch.mean_square[channel])
    notch.mean_product[channel] += weight * (middle * (newest + oldest) / 2 - notch.mean_product[channel])
    axis = AXIS_OF_CHANNEL[channel]
    least = ((_STRONG[0] * probe.motion[axis]) ** 2 + (_STRONG[1] * probe.largest[axis]) ** 2) / 2
    notch.least_square[channel] += weight * (least - notch.least_square[channel])
