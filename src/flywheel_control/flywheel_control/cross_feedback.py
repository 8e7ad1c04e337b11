"""Gyroscopic cross-feedback: with the two tilts as one complex axis, a factor on each of their P, I and D terms.

The imaginary parts grow with speed. Those of P and I stiffen and damp the slow backward whirl; that of D gives the fast
forward whirl back some of its lag.
"""

import numpy as np

from flywheel_control.compiled import Array, Record, compiled, new_record, record_type
from flywheel_control.law import term_responses
from flywheel_control.responses import actuator_lag, lag
from flywheel_control.rig import TILT, Rig

# For each radian of the loop's lag at the nutation frequency.
_CANDIDATES = np.array([[-2 * size, -3 * size, lead] for size in (1, 0.6) for lead in (0.25, 0.35, 0.5)])
_BLIND = np.array([-0.33, -0.3, 0.3])

# Of the usual. The less cross-feedback it has, the more the integral drives the backward whirl.
_BLIND_INTEGRAL = 0.4
_HALVING_LAG = 0.28  # rad at the nutation frequency, at which the integral is halved where there is none at all

CROSS_FEEDBACK = record_type(direct=("f8", 3), per_speed=("f8", 3), fading="f8")


def candidates(rig: Rig) -> list[Record]:
    """With the wrong sign it would throw the rotor, so there is none until the direction of spin is confirmed."""
    if not rig.motor.direction_confirmed:
        return [for_unknown_speed(rig)]
    return [new_record(CROSS_FEEDBACK, direct=1, per_speed=each * _nutation_lag(rig)) for each in _CANDIDATES]


def for_unknown_speed(rig: Rig) -> Record:
    """Weak enough to do no harm if the rotor is in fact much slower."""
    if not rig.motor.direction_confirmed:
        return new_record(CROSS_FEEDBACK, direct=1, fading=_nutation_lag(rig) / _HALVING_LAG)
    return new_record(CROSS_FEEDBACK, direct=[1, _BLIND_INTEGRAL, 1], per_speed=_BLIND * _nutation_lag(rig))


def _nutation_lag(rig: Rig) -> float:
    """The loop's phase lag (rad) at the nutation frequency, for each rad/s of the rotor's speed."""
    slow = np.array([1e-3 / rig.period])
    derivative = term_responses(rig, TILT, slow)[2] / (1j * slow) * lag(slow, rig.displacement_sensor.bandwidth_hz)
    delay = actuator_lag(rig, rig.radial) - float(np.angle(derivative[0]) / slow[0])
    return delay * rig.rotor.polar_inertia_kg_m2 / rig.rotor.transverse_inertia_kg_m2


@compiled
def fill_factors(cross: Record, speed: float, result: Array) -> None:
    for term in range(3):
        result[term] = complex(cross.direct[term], speed * cross.per_speed[term])
    result[1] *= 1 / (1 + abs(speed * cross.fading) ** 3)


def factors(cross: Record, speed: float) -> Array:
    fill_factors(cross, float(speed), result := np.zeros(3, complex))
    return result
