"""Translation and tilt of a flexible or softly mounted rotor: an observer, and feedback of its estimate.

Both are scheduled on speed, and work in complex coordinates. P and D act on the estimate of the rigid rotor's motion,
the estimate of a steady load takes the integral's place, and the other gains damp the modes and the whirl. A
rotor that comes near its backup bearings gets gains with more damping.
"""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import compiled, copy_into, scaled
from flywheel_control.core.controller.signals import ControllerInputs, ControllerOutputs
from flywheel_control.machine.axes import GAINS_SHAPE, RADIAL, TILT, TILT_X, TILT_Y, D, P, X, Y
from flywheel_control.machine.sections import MOST_BENDING_MODES
from flywheel_control.records import Array, Record

SPEED_POINTS = 13  # evenly spaced, from standstill
POWERS = 4  # a cubic, which takes a microcontroller less memory than a table
MOST_STATES = 2 * (4 + MOST_BENDING_MODES) + 10

CONTACT_TIME = 0.04  # s after the last excursion

_PAIR = (RADIAL, TILT)


class StateFeedback(Record):
    """With the position y and the force u of the pair of axes, x̂ = x + L·(y − C·x), u = −K·x̂ and x⁺ = A·x̂ + B·u."""

    states: Final[int] = 0  # none for a rig that the PID holds
    speed_step: Final[float] = 0.0  # rad/s
    a_polynomial: Final[Array] = np.zeros((POWERS, MOST_STATES, MOST_STATES), complex)  # in speed over the top speed
    l_table: Final[Array] = np.zeros((2, SPEED_POINTS, MOST_STATES, 2), complex)  # levitated, and in contact
    k_table: Final[Array] = np.zeros((2, SPEED_POINTS, 2, MOST_STATES), complex)
    b: Final[Array] = np.zeros((MOST_STATES, 2))
    c: Final[Array] = np.zeros((2, MOST_STATES))
    rigid: Final[Array] = np.zeros((2, 2, MOST_STATES))  # [axis, P or D]: what each of those gains multiplies
    designed_gains: Final[Array] = np.zeros(GAINS_SHAPE)  # the P and D that K holds
    excursion: Final[Array] = np.zeros(2)  # of each axis, from which the gains for contact apply
    # The operating point.
    speed: float = math.nan
    contact_time: float = 0.0  # s left on the gains for contact
    in_contact: bool = False
    a: Array = np.zeros((MOST_STATES, MOST_STATES), complex)
    observer_gain: Array = np.zeros((MOST_STATES, 2), complex)
    feedback: Array = np.zeros((2, MOST_STATES), complex)
    gain_changes: Array = np.zeros((2, 2))
    # The state.
    predicted: Array = np.zeros(MOST_STATES, complex)
    estimate: Array = np.zeros(MOST_STATES, complex)


@compiled
def schedule(law: StateFeedback, gains: Array, speed: float) -> None:
    in_contact = law.contact_time > 0
    for axis in range(2):
        for term in (P, D):
            change = gains[_PAIR[axis], term] - law.designed_gains[_PAIR[axis], term]
            law.gain_changes[axis, term] = 0.0 if in_contact else change
    if speed != law.speed or in_contact != law.in_contact:
        law.speed, law.in_contact = speed, in_contact
        _evaluate_a(law)
        _interpolate(law.l_table[int(in_contact)], law, law.states, 2, law.observer_gain)
        _interpolate(law.k_table[int(in_contact)], law, 2, law.states, law.feedback)


@compiled
def step(law: StateFeedback, inputs: ControllerInputs, outputs: ControllerOutputs, period: float) -> None:
    """For x, y and the two tilts."""
    states, estimate, predicted = law.states, law.estimate, law.predicted
    # Anti-windup: the observer is told what the current limit has cut off.
    cut, cut_moment = _pair(inputs.excess)
    for row in range(states):
        predicted[row] -= scaled(cut, law.b[row, 0]) + scaled(cut_moment, law.b[row, 1])
    loads, changes = states - 2, _pair(inputs.load_change)
    for axis in range(2):
        predicted[loads + axis] -= scaled(changes[axis], 1 / law.feedback[axis, loads + axis].real)
    if not inputs.continuous:  # only the load is still known
        predicted[:loads] = 0
    for _ in range(round(inputs.dt / period) - 1 if inputs.continuous else 0):  # the bench has held about the load
        copy_into(estimate, predicted)
        _predict(law, *_pair(outputs.steady_force))

    error, tilt_error = _pair(inputs.error)
    position, tilt = _pair(inputs.position)
    is_excursion = abs(position) / law.excursion[0] + abs(tilt) / law.excursion[1] > 1
    law.contact_time = CONTACT_TIME if is_excursion else law.contact_time - inputs.dt
    innovation = -error - _dot(law.c[0], predicted, 0, states)
    tilt_innovation = -tilt_error - _dot(law.c[1], predicted, 0, states)
    for row in range(states):
        estimate[row] = (
            predicted[row] + law.observer_gain[row, 0] * innovation + law.observer_gain[row, 1] * tilt_innovation
        )
    force, moment = _force(law, 0), _force(law, 1)
    _set_pair(outputs.force, force, moment)
    _set_pair(
        outputs.steady_force,
        -_dot(law.feedback[0], estimate, loads, states),
        -_dot(law.feedback[1], estimate, loads, states),
    )
    _predict(law, force, moment)


@compiled
def _force(law: StateFeedback, axis: int) -> complex:
    force = -_dot(law.feedback[axis], law.estimate, 0, law.states)
    for term in (P, D):
        force -= law.gain_changes[axis, term] * _dot(law.rigid[axis, term], law.estimate, 0, law.states)
    return force


@compiled
def _predict(law: StateFeedback, force: complex, moment: complex) -> None:
    for row in range(law.states):
        pushed = scaled(force, law.b[row, 0]) + scaled(moment, law.b[row, 1])
        law.predicted[row] = _dot(law.a[row], law.estimate, 0, law.states) + pushed


@compiled
def _evaluate_a(law: StateFeedback) -> None:
    fraction = min(abs(law.speed) / (law.speed_step * (SPEED_POINTS - 1)), 1.0)
    for row in range(law.states):
        for column in range(law.states):
            value = 0j
            for power in range(POWERS - 1, -1, -1):
                value = scaled(value, fraction) + law.a_polynomial[power, row, column]
            law.a[row, column] = value if law.speed >= 0 else value.conjugate()


@compiled
def _interpolate(table: Array, law: StateFeedback, rows: int, columns: int, result: Array) -> None:
    """Spinning backwards is the mirror image, which has the conjugate matrices."""
    place = min(abs(law.speed) / law.speed_step, SPEED_POINTS - 1.0)
    point = min(int(place), SPEED_POINTS - 2)
    for row in range(rows):
        for column in range(columns):
            value = table[point, row, column] + scaled(
                table[point + 1, row, column] - table[point, row, column], place - point
            )
            result[row, column] = value if law.speed >= 0 else value.conjugate()


@compiled
def _dot(weights: Array, values: Array, first: int, end: int) -> complex:
    total = 0j
    for index in range(first, end):
        total += weights[index] * values[index]
    return total


@compiled
def _pair(values: Array) -> tuple[complex, complex]:
    return complex(values[X], values[Y]), complex(values[TILT_Y], -values[TILT_X])


@compiled
def _set_pair(values: Array, translation: complex, slope: complex) -> None:
    values[X], values[Y], values[TILT_X], values[TILT_Y] = translation.real, translation.imag, -slope.imag, slope.real
