"""The PID's response is linear in its three gains, so the design needs only that of each term."""

import functools

import numpy as np

from flywheel_control.core.controller.linear_form import StateSpace, linear_form
from flywheel_control.core.controller.pid import TERM_COUNT, new_pid
from flywheel_control.machine.axes import FIRST_AXIS
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array


def term_responses(rig: Rig, group: int, frequency: Array) -> Array:
    """[term, frequency]: the force per error of P, I and D at unit gain, without cross-feedback."""
    return np.array([term.response(frequency)[:, 0, 0] for term in _terms(rig)[group]])


@functools.lru_cache(maxsize=16)
def _terms(rig: Rig) -> list[list[StateSpace]]:
    pid, forms = new_pid(rig), []
    for gains in np.eye(TERM_COUNT):
        pid.gains[:] = gains
        forms.append(linear_form(pid, rig.period))
    return [[form.part(slice(axis, axis + 1)) for form in forms] for axis in FIRST_AXIS]
