"""The user's controller in the form that the loop and the firmware core run: on the rotor's axes, with anti-windup."""

import numpy as np
import scipy

from flywheel_control.core.controller.linear_form import StateSpace
from flywheel_control.core.own_controller import OwnController
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.design.linear_loop import linear_controller
from flywheel_control.machine.axes import AXIS_COUNT, GROUP_OF_AXIS, P
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

_LEAST_GAIN = 0.3  # of the fallback's P. Where the controller has less, its states are left alone.
_DOUBLINGS = 14  # of the Riccati equation's horizon, from one sample


def on_axes(rig: Rig, speed: float) -> StateSpace:
    """From the axes' errors to their net forces, since the allocation cancels the negative stiffness by itself."""
    law, present = linear_controller(rig, speed), slice(rig.channel_count)
    bearings, sensors = rig.channels_from_axes[present], rig.sensors_from_axes[present]
    to_forces = bearings.T * rig.ki[present]
    d = -to_forces @ law.d @ sensors - bearings.T * rig.kx[present] @ bearings
    return StateSpace(law.a, -law.b @ sensors, to_forces @ law.c, d, rig.period)


def own_matrices(rig: Rig) -> Array:
    """[[A, B], [C, D], [0, −L]] at each of the controller's speeds."""
    assert rig.controller
    return _balanced(rig, np.array([_with_anti_windup(rig, on_axes(rig, speed)) for speed in rig.controller.speeds]))


def by_rows(matrices: Array) -> tuple[Array, Array, Array]:
    """Where each row starts, each entry's column, and [speed, entry], without those that are zero at every speed."""
    rows, columns = np.nonzero(matrices.any(axis=0))
    return np.searchsorted(rows, np.arange(matrices.shape[1] + 1)), columns, matrices[:, rows, columns]


def new_own_controller(rig: Rig) -> OwnController:
    if rig.controller is None:
        return OwnController()
    speeds = rig.controller.speeds
    law = OwnController(speed_count=len(speeds), states=rig.controller.a.shape[1])
    fields = (law.speeds, law.row_start, law.column, law.table)
    for field, values in zip(fields, (speeds, *by_rows(own_matrices(rig))), strict=True):
        field[: values.size] = values.ravel()
    return law


def _with_anti_windup(rig: Rig, law: StateSpace) -> Array:
    """L is the Kalman gain for the error that would have asked for the force that was given.

    It also makes A − L·C stable, so a controller with unstable poles of its own survives saturation.
    """
    least = _LEAST_GAIN * admissible_region(rig).fallback[0, list(GROUP_OF_AXIS), P]
    levers = np.abs(rig.channels_from_axes).max(axis=0)
    b, c, d = law.b / levers, law.c * (levers / least)[:, None], law.d / levers * (levers / least)[:, None]
    noise = d @ d.T + np.eye(AXIS_COUNT)
    direct = b @ d.T @ np.linalg.inv(noise)
    a = law.a - direct @ c
    covariance = _riccati(a, c.T @ np.linalg.solve(noise, c), b @ b.T - direct @ d @ b.T)
    gain = direct + a @ covariance @ c.T @ np.linalg.inv(c @ covariance @ c.T + noise)
    return np.block([[law.a, law.b], [law.c, law.d], [np.zeros_like(law.a), -gain * levers / least]])


def _riccati(a: Array, information: Array, covariance: Array) -> Array:
    """By doubling. Unlike SciPy's, a finite horizon also serves a realisation that is not minimal."""
    for _ in range(_DOUBLINGS):
        step = np.linalg.inv(np.eye(len(a)) + covariance @ information)
        a, information, covariance = (
            a @ step @ a,
            information + a.T @ information @ step @ a,
            covariance + a @ step @ covariance @ a.T,
        )
    return covariance


def _balanced(rig: Rig, matrices: Array) -> Array:
    """With states of like size, whatever units the user gave them, so that they fit the firmware's 32-bit floats."""
    states, size = matrices.shape[2] - AXIS_COUNT, np.abs(matrices).max(axis=0)
    lumped = np.zeros((states + 1, states + 1))
    lumped[:states, :states] = size[:states, :states]
    lumped[:states, states] = rig.offset_limit_m * size[:states, states:].sum(axis=1)
    lumped[states, :states] = size[states : states + AXIS_COUNT, :states].sum(axis=0)
    scale = scipy.linalg.matrix_balance(lumped, permute=False, separate=True)[1][0]
    columns = np.append(scale[:-1] / scale[-1], np.ones(AXIS_COUNT))
    return matrices / np.append(columns, columns[:states])[:, None] * columns
