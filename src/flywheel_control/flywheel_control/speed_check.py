"""The rotor's speed, from the speed signal checked against the rotor's angle.

A turning angle is hard to fake, so it outranks the signal. Where neither can be trusted, the estimate falls no faster
than the weakest braking would slow the rotor: it errs towards staying levitated.
"""

import math

from flywheel_control.compiled import Array, Record, compiled, new_record, record_type
from flywheel_control.faults import Fault, watch
from flywheel_control.rig import Rig
from flywheel_control.units import RPM

_WINDOW = 0.01  # s. The median of three outvotes a glitch.
_FIRST_LOOK = 1e-3  # s, before which an encoder's steps would pass for speed
_STILL = 0.5  # rad/s
_COASTING_SHARE = 0.9  # of the weakest braking, for a margin
_TOLERANCE = 0.05  # of the speed

SPEED_CHECK = record_type(
    landing_speed="f8",
    slack="f8",  # rad/s, for the windows' lag
    largest_fall="f8",  # rad/s, that the motor can cause from one window to the next
    coasting="f8",  # rad/s²
    longest_step="f8",  # s, in which the rotor cannot make half a turn
    speed="f8",  # rad/s, the result, without sign
    turning="?",  # whether the angle bears the speed out
    angle="f8",
    turned="f8",
    signalled="f8",
    time="f8",
    angle_speeds=("f8", 3),
    signal_speeds=("f8", 3),
    windows="i8",
    fallen_time="f8",
    signal_is_wrong="?",
)


def new_speed_check(rig: Rig) -> Record:
    motor, inertia = rig.motor, rig.rotor.polar_inertia_kg_m2
    return new_record(
        SPEED_CHECK,
        landing_speed=motor.landing_speed_rpm * RPM,
        slack=motor.landing_speed_rpm * RPM / 4 + 3 * _WINDOW * motor.torque_n_m / inertia,
        largest_fall=1.5 * _WINDOW * motor.torque_n_m / inertia,
        coasting=_COASTING_SHARE * motor.unpowered_braking_n_m / inertia,
        longest_step=max(2.5 / (motor.top_speed_rpm * RPM), 1.5 * rig.period),
        angle=math.nan,
    )


@compiled
def step(check: Record, faults: Record, frame: Record, continuous: bool, braking: bool, dt: float) -> None:
    signal = float(frame.speed) if math.isfinite(frame.speed) else 0.0
    _accumulate(check, frame, signal, continuous, dt)
    if check.windows < 3:  # just started: better to catch a rotor too many
        by_angle = abs(check.turned / check.time) if check.time >= _FIRST_LOOK else 0.0
        check.speed = max(abs(signal), by_angle, check.speed if check.time < _FIRST_LOOK else 0.0)
        check.turning = True
        return

    by_angle, by_signal = _median(check.angle_speeds), _median(check.signal_speeds)
    allowed = check.slack + _TOLERANCE * abs(by_angle)
    agree = abs(by_signal - by_angle) <= allowed
    check.turning = abs(by_angle) > _STILL
    if check.turning:
        check.signal_is_wrong = not agree
        seems = max(abs(by_angle), abs(signal) if abs(signal - by_angle) <= allowed else 0.0)
        # An angle that has just stopped looks slow for a window or two.
        check.fallen_time = check.fallen_time + dt if seems < check.speed - check.largest_fall else 0.0
        if not 0 < check.fallen_time < 4 * _WINDOW:
            check.speed = seems
    else:
        check.signal_is_wrong &= not agree
        check.fallen_time = 0.0
        seems = 0.0 if check.signal_is_wrong else abs(by_signal)
        if check.speed > max(seems + allowed, check.landing_speed):  # no rotor stops that suddenly
            agree = False
            check.speed -= check.coasting * dt if braking else 0.0
        else:
            check.speed = seems
    watch(faults, Fault.SPEED_SIGNAL, not (agree and math.isfinite(frame.speed)), dt)


@compiled
def _accumulate(check: Record, frame: Record, signal: float, continuous: bool, dt: float) -> None:
    turned = frame.angle - check.angle
    check.angle = frame.angle
    if not continuous or dt > check.longest_step:
        return
    if math.isfinite(turned):
        check.turned += turned - 2 * math.pi * math.floor(turned / (2 * math.pi) + 0.5)
    check.signalled += signal * dt
    check.time += dt
    if check.time >= _WINDOW:
        slot = check.windows % 3
        check.angle_speeds[slot], check.signal_speeds[slot] = check.turned / check.time, check.signalled / check.time
        check.turned = check.signalled = check.time = 0.0
        check.windows += 1


@compiled
def _median(values: Array) -> float:
    return max(min(values[0], values[1]), min(max(values[0], values[1]), values[2]))
