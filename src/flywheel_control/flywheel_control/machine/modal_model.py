"""The machine's mechanics as a set of modes. The simulator, the design, commissioning and the policy study all use it.

Lateral motion is one complex number, x + i·y, so a positive frequency is forward whirl. With the rotor's speed Ω,

    M·q'' + (C − i·Ω·G)·q' + K·q = Bᵀ·F + unbalance + base motion

where F is each bearing's force, B·q the displacement at the bearings and S·q that at the sensors. M, C and K are
diagonal. An axial mode's coordinate stays real. Tilt is the shaft's slope, θy − i·θx.
"""

import math
from dataclasses import dataclass

import numpy as np

from flywheel_control.machine.axes import CHANNEL_COUNT, FIRST_AXIS, GROUP_COUNT, TILT
from flywheel_control.machine.rig import Rig
from flywheel_control.machine.sections import BendingMode, Mount
from flywheel_control.records import Array

RIGHT_ANGLE = np.array([[0, -1], [1, 0]])  # what a factor i does to x and y


@dataclass(frozen=True)
class ModalModel:
    """The last axis of every array is the mode. The first three modes are the rigid rotor's, in the groups' order."""

    mass: Array  # kg, or kg·m² for a tilt
    frequency: Array  # rad/s, undamped and at standstill
    damping_ratio: Array
    gyroscopic: Array  # G, symmetric
    at_bearings: Array  # B, [bearing, mode]
    at_sensors: Array  # S
    housing: Array  # [group, mode]: how the housing moves on its mount

    @property
    def rotor(self) -> Array:
        """[group, mode]: how the rotor moves as a rigid body."""
        return np.eye(GROUP_COUNT, len(self.mass))

    @property
    def is_bending(self) -> Array:
        return np.abs(self.rotor + self.housing).sum(axis=0) == 0

    def receptance(self, frequency: Array, speed: float) -> Array:
        """Modal displacement per modal force, [frequency, mode, mode]. Both arguments are in rad/s."""
        s = (1j + 1e-14) * frequency[:, None]  # just off the axis, on which the undamped nutation has its pole
        own = self.mass * (s**2 + 2 * self.damping_ratio * self.frequency * s + self.frequency**2)
        return np.linalg.inv(own[..., None] * np.eye(len(self.mass)) - 1j * speed * s[..., None] * self.gyroscopic)

    def compliance(self, shapes: Array, frequency: Array, speed: float) -> Array:
        """m/N, [frequency, channel, channel]: from the bearings' forces to the displacement that has these shapes."""
        whirls = (shapes @ self.receptance(whirl, speed) @ self.at_bearings.T for whirl in (frequency, -frequency))
        return in_x_and_y(*whirls)[:, :CHANNEL_COUNT, :CHANNEL_COUNT]


def in_x_and_y(forward: Array, backward: Array) -> Array:
    """A response between complex coordinates, given at +ω and −ω, as one between their x and y parts in turn."""
    direct, crossed = (forward + backward.conj()) / 2, (forward - backward.conj()) / 2j
    return np.kron(direct, np.eye(2)) + np.kron(crossed, RIGHT_ANGLE)


def as_real(matrix: Array) -> Array:
    """For complex signals that are written as their x and y parts in turn."""
    return np.kron(matrix.real, np.eye(2)) + np.kron(matrix.imag, RIGHT_ANGLE)


def modal_model(rig: Rig) -> ModalModel:
    rotor, housing = rig.rotor, rig.housing
    pushed, sensed = _rigid_shapes(rotor.upper_plane_m, rotor.lower_plane_m), _rigid_shapes(*rig.sensor_planes)
    modes = []
    for group, mass in enumerate((rotor.mass_kg, rotor.mass_kg, rotor.transverse_inertia_kg_m2)):
        modes.append((mass, 0.0, 0.0, pushed[group], sensed[group]))
    mounted = [group for group, mount in enumerate(rig.mounts) if mount]
    for group, mount in enumerate(rig.mounts):
        if housing and mount:  # the bearings and sensors are fixed to it, so its shapes have the opposite sign
            modes.append((housing.inertias[FIRST_AXIS[group]], *_resonance(mount), -pushed[group], -sensed[group]))
    for bending in rotor.bending_modes:
        shapes = bending.shape_at_bearings, bending.shape_at_sensors or bending.shape_at_bearings
        modes.append((rotor.mass_kg, *_resonance(bending), np.append(shapes[0], 0), np.append(shapes[1], 0)))

    masses, frequencies, damping, at_bearings, at_sensors = (np.array(each).T for each in zip(*modes, strict=True))
    gyroscopic, on_mount = np.zeros((len(modes), len(modes))), np.zeros((GROUP_COUNT, len(modes)))
    on_mount[mounted, GROUP_COUNT + np.arange(len(mounted))] = 1
    if rotor.gyroscopic_matrix:  # which is for modes of unit mass
        spinning, given = [TILT, *range(GROUP_COUNT + len(mounted), len(modes))], np.array(rotor.gyroscopic_matrix)
        gyroscopic[np.ix_(spinning, spinning)] = (
            (given + given.T) / 2 * np.sqrt(np.outer(masses[spinning], masses[spinning]))
        )
    gyroscopic[TILT, TILT] = rotor.polar_inertia_kg_m2
    return ModalModel(masses, frequencies, damping, gyroscopic, at_bearings, at_sensors, on_mount)


def _rigid_shapes(upper: float, lower: float) -> Array:
    """[group, bearing], for planes at these heights above the centre of mass."""
    return np.array([[1, 1, 0], [0, 0, 1], [upper, lower, 0]], float)


def _resonance(mode: BendingMode | Mount) -> tuple[float, float]:
    return 2 * math.pi * mode.frequency_hz, mode.damping_ratio
