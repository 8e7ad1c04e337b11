"""Candidates for a rig's gyroscopic cross-feedback, scaled by the loop's lag at the nutation frequency."""

import numpy as np

from flywheel_control.core.controller.cross_feedback import CrossFeedback
from flywheel_control.core.controller.pid import DERIVATIVE
from flywheel_control.design.pid_terms import term_responses
from flywheel_control.machine.axes import RADIAL, TILT
from flywheel_control.machine.responses import actuator_lag, lag
from flywheel_control.machine.rig import Rig

# For each radian of the loop's lag at the nutation frequency.
_CANDIDATES = np.array([[-2 * size, -3 * size, lead] for size in (1, 0.6) for lead in (0.25, 0.35, 0.5)])
_UNKNOWN_SPEED = np.array([-0.33, -0.3, 0.3])

# Of the usual. The less cross-feedback it has, the more the integral drives the backward whirl.
_UNKNOWN_SPEED_INTEGRAL = 0.4
_HALVING_LAG = 0.28  # rad at the nutation frequency, at which the integral is halved where there is none at all


def candidates(rig: Rig) -> list[CrossFeedback]:
    """With the wrong sign it would throw the rotor, so there is none until the direction of spin is confirmed."""
    if not rig.motor.direction_confirmed:
        return [for_unknown_speed(rig)]
    return [CrossFeedback(per_speed=each * _nutation_lag(rig)) for each in _CANDIDATES]


def for_unknown_speed(rig: Rig) -> CrossFeedback:
    """Weak enough to do no harm if the rotor is in fact much slower."""
    if not rig.motor.direction_confirmed:
        return CrossFeedback(fading=np.array([0, _nutation_lag(rig) / _HALVING_LAG, 0]))
    return CrossFeedback(
        direct=np.array([1, _UNKNOWN_SPEED_INTEGRAL, 1]), per_speed=_UNKNOWN_SPEED * _nutation_lag(rig)
    )


def _nutation_lag(rig: Rig) -> float:
    """The loop's phase lag (rad) at the nutation frequency, for each rad/s of the rotor's speed."""
    slow = np.array([1e-3 / rig.period])
    derivative = (
        term_responses(rig, TILT, slow)[DERIVATIVE] / (1j * slow) * lag(slow, rig.displacement_sensor.bandwidth_hz)
    )
    delay = actuator_lag(rig, rig.slowest_bearing(RADIAL)) - float(np.angle(derivative[0]) / slow[0])
    return delay * rig.rotor.polar_inertia_kg_m2 / rig.rotor.transverse_inertia_kg_m2
