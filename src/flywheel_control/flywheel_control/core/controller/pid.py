"""A PID on each of the rotor's five axes. docs/method.md has its equations.

P and D are an axis's net stiffness and damping, since the allocation cancels the bearings' negative stiffness.
"""

import math
from typing import Any, Final

import numpy as np

from flywheel_control.compiled import clamp, compiled, scaled
from flywheel_control.core.controller import cross_feedback, notches, state_feedback
from flywheel_control.core.controller.cross_feedback import CrossFeedback
from flywheel_control.core.controller.signals import TONES, ControllerInputs, ControllerOutputs
from flywheel_control.core.controller.state_feedback import StateFeedback
from flywheel_control.machine.axes import (
    AXIS_COUNT,
    FIRST_AXIS,
    GROUP_COUNT,
    GROUP_OF_AXIS,
    TILT,
    TILT_X,
    TILT_Y,
    D,
    P,
    Z,
)
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record

TERM_COUNT = 3
PROPORTIONAL, INTEGRAL, DERIVATIVE = range(TERM_COUNT)

_INTEGRAL_FRACTION = 1 / 3  # of the I that would make a bare mass marginally stable


class Pid(Record):
    period: Final[float]
    derivative_corner: Final[float]  # rad/s
    inertia: Final[Array] = np.zeros(GROUP_COUNT)
    largest_forces: Final[Array] = np.zeros(AXIS_COUNT)
    # The most error that is integrated after a shock; more would make the rotor ring.
    largest_recovery_error: Final[Array] = np.zeros(AXIS_COUNT)
    cross: Final[CrossFeedback] = CrossFeedback()
    unknown_speed_cross: Final[CrossFeedback] = CrossFeedback()
    terms_at_tones: Final[Array] = np.zeros((TONES, GROUP_COUNT, TERM_COUNT), complex)  # responses at unit gain
    lateral: StateFeedback = StateFeedback()  # on a rig that needs it, in place of the PID on all axes but z
    # The operating point.
    gains: Array = np.zeros((GROUP_COUNT, TERM_COUNT))
    factors: Array = np.ones(TERM_COUNT, complex)  # of the cross-feedback, on each term of tilt
    # The state.
    notches: notches.Notches
    position: Array = np.zeros(AXIS_COUNT)
    rate: Array = np.zeros(AXIS_COUNT)
    integral: Array = np.zeros(AXIS_COUNT)  # a force, so that a new I gain cannot jolt it
    last_p: Array = np.zeros(AXIS_COUNT)
    last_error: Array = np.zeros(AXIS_COUNT)  # that P multiplied
    last_dt: float = 0.0
    rate_filter: float = 0.0  # its coefficient for that dt


def new_pid(rig: Rig, **tables: Any) -> Pid:
    """`tables` are the design's: the cross-feedback, the terms at the tones, and any state feedback."""
    return Pid(
        period=rig.period,
        derivative_corner=2 * math.pi * rig.derivative_corner,
        inertia=rig.inertias[list(FIRST_AXIS)],
        largest_forces=rig.largest_forces,
        largest_recovery_error=rig.offset_limit_m / np.abs(rig.channels_from_axes).max(axis=0),
        notches=notches.new_notches(rig),
        **tables,
    )


def linear_state(pid: Pid) -> list[Array]:
    """All that the step remembers while the gains are constant."""
    return [
        pid.position,
        pid.rate,
        pid.integral,
        pid.notches.memory,
        pid.lateral.predicted[: pid.lateral.states].view(float),
    ]


@compiled
def integral_gain(p: Any, d: Any, inertia: float) -> Any:
    """For numbers or arrays."""
    return _INTEGRAL_FRACTION * p * d / inertia


@compiled
def reset(pid: Pid) -> None:
    for axis in range(AXIS_COUNT):
        pid.rate[axis] = pid.integral[axis] = pid.last_error[axis] = 0.0
    notches.reset(pid.notches)
    pid.lateral.predicted[:] = 0


@compiled
def schedule(pid: Pid, gains: Array, speed: float, speed_is_known: bool) -> None:
    """`speed` is in rad/s, with its sign. Where it is not known, it is an upper bound."""
    for group in range(GROUP_COUNT):
        p, d = gains[group, P], gains[group, D]
        pid.gains[group, PROPORTIONAL], pid.gains[group, DERIVATIVE] = p, d
        pid.gains[group, INTEGRAL] = integral_gain(p, d, pid.inertia[group])
    cross_feedback.fill(pid.cross if speed_is_known else pid.unknown_speed_cross, speed, pid.factors)
    if pid.lateral.states:
        state_feedback.schedule(pid.lateral, gains, speed)


@compiled
def step(pid: Pid, inputs: ControllerInputs, outputs: ControllerOutputs) -> None:
    dt = inputs.dt
    if dt != pid.last_dt:
        pid.last_dt, pid.rate_filter = dt, 1 - math.exp(-pid.derivative_corner * dt)
    for axis in range(AXIS_COUNT):
        if inputs.continuous:
            pid.rate[axis] += pid.rate_filter * ((inputs.position[axis] - pid.position[axis]) / dt - pid.rate[axis])
        pid.position[axis] = inputs.position[axis]

    if pid.lateral.states:
        state_feedback.step(pid.lateral, inputs, outputs, pid.period)
    for axis in range(AXIS_COUNT):
        if pid.lateral.states and axis != Z:
            continue
        gains = pid.gains[GROUP_OF_AXIS[axis]]
        p, i, d = gains[PROPORTIONAL], gains[INTEGRAL], gains[DERIVATIVE]
        # Bumpless transfer: the integral takes up what a change of P would add to the output.
        integral = pid.integral[axis] - (p - pid.last_p[axis]) * pid.last_error[axis] + inputs.load_change[axis]
        # Anti-windup: no integration towards saturation, nor over a gap in the frames.
        largest = pid.largest_recovery_error[axis] if inputs.recovering else math.inf
        error = clamp(_crossed(inputs.error, axis, pid.factors[INTEGRAL]), -largest, largest)
        if error * inputs.excess[axis] <= 0:
            integral += i * error * min(dt, 2 * pid.period)
        largest, feedforward = pid.largest_forces[axis], inputs.feedforward[axis]
        pid.integral[axis] = outputs.steady_force[axis] = clamp(integral, -largest - feedforward, largest - feedforward)

        pid.last_p[axis], pid.last_error[axis] = p, _crossed(inputs.error, axis, pid.factors[PROPORTIONAL])
        force = p * pid.last_error[axis] - d * _crossed(pid.rate, axis, pid.factors[DERIVATIVE])
        outputs.force[axis] = notches.apply(pid.notches, axis, force) + pid.integral[axis]


@compiled
def response(pid: Pid, group: int, tone: int) -> complex:
    return _weighted(pid, group, pid.terms_at_tones[tone, group])


@compiled
def _weighted(pid: Pid, group: int, terms: Any) -> complex:
    """Force per error, from the response of each term at unit gain."""
    total = 0j
    for term in range(TERM_COUNT):
        total += scaled(pid.factors[term] * terms[term] if group == TILT else terms[term], pid.gains[group, term])
    return total


@compiled
def stiffness(pid: Pid, group: int, frequency: float) -> complex:
    """That of the ideal PID, without its filters."""
    return _weighted(pid, group, (1 + 0j, complex(0, -1 / frequency), complex(0, frequency)))


@compiled
def _crossed(values: Array, axis: int, cross: complex) -> float:
    if GROUP_OF_AXIS[axis] != TILT:
        return values[axis]
    crossed = cross * complex(values[TILT_X], values[TILT_Y])
    return crossed.real if axis == TILT_X else crossed.imag
