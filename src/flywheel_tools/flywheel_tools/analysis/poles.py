"""Poles with their direction of whirl, and the critical speeds at which a forward one meets the rotor's speed."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import scipy

from flywheel_control.core.controller.linear_form import StateSpace
from flywheel_control.machine.axes import AXIAL_BEARING, RADIAL_CHANNEL_COUNT
from flywheel_control.machine.modal_model import RIGHT_ANGLE, modal_model
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

RESONANT_BELOW = 0.5**0.5  # the damping ratio from which a mode has no peak

# Where forward and backward whirl share a pole, any mix of them is an eigenvector. Turning the sensors parts them.
_TURN = 1e-7  # rad
_REFINEMENTS = 3
_DELAY_POLE = 1e-3  # |z|; smaller ones only stand for delays


class Whirl(IntEnum):
    FORWARD = 1
    BACKWARD = -1
    AXIAL = 0


@dataclass(frozen=True)
class Poles:
    """The closed loop's at one speed. Of each conjugate pair, only the upper one."""

    speed: float  # rad/s
    values: Array  # rad/s: ln(z) over the period
    whirl: Array

    @property
    def is_stable(self) -> bool:
        return bool((self.values.real < 0).all())


@dataclass(frozen=True)
class CriticalSpeed:
    speed: float  # rad/s
    damping_ratio: float


def damping_ratio(poles: Array) -> Array:
    return -np.cos(np.angle(poles))


def whirl_poles(plant: StateSpace, controller: StateSpace, speed: float) -> Poles:
    """In positive feedback. The direction is that of the orbits at the sensors."""
    turn = np.eye(len(plant.c))
    turn[:RADIAL_CHANNEL_COUNT, :RADIAL_CHANNEL_COUNT] += _TURN * np.kron(np.eye(2), RIGHT_ANGLE)
    sensed = turn @ plant.c
    closed = [
        [plant.a + plant.b @ controller.d @ sensed, plant.b @ controller.c],
        [controller.b @ sensed, controller.a],
    ]
    values, vectors = np.linalg.eig(np.block(closed))
    kept = (values.imag >= 0) & (np.abs(values) > _DELAY_POLE)
    radial, axial = np.split(plant.c @ vectors[: len(plant.a), kept], [RADIAL_CHANNEL_COUNT])
    x, y = radial[::2], radial[1::2]
    sizes = [np.linalg.norm(each, axis=0) for each in (x + 1j * y, x - 1j * y, axial)]
    return Poles(speed, np.log(values[kept].astype(complex)) / plant.period, np.array(Whirl)[np.argmax(sizes, axis=0)])


def critical_speeds(poles_at: Callable[[float], Poles], speeds: Array) -> list[CriticalSpeed]:
    """Searched between these speeds. Unbalance turns with the rotor, so it excites only forward whirl."""
    for _ in range(_REFINEMENTS):
        found = _crossings([poles_at(speed) for speed in speeds])
        speeds = np.union1d(speeds, np.outer([each.speed for each in found], [0.99, 1.01]).clip(max=speeds[-1]))
    return found


def _crossings(sweep: list[Poles]) -> list[CriticalSpeed]:
    found = []
    for slower, faster in itertools.pairwise(sweep):
        before, after = (
            each.values[(each.whirl == Whirl.FORWARD) & (each.values.imag > 0)] for each in (slower, faster)
        )
        pairs = scipy.optimize.linear_sum_assignment(np.abs(np.log(before[:, None] / after)))
        for start, end in zip(before[pairs[0]], after[pairs[1]], strict=True):
            ahead, behind = start.imag - slower.speed, faster.speed - end.imag
            if (ahead > 0) == (behind >= 0):
                pole = start + ahead / (ahead + behind) * (end - start)
                found.append(CriticalSpeed(float(pole.imag), float(damping_ratio(pole))))
    return sorted((each for each in found if each.damping_ratio < RESONANT_BELOW), key=lambda each: each.speed)


def free_whirl(rig: Rig, speeds: Array) -> Array:
    """The undamped lateral frequencies (rad/s) without any bearing force, [speed, mode]. Backward ones are negative."""
    model = modal_model(rig)
    lateral = model.at_bearings[AXIAL_BEARING] == 0
    root_mass, natural = np.sqrt(model.mass[lateral]), np.diag(model.frequency[lateral])
    gyroscopic = model.gyroscopic[np.ix_(lateral, lateral)] / np.outer(root_mass, root_mass)
    # The roots of K + ω·Ω·G − ω²·M, as a symmetric eigenproblem.
    return np.linalg.eigvalsh([np.block([[0 * natural, natural], [natural, each * gyroscopic]]) for each in speeds])
