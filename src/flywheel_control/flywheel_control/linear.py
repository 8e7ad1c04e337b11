"""The sampled linear model of one axis group under the law: its stability, peak sensitivity and noise loss.

The two tilts form one complex axis, in which positive frequencies are forward whirl and negative ones backward. Every
function takes arrays of P and D, and answers for each pair.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm

from flywheel_control.compiled import Array
from flywheel_control.law import AXIAL, INTEGRAL_RATIO, RADIAL, TILT, derivative_corner
from flywheel_control.rig import Rig

# Radians per sample, both directions of whirl.
_ANGLES = np.concatenate([-np.geomspace(math.pi, 1e-3, 300), np.geomspace(1e-3, math.pi, 300)])

# Per sample. A pole that decays more slowly could hide its peak between the frequencies above.
_LEAST_DECAY = 1e-3


@dataclass(frozen=True)
class AxisModel:
    """Polynomials in z, highest power first. `position` and `coil_force` over `poles` answer a commanded force."""

    inertia: float
    negative_stiffness: float
    period: float
    filter_pole: float
    poles: Array
    position: Array
    coil_force: Array
    loss_per_gain: float  # W, for a unit gain from the axis's sensor noise to its coil force

    def is_stable(self, p: Array, d: Array) -> Array:
        """By the Schur-Cohn test."""
        closed = self._weights(p, d) @ self._closed_loop_basis()
        closed = closed * math.exp(-_LEAST_DECAY) ** np.arange(closed.shape[-1])[::-1]
        stable = np.ones(closed.shape[:-1], bool)
        while closed.shape[-1] > 1:
            closed = closed / closed[..., :1]
            stable &= np.abs(closed[..., -1]) < 1
            closed = (closed - closed[..., -1:] * closed[..., ::-1].conj())[..., :-1]
        return stable

    def peak_sensitivity(self, p: Array, d: Array) -> Array:
        """Meaningful only where the loop is stable."""
        basis = _on_circle(self._closed_loop_basis())
        return_difference = self._weights(p, d) @ (basis / basis[0])
        return (return_difference.real**2 + return_difference.imag**2).min(axis=-1) ** -0.5

    def noise_loss(self, p: Array, d: Array) -> Array:
        """The mean loss (W) in all the group's coils that the sensors' noise causes."""
        weights = self._weights(p, d)
        to_force = _on_circle(np.array([np.convolve(term, self.coil_force) for term in self._law_basis()]))
        power = np.abs((weights[..., 1:] @ to_force) / (weights @ _on_circle(self._closed_loop_basis()))) ** 2
        return self.loss_per_gain * power @ np.gradient(_ANGLES) / (2 * math.pi)

    def _weights(self, p: Array, d: Array) -> Array:
        p, d = np.broadcast_arrays(np.asarray(p, float), np.asarray(d, float))
        return np.stack([np.ones_like(p), p + self.negative_stiffness, p * p / (INTEGRAL_RATIO * d), d], axis=-1)

    def _law_basis(self) -> Array:
        """The numerators of the P, I and D terms over the law's poles."""
        return np.array(
            [
                np.poly([1, self.filter_pole]),
                np.poly([0, self.filter_pole]) * self.period,
                np.poly([1, 1]) * (1 - self.filter_pole) / self.period,
            ]
        )

    def _closed_loop_basis(self) -> Array:
        """The characteristic polynomial is the weighted sum of these; the first is the open loop's."""
        law = self._law_basis()
        return np.array([np.convolve(law[0], self.poles), *(np.convolve(term, self.position) for term in law)])


def _on_circle(polynomials: Array) -> Array:
    return polynomials @ np.vander(np.exp(1j * _ANGLES), polynomials.shape[-1]).T


def axis_model(rig: Rig, group: int, speed: float = 0.0) -> AxisModel:
    """The model of a group at a rotor speed (rad/s), which matters to tilt alone."""
    axis = {RADIAL: 0, AXIAL: 2, TILT: 4}[group]
    bearing = rig.axial if group == AXIAL else rig.radial
    inertia = rig.rotor.transverse_inertia_kg_m2 if group == TILT else rig.rotor.mass_kg
    momentum = rig.rotor.polar_inertia_kg_m2 * speed if group == TILT else 0.0
    negative_stiffness = bearing.kx * float(np.sum(rig.channels_from_axes[:, axis] ** 2))
    amplifier, eddy, sensor = (
        2 * math.pi * hertz
        for hertz in (rig.amplifier.bandwidth_hz, bearing.eddy_bandwidth_hz, rig.displacement_sensor.bandwidth_hz)
    )

    # Forces are states per unit of inertia, and time counts in samples: this keeps the polynomials well scaled.
    dt = rig.period
    position, velocity, coil, force, measured, command = range(6)
    rates = np.zeros((6, 6), complex)
    rates[position, velocity] = rates[velocity, force] = 1
    rates[velocity, [position, velocity]] = negative_stiffness / inertia * dt**2, 1j * momentum / inertia * dt
    rates[coil, [coil, command]] = -amplifier * dt, amplifier * dt
    rates[force, [force, coil]] = -eddy * dt, eddy * dt
    rates[measured, [measured, position]] = -sensor * dt, sensor * dt
    transition = expm(rates)
    transition[command] = 0  # replaced each sample by the law's last output: the one sample of delay

    def numerator(output: int) -> Array:
        fed_back = transition.copy()
        fed_back[command, output] = -1
        return np.poly(fed_back) - np.poly(transition)

    # The same shares take noise from the channels to an axis, and force from the axis to the channels.
    spread = float(np.sum(np.linalg.inv(rig.channels_from_axes)[axis] ** 2))
    loss_per_axis = rig.amplifier.coil_resistance_ohm * (spread * rig.displacement_sensor.noise_m / bearing.ki) ** 2
    return AxisModel(
        inertia=inertia,
        negative_stiffness=negative_stiffness,
        period=dt,
        filter_pole=math.exp(-derivative_corner(rig) * dt),
        poles=np.poly(transition),
        position=numerator(measured) * dt**2 / inertia,
        coil_force=numerator(coil),
        loss_per_gain=loss_per_axis * (1 if group == AXIAL else 2),
    )
