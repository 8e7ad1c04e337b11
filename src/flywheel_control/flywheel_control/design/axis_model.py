"""The linear model of one axis group under the law: which gains hold it, and what loss the sensors' noise causes.

The two tilts form one complex axis, in which positive frequencies are forward whirl and negative ones backward.
"""

import inspect
import math
from dataclasses import dataclass

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.core.controller.pid import integral_gain
from flywheel_control.design.pid_terms import term_responses
from flywheel_control.machine.axes import AXIAL, GROUP_COUNT, TILT
from flywheel_control.machine.modal_model import modal_model
from flywheel_control.machine.responses import actuator, lag
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

_LOWEST = 1 / 300  # rad/s for each Hz of the derivative's corner
_FREQUENCY_COUNT = 200
_AROUND_MODE = np.linspace(0.8, 1.2, 201)

# Radial and tilt gains both feed a bending mode, yet each group is checked alone.
_BENDING_MARGIN = 2.0

NO_CROSS = np.ones(3, complex)


@dataclass(frozen=True)
class AxisModel:
    """Responses at `frequencies`. Those of the law are [term, frequency]: what the P, I and D gains each multiply,
    after a first row for the rest.
    """

    inertia: float
    period: float
    frequency: Array
    open_loop: Array  # the characteristic function without the law
    closed_loop: Array  # the same with the law, scaled to tend to 1
    noise_to_loss: Array  # the law's output, over the closed loop, gives the coils' loss as a sum of squares

    def holds(self, p: Array, d: Array, max_sensitivity: float) -> Array:
        """For each pair, whether the loop is stable with at most that peak sensitivity."""
        weights = self._weights(p, d)
        least = np.abs(self.open_loop / max_sensitivity) ** 2
        return _holds(self.closed_loop.T.copy(), least, weights.reshape(-1, 4)).reshape(weights.shape[:-1])

    def sensitivity(self, p: Array, d: Array) -> Array:
        """Its size for each pair, at each frequency."""
        return np.abs(self.open_loop / (self._weights(p, d) @ self.closed_loop))

    def noise_loss(self, p: Array, d: Array) -> Array:
        """The mean loss (W) in all the group's coils."""
        weights = self._weights(p, d)
        return (np.abs((weights @ self.noise_to_loss) / (weights @ self.closed_loop)) ** 2).sum(axis=-1)

    def transmissibility(self, p: Array, d: Array, frequency: float) -> Array:
        """The force that the coils exert for each unit of a load, at the nearest of the model's frequencies."""
        at = np.abs(self.frequency - frequency).argmin()
        return np.abs(1 - self.open_loop[at] / (self._weights(p, d) * self.closed_loop[:, at]).sum(axis=-1))

    def _weights(self, p: Array, d: Array) -> Array:
        p, d = np.broadcast_arrays(np.asarray(p, float), np.asarray(d, float))
        return np.stack([np.ones_like(p), p, inspect.unwrap(integral_gain)(p, d, self.inertia), d], axis=-1)


@compiled
def _holds(basis: Array, least_square: Array, weights: Array) -> Array:
    """By the argument principle: a stable loop's characteristic function does not wind round zero.

    One that turns by a right angle between two frequencies has a pole too lightly damped to judge, and fails too.
    """
    holds, culprit = np.zeros(len(weights), np.bool_), 0
    for pair in range(len(weights)):
        p, i, d = weights[pair, 1], weights[pair, 2], weights[pair, 3]
        windings, before = 0, 1 + 0j
        for step in range(-1, len(basis)):
            at = culprit if step < 0 else step  # where a pair failed, its neighbour mostly does
            value = basis[at, 0] + p * basis[at, 1] + i * basis[at, 2] + d * basis[at, 3]
            if value.real**2 + value.imag**2 < least_square[at]:
                culprit = at
                break
            if step >= 0:
                if value.real * before.real + value.imag * before.imag <= 0:
                    break
                if value.real + before.real < 0:
                    windings += int(value.imag < 0) - int(before.imag < 0)
                before = value
        else:
            holds[pair] = windings == 0
    return holds


def frequencies(rig: Rig) -> Array:
    """Up to half the sample rate, and close together around the rig's resonances."""
    resonances = modal_model(rig).frequency[GROUP_COUNT:]
    spread = np.geomspace(_LOWEST * rig.derivative_corner, math.pi / rig.period, _FREQUENCY_COUNT)
    every = np.concatenate([spread, np.outer(resonances, _AROUND_MODE).ravel()])
    return np.unique(every[every <= math.pi / rig.period])


def axis_model(rig: Rig, group: int, speed: float = 0.0, cross: Array = NO_CROSS) -> AxisModel:
    """The model of a group. The rotor's speed (rad/s) and the law's cross-feedback matter to tilt alone."""
    model, bearing = modal_model(rig), rig.slowest_bearing(group)
    # Each bearing's part of the group's force, and each sensor's weight in the group's position.
    to_bearings, from_sensors = (
        np.linalg.inv(each[:, :GROUP_COUNT])[group] for each in (model.at_bearings, model.at_sensors)
    )
    pushed, sensed = to_bearings @ model.at_bearings, from_sensors @ model.at_sensors
    inertia, negative_stiffness = model.mass[group], bearing.kx * float(np.sum(model.at_bearings[:, group] ** 2))

    frequency = np.concatenate([-frequencies(rig)[::-1], frequencies(rig)])
    s, receptance = 1j * frequency, model.receptance(frequency, speed)
    motion = receptance @ (pushed * np.where(model.is_bending, _BENDING_MARGIN, 1))

    # The scale clears the rigid rotor's poles.
    scale = s / (inertia * (s + 0.05 / rig.period) ** 3 * receptance[:, group, group])
    open_loop = scale * (1 - negative_stiffness * motion @ pushed)
    around = actuator(rig, bearing, frequency) * lag(frequency, rig.displacement_sensor.bandwidth_hz)
    terms = term_responses(rig, group, frequency) * (cross if group == TILT else NO_CROSS)[:, None]
    law = np.vstack([np.full_like(s, negative_stiffness), terms])
    closed_loop = law * around * scale * (motion @ sensed)
    closed_loop[0] += open_loop

    decay = math.exp(-2 * math.pi * rig.amplifier.bandwidth_hz * rig.period)
    coil = (1 - decay) / (np.exp(s * rig.period) - decay) / bearing.ki
    noise = rig.displacement_sensor.noise_m**2 * (from_sensors @ from_sensors) * np.gradient(frequency) * rig.period
    loss = rig.amplifier.coil_resistance_ohm * (to_bearings @ to_bearings) * (1 if group == AXIAL else 2)
    noise_to_loss = law * open_loop * coil * np.sqrt(loss * noise / (2 * math.pi))
    return AxisModel(inertia, rig.period, frequency, open_loop, closed_loop, noise_to_loss)
