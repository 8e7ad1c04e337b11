"""Cancels the once-a-turn motion of the rotor, by learning a force and a moment that turn with it."""

import math

from flywheel_control.compiled import Array, Record, compiled, new_record, record_type
from flywheel_control.law import INTEGRAL_SHARE
from flywheel_control.responses import actuator_lag
from flywheel_control.rig import RADIAL, TILT, D, P, Rig

LEARNING_RATE = 5.0  # 1/s. Faster would raise the loop's peak sensitivity.
LEAST_SPEED = 20 * LEARNING_RATE  # rad/s; below it, a road would be taken for unbalance

# Of the bearings' force. A sensor's runout looks like unbalance, and following it at speed would heat the coils.
_LARGEST_SHARE = 0.08
_NEGLIGIBLE = 1e-30  # subnormal numbers are slow

UNBALANCE = record_type(
    largest=("f8", 2),
    lag="f8",  # s, from a command to its force
    learnt=("c16", 2),  # radial force and tilt moment, in the rotor's turning axes
    force=("f8", 5),  # the result
)


def new_unbalance(rig: Rig) -> Record:
    return new_record(UNBALANCE, largest=_LARGEST_SHARE * rig.largest_forces[[0, 3]], lag=actuator_lag(rig, rig.radial))


@compiled
def stiffness(inertia: float, momentum: float, gains: Array, cross: Array, lag: float, speed: float) -> complex:
    """Roughly what force must be asked for, once a turn, to move the closed loop's axis by one unit."""
    s, p, d = 1j * speed, gains[P], gains[D]
    i = INTEGRAL_SHARE * p * d / inertia
    law = p * cross[0] + i * cross[1] * (-1j / speed) + d * cross[2] * s
    return law + (momentum - inertia * speed) * speed * (1 + s * lag + (s * lag) ** 2 / 3)


@compiled
def step(unbalance: Record, law: Record, parameters: Record, gains: Array, speed: float, angle: float) -> None:
    """A speed of zero, for one that is unknown, lets the force die away."""
    rate = LEARNING_RATE * parameters.period
    learns = abs(speed) > LEAST_SPEED and not law.saturated
    turn = complex(math.cos(angle), math.sin(angle))
    for pair in range(2):
        axis, group, learnt = 3 * pair, TILT if pair else RADIAL, unbalance.learnt[pair]
        if learns:
            momentum = pair * parameters.polar_inertia * speed
            cross = law.cross[group]
            needed = stiffness(parameters.inertia[axis], momentum, gains[group], cross, unbalance.lag, speed)
            learnt += rate * needed * complex(law.error[axis], law.error[axis + 1]) * turn.conjugate()
        else:
            learnt *= 1 - rate
        square = learnt.real**2 + learnt.imag**2
        if not _NEGLIGIBLE < square < unbalance.largest[pair] ** 2:
            learnt *= unbalance.largest[pair] / math.sqrt(square) if square > _NEGLIGIBLE else 0.0
        unbalance.learnt[pair], force = learnt, learnt * turn
        unbalance.force[axis], unbalance.force[axis + 1] = force.real, force.imag
