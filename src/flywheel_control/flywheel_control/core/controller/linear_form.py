"""The controller's linear form, read off its compiled step, so that the design analyses the very code that runs."""

from dataclasses import dataclass

import numpy as np

from flywheel_control.core.controller import Controller, linear_state, step
from flywheel_control.core.controller.signals import ControllerInputs, ControllerOutputs
from flywheel_control.machine.axes import AXIS_COUNT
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

    def quick_response(self, frequency: Array) -> Array:
        """The same by partial fractions, for a search. It loses digits where poles repeat."""
        poles, vectors = np.linalg.eig(self.a)
        residues = (self.c @ vectors).T[:, :, None] * np.linalg.solve(vectors, self.b)[:, None, :]
        return np.tensordot(1 / (np.exp(1j * frequency * self.period)[:, None] - poles), residues, 1) + self.d

    def part(self, signals: slice) -> "StateSpace":
        """From some inputs to the same outputs, without the states that no path between them passes."""
        b, c = self.b[:, signals], self.c[signals]
        kept = _reached(self.a != 0, (b != 0).any(axis=1)) & _reached(self.a.T != 0, (c != 0).any(axis=0))
        return StateSpace(self.a[kept][:, kept], b[kept], c[:, kept], self.d[signals, signals], self.period)


def _reached(links: Array, states: Array) -> Array:
    """Those states, and all to which they lead. `links` is [to, from]."""
    while ((more := states | links[:, states].any(axis=1)) != states).any():
        states = more
    return states


def linear_form(controller: Controller, period: float) -> StateSpace:
    """From the axes' errors to their forces, at the present operating point and with the reference at the centre."""
    controller, outputs = copy_of(controller), ControllerOutputs()
    inputs, parts = ControllerInputs(dt=period, continuous=True), linear_state(controller)
    step(controller, inputs, outputs)  # which takes up any change of the operating point
    ends, columns = np.cumsum([part.size for part in parts]), []
    places = [(part, slice(end - part.size, end)) for part, end in zip(parts, ends.tolist(), strict=True)]
    error, position, force = inputs.error, inputs.position, outputs.force  # a record's fields are slow to get
    for probe in _SMALL * np.eye(ends[-1] + AXIS_COUNT):
        for part, place in places:
            part.flat[:] = probe[place]
        error[:], position[:] = probe[-AXIS_COUNT:], -probe[-AXIS_COUNT:]
        step(controller, inputs, outputs)
        columns.append(np.concatenate([*parts, force], axis=None) / _SMALL)
    next_state, force = np.split(np.transpose(columns), [ends[-1]])
    (a, b), (c, d) = (np.split(rows, [ends[-1]], axis=1) for rows in (next_state, force))
    return StateSpace(a, b, c, d, period).part(slice(None))
