"""The housing's motion, and what it asks of the bearings. A row is specific force (m/s²), then angular rate (rad/s)."""

import numpy as np

from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array


def tilt_moments(rig: Rig, motion: Array, step: float, rotor_speed: float | Array) -> Array:
    """N·m, [row, about x and y], that make the rotor follow the housing: against its inertia, and against its spin.

    The rows are `step` seconds apart. The speed (rad/s) is one for all, or a column with one for each.
    """
    inertial = np.gradient(motion[:, 3:5], step, axis=0) * rig.rotor.transverse_inertia_kg_m2
    return inertial + rig.rotor.polar_inertia_kg_m2 * rotor_speed * motion[:, [4, 3]] * [1, -1]
