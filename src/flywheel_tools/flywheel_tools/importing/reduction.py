"""From a free rotor's finite-element matrices to its rigid body and its lowest bending modes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import eigh

from flywheel_control.records import Array

Nodes = tuple[int, int]  # upper, then lower

HIGHEST_MODE_HZ = 20_000  # that a rig file holds
_RIGID_MODES = 2


@dataclass(frozen=True)
class FreeRotor:
    """M·u'' − i·Ω·G·u' + K·u = F, where u holds each node's displacement x + i·y, and then its slope."""

    positions: Array  # m, of the nodes along the shaft
    mass: Array
    stiffness: Array
    gyroscopic: Array


def rigid_motions(heights: Array) -> tuple[Array, Array]:
    """A unit translation, and a unit tilt about height zero."""
    return np.tile([1.0, 0.0], len(heights)), np.column_stack([heights, np.ones_like(heights)]).ravel()


def reduced(rotor: FreeRotor, bearings: Nodes, sensors: Nodes, mode_count: int) -> dict[str, dict[str, Any]]:
    """The values of a rig file, by section. The modes lack their damping, which a beam model does not know."""
    translation, tilt = rigid_motions(rotor.positions)
    mass = translation @ rotor.mass @ translation
    upwards = 1 if bearings[0] > bearings[1] else -1
    tilt = upwards * (tilt - translation * (translation @ rotor.mass @ tilt) / mass)  # about the centre of mass
    heights, inertia = tilt[::2], tilt @ rotor.mass @ tilt
    upper_sensor, lower_sensor = sorted(sensors, key=lambda node: -heights[node])

    squares, shapes = eigh(rotor.stiffness, rotor.mass)  # of unit modal mass
    frequencies = np.sqrt(squares[_RIGID_MODES:][:mode_count]) / (2 * np.pi)
    frequencies = frequencies[frequencies <= HIGHEST_MODE_HZ]
    shapes = shapes[:, _RIGID_MODES:][:, : len(frequencies)]
    shapes = shapes * np.where(shapes[0] < 0, -1, 1)  # the solver's signs are arbitrary; a free end always moves
    spinning = np.column_stack([tilt / np.sqrt(inertia), shapes])
    modes = [
        {
            "frequency_hz": _rounded(frequency),
            "shape_at_bearings": shape[list(bearings)].round(5).tolist(),
            "shape_at_sensors": shape[[upper_sensor, lower_sensor]].round(5).tolist(),
        }
        for frequency, shape in zip(frequencies, np.sqrt(mass) * shapes[::2].T, strict=True)
    ]
    return {
        "rotor": {
            "mass_kg": _rounded(mass),
            "polar_inertia_kg_m2": _rounded(tilt @ rotor.gyroscopic @ tilt),
            "transverse_inertia_kg_m2": _rounded(inertia),
            "upper_plane_m": _rounded(heights[bearings[0]]),
            "lower_plane_m": _rounded(heights[bearings[1]]),
            "bending_modes": modes,
            "gyroscopic_matrix": ((spinning.T @ rotor.gyroscopic @ spinning).round(6) + 0).tolist() if modes else None,
        },
        "displacement_sensor": {
            "upper_plane_m": _rounded(heights[upper_sensor]),
            "lower_plane_m": _rounded(heights[lower_sensor]),
        },
    }


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")
