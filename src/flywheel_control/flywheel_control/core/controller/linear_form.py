"""The controller's linear form, read off its compiled step, so that the design analyses the very code that runs."""

import functools
from dataclasses import dataclass

import numpy as np

from flywheel_control.core.controller.pid import TERM_COUNT, Pid, linear_state, new_pid, step
from flywheel_control.core.controller.signals import ControllerInputs, ControllerOutputs
from flywheel_control.machine.axes import AXIS_COUNT, FIRST_AXIS
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, copy_of

_SMALL = 2.0**-60  # too small to reach a limit, and a power of two, so that scaling by it is exact


@dataclass(frozen=True)
class StateSpace:
    """x⁺ = A·x + B·u and y = C·x + D·u."""

    a: Array
    b: Array
    c: Array
    d: Array
    period: float  # s

    def response(self, frequency: Array) -> Array:
        """[frequency (rad/s), output, input]"""
        z = np.exp(1j * frequency * self.period)[:, None, None]
        return self.c @ np.linalg.solve(z * np.eye(len(self.a)) - self.a, self.b[None]) + self.d

    def part(self, signals: slice) -> "StateSpace":
        """From some inputs to the same outputs, without the states that no path between them passes."""
        b, c = self.b[:, signals], self.c[signals]
        paths = np.linalg.matrix_power((self.a != 0) | np.eye(len(self.a), dtype=bool), len(self.a))
        kept = (paths @ (b != 0)).any(axis=1) & ((c != 0) @ paths).any(axis=0)
        return StateSpace(self.a[kept][:, kept], b[kept], c[:, kept], self.d[signals, signals], self.period)


def linear_form(pid: Pid) -> StateSpace:
    """From the axes' errors to their forces, at the present operating point and with the reference at the centre."""
    pid, outputs = copy_of(pid), ControllerOutputs()
    inputs, parts = ControllerInputs(dt=pid.period, continuous=True), linear_state(pid)
    ends, columns = np.cumsum([part.size for part in parts]), []
    for probe in _SMALL * np.eye(ends[-1] + AXIS_COUNT):
        *values, inputs.error = np.split(probe, ends)
        for part, value in zip(parts, values, strict=True):
            part[...] = value.reshape(part.shape)
        inputs.position, pid.last_error[:] = -inputs.error, 0.0
        step(pid, inputs, outputs)
        columns.append(np.concatenate([*(part.ravel() for part in parts), outputs.force]) / _SMALL)
    next_state, force = np.split(np.transpose(columns), [ends[-1]])
    (a, b), (c, d) = (np.split(rows, [ends[-1]], axis=1) for rows in (next_state, force))
    return StateSpace(a, b, c, d, pid.period).part(slice(None))


def term_responses(rig: Rig, group: int, frequency: Array) -> Array:
    """[term, frequency]: the force per error of P, I and D at unit gain, without cross-feedback."""
    return np.array([term.response(frequency)[:, 0, 0] for term in _terms(rig)[group]])


@functools.lru_cache(maxsize=16)
def _terms(rig: Rig) -> list[list[StateSpace]]:
    pid, forms = new_pid(rig), []
    for gains in np.eye(TERM_COUNT):
        pid.gains[:] = gains
        forms.append(linear_form(pid))
    return [[form.part(slice(axis, axis + 1)) for form in forms] for axis in FIRST_AXIS]
