"""Cancels the once-a-turn motion of the rotor, by learning a force and a moment that turn with it.

That force grows with the square of the speed, so above the rigid-body speeds `synchronous` takes over.
"""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import compiled, scaled
from flywheel_control.core.controller import Controller, stiffness
from flywheel_control.core.parameters import Parameters
from flywheel_control.machine.axes import AXIS_COUNT, FIRST_AXIS, GROUP_COUNT, LAST_AXIS, RADIAL, TILT
from flywheel_control.machine.responses import actuator_lag
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record

LATERAL_GROUPS = (RADIAL, TILT)
LEARNING_RATE = 5.0  # 1/s. Faster would raise the loop's peak sensitivity.
_LEAST_SPEED = 20 * LEARNING_RATE  # rad/s; below it, a road would be taken for unbalance

# Of the bearings' force. A sensor's runout looks like unbalance, and following it at speed would heat the coils.
LARGEST_FRACTION = 0.08
_NEGLIGIBLE = 1e-30  # subnormal numbers are slow


class Unbalance(Record):
    lag: Final[float]  # s, from a command to its force
    least_speed: Final[float]  # rad/s
    learnt: Array = np.zeros(GROUP_COUNT, complex)  # in the rotor's turning axes
    force: Array = np.zeros(AXIS_COUNT)  # the result


def new_unbalance(rig: Rig) -> Unbalance:
    return Unbalance(
        lag=actuator_lag(rig, rig.slowest_bearing(RADIAL)), least_speed=_LEAST_SPEED if rig.uses_pid else math.inf
    )


@compiled
def closed_loop_stiffness(
    controller: Controller, parameters: Parameters, lag: float, group: int, speed: float, frequency: float
) -> complex:
    """Roughly the force that must be asked for, to make a group of the rigid rotor whirl with unit amplitude."""
    momentum, phase = parameters.polar_inertia * speed * (group == TILT), frequency * lag
    rotor = (momentum - parameters.inertia[FIRST_AXIS[group]] * frequency) * frequency
    return stiffness(controller, group, frequency) + scaled(complex(1 - phase**2 / 3, phase), rotor)


@compiled
def step(
    unbalance: Unbalance, controller: Controller, parameters: Parameters, error: Array, speed: float, angle: float
) -> None:
    """With a speed of zero, it learns nothing and lets the force die away."""
    rate, turn = LEARNING_RATE * parameters.period, complex(math.cos(angle), math.sin(angle))
    for group in LATERAL_GROUPS:
        x, y, learnt = FIRST_AXIS[group], LAST_AXIS[group], unbalance.learnt[group]
        if abs(speed) > unbalance.least_speed:
            needed = closed_loop_stiffness(controller, parameters, unbalance.lag, group, speed, speed)
            learnt += scaled(needed, rate) * complex(error[x], error[y]) * turn.conjugate()
        else:
            learnt = scaled(learnt, 1 - rate)
        square, largest = learnt.real**2 + learnt.imag**2, LARGEST_FRACTION * parameters.largest_forces[x]
        if not _NEGLIGIBLE < square < largest**2:
            learnt = scaled(learnt, largest / math.sqrt(square) if square > _NEGLIGIBLE else 0.0)
        unbalance.learnt[group], force = learnt, learnt * turn
        unbalance.force[x], unbalance.force[y] = force.real, force.imag
