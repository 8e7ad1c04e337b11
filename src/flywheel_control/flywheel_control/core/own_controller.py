"""The user's state-space controller, from the error e of the rotor's five axes to their force f. `design` fills it in.

    f = C·x + D·e + load        x⁺ = A·x + B·e − L·excess

`excess` is what the limits cut off, so L is the anti-windup. `load` is the steady force with which it took over.
"""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.core.controller.signals import ControllerInputs, ControllerOutputs
from flywheel_control.core.parameters import Parameters
from flywheel_control.machine.axes import AXIS_COUNT, MIRRORED_AXES
from flywheel_control.records import Array, Record

MOST_STATES, MOST_SPEEDS = 128, 128
MOST_VALUES = 2**18  # at all speeds together

_SIZE = MOST_STATES + AXIS_COUNT
_MOST_ENTRIES = _SIZE**2 + MOST_STATES * AXIS_COUNT
_SETTLING_STEPS = 10  # at the most, after a gap or a start; more would miss the next frame
_STEADY_TIME = 0.05  # s
# Slow enough for any integrator to take over, and a controller without one keeps its own static stiffness.
_LOAD_TIME = 2.0  # s
_NEGLIGIBLE = 1e-100  # subnormal numbers are slow


class OwnController(Record):
    """The matrix [[A, B], [C, D], [0, −L]] is stored by rows, without the entries that are zero at every speed."""

    speed_count: Final[int] = 0  # none for a rig without such a controller
    states: Final[int] = 0
    speeds: Final[Array] = np.zeros(MOST_SPEEDS)  # rad/s
    row_start: Final[Array] = np.zeros(_SIZE + MOST_STATES + 1, np.uint32)
    column: Final[Array] = np.zeros(_MOST_ENTRIES, np.uint8)
    table: Final[Array] = np.zeros(MOST_VALUES)  # one speed's entries after another
    # The operating point.
    speed: float = math.nan
    entries: Array = np.zeros(_MOST_ENTRIES)
    # The state.
    is_started: bool = False
    is_mirrored: bool = False
    signals: Array = np.zeros(_SIZE)  # x and e
    result: Array = np.zeros(_SIZE)  # x⁺ and f
    last_error: Array = np.zeros(AXIS_COUNT)
    load: Array = np.zeros(AXIS_COUNT)
    mean_force: Array = np.zeros(AXIS_COUNT)  # without the load


@compiled
def reset(law: OwnController, load: Array) -> None:
    law.signals[:] = 0.0
    law.is_started = False
    for axis in range(AXIS_COUNT):
        law.load[axis], law.mean_force[axis] = load[axis], 0.0


@compiled
def schedule(law: OwnController, speed: float) -> None:
    """Linear between the table's speeds, and constant beyond them."""
    if speed == law.speed:
        return
    law.speed, below, size = speed, 0, int(law.row_start[2 * law.states + AXIS_COUNT])
    while below + 2 < law.speed_count and abs(speed) > law.speeds[below + 1]:
        below += 1
    above = min(below + 1, law.speed_count - 1)
    fraction = clamp((abs(speed) - law.speeds[below]) / max(law.speeds[above] - law.speeds[below], 1e-9), 0.0, 1.0)
    for entry in range(size):
        low = law.table[below * size + entry]
        law.entries[entry] = low + fraction * (law.table[above * size + entry] - low)


@compiled
def step(law: OwnController, parameters: Parameters, inputs: ControllerInputs, outputs: ControllerOutputs) -> None:
    # Spinning backwards is the mirror image, in which the state means something else.
    if not inputs.continuous or (law.speed < 0) != law.is_mirrored:
        reset(law, outputs.steady_force)
        law.is_mirrored = law.speed < 0
    if law.is_started:
        _take_excess(law, inputs.excess)
    # Its derivative must not take a start or a gap for a jump, so it is given the samples that it has missed.
    steps = max(round(inputs.dt / parameters.period), 1)
    for before in range(min(steps, _SETTLING_STEPS) - 1 if law.is_started else _SETTLING_STEPS - 1, -1, -1):
        _advance(law, inputs, before / steps * law.is_started)
    law.is_started = True

    dt = min(inputs.dt, _STEADY_TIME)
    for axis in range(AXIS_COUNT):
        force = law.result[law.states + axis] * _sign(law, axis)
        surplus = law.load[axis] + inputs.feedforward[axis] - parameters.weight[axis]
        law.load[axis] += inputs.load_change[axis] - dt / _LOAD_TIME * surplus
        law.mean_force[axis] += dt / _STEADY_TIME * (force - law.mean_force[axis])
        outputs.force[axis], outputs.steady_force[axis] = force + law.load[axis], law.mean_force[axis] + law.load[axis]
        law.last_error[axis] = inputs.error[axis]


@compiled
def _take_excess(law: OwnController, excess: Array) -> None:
    """Of the last step."""
    is_cut = False
    for axis in range(AXIS_COUNT):
        law.signals[law.states + axis] = _sign(law, axis) * excess[axis]
        is_cut |= excess[axis] != 0
    for state in range(law.states if is_cut else 0):
        law.signals[state] += _row_times_signals(law, law.states + AXIS_COUNT + state)


@compiled
def _advance(law: OwnController, inputs: ControllerInputs, fraction_back: float) -> None:
    """By one period, on the error that lies this far towards the last step's."""
    for axis in range(AXIS_COUNT):
        error = inputs.error[axis] + fraction_back * (law.last_error[axis] - inputs.error[axis])
        law.signals[law.states + axis] = _sign(law, axis) * error
    for row in range(law.states + AXIS_COUNT):
        law.result[row] = _row_times_signals(law, row)
    for state in range(law.states):
        law.signals[state] = law.result[state]


@compiled
def _row_times_signals(law: OwnController, row: int) -> float:
    total = 0.0
    for entry in range(law.row_start[row], law.row_start[row + 1]):
        total += law.entries[entry] * law.signals[law.column[entry]]
    return total if _NEGLIGIBLE < abs(total) < 1 / _NEGLIGIBLE else 0.0  # so it is always finite


@compiled
def _sign(law: OwnController, axis: int) -> float:
    return MIRRORED_AXES[axis] if law.is_mirrored else 1.0
