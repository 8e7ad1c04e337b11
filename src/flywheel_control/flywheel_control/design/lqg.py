"""An observer and state feedback for the lateral plant at one speed, from a few weights, and their closed loop."""

import math
from dataclasses import dataclass

import numpy as np

from flywheel_control.core.controller.linear_form import StateSpace
from flywheel_control.design.lateral_plant import LateralPlant, Variation, lateral_plant
from flywheel_control.machine.axes import RADIAL, TILT
from flywheel_control.machine.responses import lag
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

_RATE, _MODAL = 2, 7  # places among the weights
_QUIET_MOUNT = 0.01  # a weight of noise that is as good as none
_BANDS = (0, *np.geomspace(0.01, 1.5, 10))  # their lower ends, in radians per sample
_DOUBLINGS = 30  # each doubles the horizon


@dataclass(frozen=True)
class Lqg:
    """x̂ = x + L·(y − C·x), u = −K·x̂ and x⁺ = A·x̂ + B·u. The last two states are a steady load on each axis."""

    a: Array
    b: Array
    c: Array
    observer_gain: Array  # L
    feedback: Array  # K

    def law(self, plant: LateralPlant) -> StateSpace:
        """With the allocation: from the readings to the bearings' forces, with the sign of negative feedback."""
        kept, reads = np.eye(len(self.a)) - self.observer_gain @ self.c, self.observer_gain @ plant.to_axes
        steps, pushes = self.a - self.b @ self.feedback, plant.to_bearings @ self.feedback
        return StateSpace(
            steps @ kept, steps @ reads, pushes @ kept, pushes @ reads + plant.cancellation, plant.system.period
        )


def first_weights(rig: Rig) -> list[Array]:
    """Sets from which a search may start, as logarithms, in the order in which `lqg` unpacks them."""
    modes, mounts = len(rig.rotor.bending_modes), bool(rig.mounts[RADIAL]) + bool(rig.mounts[TILT])
    starts = (
        ((0.5, 0.5, 0.3, 30, 30, 0.005), _QUIET_MOUNT),
        ((2, 0.5, 2, 30, 150, 0.002), 100),
        ((0.15, 0.15, 0.3, 6, 6, 0.001), 100),
    )
    return [np.log([*rigid, 0.01, *[0.5] * modes, *[10] * modes, *[mount] * mounts]) for rigid, mount in starts]


def modelled(rig: Rig, log_weights: Array) -> Variation:
    """An observer that relies on the housing's mass tolerates a heavier one than its model's, but hardly a lighter."""
    relies = (np.exp(log_weights[_MODAL + 2 * len(rig.rotor.bending_modes) :]) < 100 * _QUIET_MOUNT).all()
    return Variation(housing=0.75 if relies else 1.0)


def contact_weights(rig: Rig, log_weights: Array) -> Array:
    """For a rotor that bounces on its backup bearings with saturated currents, where the usual loop may ring for ever.

    The rigid rotor gets more damping. The observer trusts the readings more than a model that knows no contact, and is
    slow to take the contact's force for a steady load.
    """
    modes = len(rig.rotor.bending_modes)
    weights = log_weights.copy()
    weights[: _MODAL + 2 * modes] += np.log([1, 1, 1, 3, 3, 0.05, 1, *[0.5] * modes, *[3] * modes])
    weights[_RATE] = max(weights[_RATE], math.log(0.7))
    return weights


def lqg(rig: Rig, speed: float, log_weights: Array) -> Lqg:
    positions, (rate,), forces, (load_drift,), (damping,), modal = np.split(np.exp(log_weights), [2, 3, 5, 6, 7])
    modal_rates, modal_forces = np.split(modal, [len(rig.rotor.bending_modes)])
    # A model with more damping than the rotor has gives wider filters, which tolerate an error in the frequencies.
    plant = lateral_plant(rig, speed, modelled(rig, log_weights), damping)
    (a, b, c), modes = plant.allocated, plant.relative.shape[1]
    unit, step = np.eye(len(a)), plant.frequency_scale * rig.period
    velocities = unit[modes : 2 * modes]
    bending = velocities[plant.bending_modes]

    costs = np.vstack([positions[:, None] * c, rate * plant.relative @ velocities, modal_rates[:, None] * bending])
    cost_to_go = _riccati(a, b, costs.conj().T @ costs)
    feedback = np.linalg.solve(np.eye(2) + b.conj().T @ cost_to_go @ b, b.conj().T @ cost_to_go @ a)

    a, c = np.block([[a, b], [np.zeros((2, len(a))), np.eye(2)]]), np.pad(c, ((0, 0), (0, 2)))
    # With noise on the mounts, the observer does not rely on the housing's mass.
    shaken = np.vstack([bending, velocities[plant.mount_modes]])
    noises = np.hstack([b * forces, step * shaken.T * modal_forces])
    noise = np.zeros_like(a)
    noise[:-2, :-2], noise[-2:, -2:] = noises @ noises.conj().T, np.diag(load_drift * forces) ** 2
    covariance = _riccati(a.conj().T, c.conj().T, noise)
    gain = covariance @ c.conj().T @ np.linalg.inv(c @ covariance @ c.conj().T + np.eye(2))
    return Lqg(a, np.pad(b, ((0, 2), (0, 0))), c, gain, np.hstack([feedback, np.eye(2)]))


def _riccati(a: Array, b: Array, q: Array) -> Array:
    """The discrete algebraic equation with R = I, by doubling, which the search needs for its speed."""
    g, unit = b @ b.conj().T, np.eye(len(a))
    for _ in range(_DOUBLINGS):
        solved_a, solved_g = np.hsplit(np.linalg.solve(unit + g @ q, np.hstack([a, g])), 2)
        growth = a.conj().T @ q @ solved_a
        a, g, q = a @ solved_a, g + a @ solved_g @ a.conj().T, q + growth
        if np.abs(growth).max() < 1e-11 * np.abs(q).max():
            break
    return q


def closed_loop_poles(plant: StateSpace, law: StateSpace) -> Array:
    """In rad/s, without those that only stand for delays."""
    a = np.block([[plant.a - plant.b @ law.d @ plant.c, -plant.b @ law.c], [law.b @ plant.c, law.a]])
    poles = np.linalg.eigvals(a)
    return np.log(poles[np.abs(poles) > 0.1]) / plant.period


def least_damping(poles: Array) -> float:
    return float((-poles.real / np.abs(poles)).min())


@dataclass(frozen=True)
class LoopFigures:
    peak_sensitivity: float  # of any channel, at the coils or at the sensors
    peak_frequency: float  # rad/s
    band_peaks: Array  # the same in each band of frequency, which gives a search smoother constraints
    compliance: float  # the H2 norm from a force at the bearings to the readings, scaled
    noise_gain: Array  # [bearing]: RMS force per RMS noise, scaled
    noise_rate_gain: Array  # the same for the force's rate of change, in 1/s


def loop_figures(rig: Rig, plant: StateSpace, law: StateSpace, poles: Array, slow: float = 0.0) -> LoopFigures:
    """On a grid that resolves each of the closed loop's poles. Below `slow` (rad/s), compliance is that to a step."""
    light = poles[np.abs(poles.real) < 0.05 * np.abs(poles.imag)]
    near = np.abs(light.imag[:, None] + light.real[:, None] * np.array([-4, -2, -1, -0.5, 0, 0.5, 1, 2, 4]))
    positive = np.unique(np.append(np.geomspace(3e-4, math.pi, 220) / rig.period, near))
    frequency = np.stack([positive, -positive]).ravel()
    p, k = plant.quick_response(frequency), law.quick_response(frequency)
    at_coils, at_sensors = _inverse(np.eye(2) + k @ p), _inverse(np.eye(2) + p @ k)
    forward, backward = np.split(np.hstack([each.diagonal(axis1=1, axis2=2) for each in (at_coils, at_sensors)]), 2)
    sensitivity, widths = np.abs(forward + backward.conj()).max(axis=1) / 2, np.tile(np.gradient(positive), 2)
    amplifier = lag(frequency, rig.amplifier.bandwidth_hz)[:, None, None]
    noise = (np.abs(amplifier * k @ at_sensors) ** 2).sum(axis=2) * widths[:, None] * rig.period / (2 * math.pi)
    return LoopFigures(
        peak_sensitivity=float(sensitivity.max()),
        peak_frequency=float(positive[sensitivity.argmax()]),
        band_peaks=np.maximum.reduceat(sensitivity, np.searchsorted(positive * rig.period, _BANDS)),
        compliance=math.sqrt((np.abs(at_sensors @ p) ** 2).sum(axis=(1, 2)) @ (widths * (1 + (slow / frequency) ** 2))),
        noise_gain=np.sqrt(noise.sum(axis=0)),
        noise_rate_gain=np.sqrt(frequency**2 @ noise),
    )


def _inverse(matrices: Array) -> Array:
    """Of many 2 by 2 matrices, for which LAPACK's overhead would be most of the time."""
    (a, b), (c, d) = matrices.transpose(1, 2, 0)
    return np.array([[d, -b], [-c, a]]).transpose(2, 0, 1) / (a * d - b * c)[:, None, None]
