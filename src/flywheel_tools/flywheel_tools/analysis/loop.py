"""The loop at one speed, broken at one channel with the others closed, as ISO 14839-3 has it."""

import math
from dataclasses import dataclass

import numpy as np

from flywheel_control.core.controller.linear_form import StateSpace
from flywheel_control.design.linear_loop import swept_response
from flywheel_control.machine.rig import ZONE_LIMITS
from flywheel_control.records import Array
from flywheel_tools.analysis.poles import Poles, damping_ratio

ZONES = ZONE_LIMITS | {"C": 5.0, "D": math.inf}  # the peak sensitivity at which each ends

_SPREAD = np.geomspace(1e-4, 0.9999 * math.pi, 360)  # radians per sample
_RESOLVED = 0.15  # the damping ratio from which those show a peak
_ROUND_POLE = np.tan(np.linspace(-1.35, 1.35, 21))  # times its real part: even steps round its Nyquist circle


@dataclass(frozen=True)
class Margins:
    """Of one channel. A margin is infinite where nothing limits it."""

    peak_sensitivity: float
    peak_frequency: float  # rad/s
    gain_increase: float  # the factor by which the loop's gain may rise
    gain_decrease: float  # and fall, since the plant is unstable
    phase: float  # rad
    crossover: float  # rad/s, at which that is least
    disk: float  # α of the balanced disk margin, for gain and phase together


@dataclass(frozen=True)
class Loop:
    """Each response is from a channel to itself, [frequency, channel]."""

    speed: float  # rad/s
    poles: Poles
    frequency: Array  # rad/s
    controller: Array  # A/m, with its sign
    sensitivity: Array  # at the coils, where commissioning measures it
    sensitivity_at_sensors: Array

    @property
    def open_loop(self) -> Array:
        """With the sign of negative feedback, so that the critical point is −1."""
        return 1 / self.sensitivity - 1

    @property
    def peaks(self) -> Array:
        """Of each channel's sensitivity."""
        return np.abs(self.sensitivity).max(axis=0)

    @property
    def margins(self) -> list[Margins]:
        return [margins(self.frequency, each) for each in self.sensitivity.T]


def zone(peak_sensitivity: float) -> str:
    return next(name for name, limit in ZONES.items() if peak_sensitivity <= limit)


def loop_at(plant: StateSpace, controller: StateSpace, poles: Poles) -> Loop:
    frequency = _frequencies(plant, poles.values)
    p, k, unit = swept_response(plant, frequency), swept_response(controller, frequency), np.eye(len(plant.d))
    responses = k, np.linalg.inv(unit - k @ p), np.linalg.inv(unit - p @ k)
    return Loop(poles.speed, poles, frequency, *(each.diagonal(axis1=1, axis2=2).copy() for each in responses))


def plant_diagonal(plant: StateSpace) -> tuple[Array, Array]:
    """Frequencies (rad/s) that resolve it, and each channel's own response (m/A), [frequency, channel]."""
    frequency = _frequencies(plant, np.array([]))
    return frequency, swept_response(plant, frequency).diagonal(axis1=1, axis2=2)


def margins(frequency: Array, sensitivity: Array) -> Margins:
    """The crossings are found on S = 1/(1 + L), which is smooth where L has sharp resonances.

    L is real where S is, and |L| is 1 where the real part of S is ½.
    """
    real = _where_zero(sensitivity.imag, sensitivity.real)
    rises, falls = real[real > 1], real[real < 0]
    at_crossovers, crossovers = (_where_zero(sensitivity.real - 0.5, each) for each in (sensitivity, frequency))
    phases = np.append(np.abs(np.angle(1 - 1 / at_crossovers)), math.inf)
    return Margins(
        peak_sensitivity=float(np.abs(sensitivity).max()),
        peak_frequency=float(frequency[np.abs(sensitivity).argmax()]),
        gain_increase=float(np.min(rises / (rises - 1), initial=math.inf)),
        gain_decrease=float(np.min((falls - 1) / falls, initial=math.inf)),
        phase=float(phases.min()),
        crossover=float(np.append(crossovers, math.nan)[phases.argmin()]),
        disk=float(1 / np.abs(sensitivity - 0.5).max()),
    )


def _where_zero(signal: Array, values: Array) -> Array:
    """The values, interpolated to where the signal changes its sign."""
    at = np.flatnonzero(signal[:-1] * signal[1:] < 0)
    return values[at] + signal[at] / (signal[at] - signal[at + 1]) * (values[at + 1] - values[at])


def _frequencies(plant: StateSpace, closed_loop_poles: Array) -> Array:
    """Up to half the sample rate, and close together round each sharp resonance of the plant and the closed loop."""
    of_plant = np.linalg.eigvals(plant.a).astype(complex)
    every = np.append(closed_loop_poles, np.log(of_plant[of_plant.imag > 0]) / plant.period)
    sharp = every[np.abs(damping_ratio(every)) < _RESOLVED]
    widths = np.maximum(np.abs(sharp.real), 1e-4 * sharp.imag)  # a free rotor's nutation has no damping
    spread, near = _SPREAD / plant.period, (sharp.imag + np.outer(_ROUND_POLE + 0.01, widths)).ravel()
    return np.unique(np.append(spread, near[(spread[0] < near) & (near < spread[-1])]).round(2))
