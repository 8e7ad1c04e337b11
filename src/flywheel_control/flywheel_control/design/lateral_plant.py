"""The sampled model of the rotor's lateral motion, in complex coordinates, with translation and tilt together.

Every signal is scaled to metres, by the rotor's mass and a frequency near the loop's bandwidth, so that the Riccati
equations are well conditioned and the same weights suit any size of machine.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from flywheel_control.core.controller.linear_form import StateSpace
from flywheel_control.machine.axes import (
    AXIAL_BEARING,
    FIRST_CHANNEL,
    LOWER_BEARING,
    LOWER_X,
    RADIAL,
    TILT,
    UPPER_BEARING,
    UPPER_X,
)
from flywheel_control.machine.modal_model import modal_model
from flywheel_control.machine.responses import actuator_lag
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

RADIAL_BEARINGS = [UPPER_BEARING, LOWER_BEARING]

_BANDWIDTH_PER_LAG = 0.3  # rad


class Variation(NamedTuple):
    """Factors by which a machine differs from its file."""

    bending: float = 1.0  # on the frequencies
    ki: float = 1.0
    kx: float = 1.0
    housing: float = 1.0  # on its mass and its inertia


NOMINAL = Variation()


@dataclass(frozen=True)
class LateralPlant:
    """The states: the modes' positions and velocities, then pairs of currents, fluxes, readings and commands."""

    system: StateSpace  # from the two bearings' commanded forces, with the link's delay, to the two sensors' readings
    to_axes: Array  # from the readings to the rigid rotor's translation and tilt
    to_bearings: Array  # from those axes' forces to the bearings'
    cancellation: Array  # from the readings to the forces that oppose the negative stiffness
    relative: Array  # [axis, mode]: the rigid rotor's position in its housing
    bending_modes: Array  # their indices
    mount_modes: Array
    position_scale: Array  # of each axis: scaled position per m or rad
    force_scale: Array  # of each axis: N or N·m per scaled force
    frequency_scale: float  # rad/s

    @property
    def allocated(self) -> tuple[Array, Array, Array]:
        """A, B and C from the axes' forces, through the allocation, to their positions."""
        a, b, c = self.system.a, self.system.b, self.system.c
        return a - b @ self.cancellation @ c, b @ self.to_bearings, self.to_axes @ c


def lateral_plant(rig: Rig, speed: float, variation: Variation = NOMINAL, added_damping: float = 0.0) -> LateralPlant:
    """`added_damping` is on each bending mode's damping ratio."""
    model, mass, scale = modal_model(rig), rig.rotor.mass_kg, frequency_scale(rig)
    lateral, size, pushed, sensed = _scaled_modes(rig, RADIAL_BEARINGS, variation)
    to_axes, axes = np.linalg.inv(sensed[:, :2]), np.array([RADIAL, TILT])
    return LateralPlant(
        system=sampled_plant(rig, RADIAL_BEARINGS, speed, variation, added_damping),
        to_axes=to_axes,
        to_bearings=np.linalg.inv(pushed[:, :2]).T,
        cancellation=np.diag(rig.kx[[UPPER_X, LOWER_X]]) / (mass * scale**2) @ pushed[:, :2] @ to_axes,
        relative=(model.rotor - model.housing)[np.ix_(axes, lateral)] * size[:2, None] / size,
        bending_modes=np.flatnonzero(model.is_bending[lateral]),
        mount_modes=np.flatnonzero(model.housing[:, lateral].any(axis=0)),
        position_scale=size[:2],
        force_scale=size[:2] * mass * scale**2,
        frequency_scale=scale,
    )


def frequency_scale(rig: Rig) -> float:
    """rad/s"""
    sensor = 2 * math.pi * rig.displacement_sensor.bandwidth_hz
    return _BANDWIDTH_PER_LAG / (actuator_lag(rig, rig.slowest_bearing(RADIAL)) + 1 / sensor)


def sampled_plant(
    rig: Rig, bearings: list[int], speed: float, variation: Variation = NOMINAL, added_damping: float = 0.0
) -> StateSpace:
    """From these bearings' commanded forces, over mass·frequency_scale², to their sensors' readings."""
    model, mass, scale = modal_model(rig), rig.rotor.mass_kg, frequency_scale(rig)
    moved, size, pushed, sensed = _scaled_modes(rig, bearings, variation)
    is_bending, channels = model.is_bending[moved], [FIRST_CHANNEL[bearing] for bearing in bearings]
    natural = model.frequency[moved] * np.where(is_bending, variation.bending, 1)
    gyroscopic = model.gyroscopic[np.ix_(moved, moved)] / np.outer(size, size) / mass
    sensor, amplifier = (2 * math.pi * part.bandwidth_hz for part in (rig.displacement_sensor, rig.amplifier))
    eddy = 2 * math.pi * np.diag([rig.bearings[channel].eddy_bandwidth_hz for channel in channels])
    kx, modes, count = np.diag(rig.kx[channels]) / (mass * scale**2), len(moved), len(bearings)

    position, velocity, each = slice(0, modes), slice(modes, 2 * modes), np.eye(count)
    current, flux, reading, command = (slice(first, first + count) for first in 2 * modes + count * np.arange(4))
    a = np.zeros((command.stop, command.stop), complex)
    a[position, velocity] = scale * np.eye(modes)
    a[velocity, position] = scale * variation.kx * pushed.T @ kx @ pushed - np.diag(natural**2) / scale
    a[velocity, velocity] = 1j * speed * gyroscopic - np.diag(
        2 * natural * (model.damping_ratio[moved] + added_damping * is_bending)
    )
    a[velocity, flux] = scale * variation.ki * pushed.T
    a[current, current], a[current, command] = -amplifier * each, amplifier * each
    a[flux, flux], a[flux, current] = -eddy, eddy
    a[reading, reading], a[reading, position] = -sensor * each, sensor * sensed
    sampled, unit = scipy.linalg.expm(a * rig.period), np.eye(len(a))
    sampled[command] = 0
    return StateSpace(sampled, unit[:, command], unit[reading], np.zeros((count, count)), rig.period)


def _scaled_modes(rig: Rig, bearings: list[int], variation: Variation) -> tuple[Array, ...]:
    """The modes that these bearings move, the scale of each, and their shapes at the bearings and the sensors."""
    model = modal_model(rig)
    moved = np.flatnonzero((model.at_bearings[AXIAL_BEARING] != 0) == (AXIAL_BEARING in bearings))
    masses = model.mass * np.where(model.housing.any(axis=0), variation.housing, 1)
    size = np.sqrt(masses[moved] / rig.rotor.mass_kg)
    return moved, size, *(shapes[bearings][:, moved] / size for shapes in (model.at_bearings, model.at_sensors))
