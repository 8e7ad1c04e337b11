"""The rotor's speed, from the speed signal checked against the rotor's angle.

An angle that turns steadily is hard to fake, so it outranks the signal. Without one, the estimate takes the higher of
the two, and falls suddenly for neither: it errs towards staying levitated.
"""

import math

from flywheel_control.compiled import Array, Record, compiled, new_record, record_type
from flywheel_control.faults import Fault, watch
from flywheel_control.rig import Rig
from flywheel_control.units import RPM

_WINDOW = 0.01  # s. The median of three outvotes a glitch.
_STEADY_WINDOWS = 4
_FIRST_LOOK = 1e-3  # s, before which an encoder's steps would pass for speed
_TOLERANCE = 0.05  # of the speed
_KNOWN_SHARE = 0.85
_COASTING_SHARE = 0.9  # of the weakest braking, for a margin

SPEED_CHECK = record_type(
    landing_speed="f8",
    slack="f8",  # rad/s, for a signal that lags
    largest_change="f8",  # rad/s, that the motor can cause from one window to the next
    coasting="f8",  # rad/s²
    braking="f8",
    longest_step="f8",  # s, in which the rotor cannot make half a turn
    # The results.
    speed="f8",  # rad/s, without sign
    least_speed="f8",  # had it been braked as hard as can be since the angle last bore the speed out
    direction="f8",  # 1 or -1, about z
    turning="?",  # whether the angle bears the speed out, or there has been no time to see
    found_spinning="?",  # set once, if the angle shows it in the first windows
    suspect="?",
    # The windows.
    angle="f8",
    turned="f8",
    signalled="f8",
    time="f8",
    angle_speeds=("f8", 3),
    signal_speeds=("f8", 3),
    windows="i8",
    by_angle="f8",
    steady_windows="i8",
    signal_is_wrong="?",
)


def new_speed_check(rig: Rig) -> Record:
    motor, inertia = rig.motor, rig.rotor.polar_inertia_kg_m2
    change = _WINDOW * motor.torque_n_m / inertia
    return new_record(
        SPEED_CHECK,
        landing_speed=motor.landing_speed_rpm * RPM,
        slack=motor.landing_speed_rpm * RPM / 4 + 3 * change,
        largest_change=1.5 * change + motor.landing_speed_rpm * RPM / 20,
        coasting=_COASTING_SHARE * motor.unpowered_braking_n_m / inertia,
        braking=motor.torque_n_m / inertia,
        longest_step=max(2.5 / (motor.top_speed_rpm * RPM), 1.5 * rig.period),
        angle=math.nan,
        direction=1,
    )


@compiled
def step(check: Record, faults: Record, frame: Record, continuous: bool, braking: bool, dt: float) -> None:
    signal = float(frame.speed) if math.isfinite(frame.speed) else 0.0
    if _window_ends(check, frame, signal, continuous, dt) and check.windows >= 3:
        _judge(check, braking)
    elif check.windows < 3:  # just started: better to catch a rotor too many
        by_angle = check.turned / check.time if check.time >= _FIRST_LOOK else check.angle_speeds[0]
        check.speed, check.turning = max(abs(signal), abs(by_angle)), True
        check.direction = math.copysign(1.0, by_angle if abs(by_angle) > check.landing_speed else signal)
    is_borne_out = check.turning and check.windows >= 3
    check.least_speed = check.speed if is_borne_out else check.least_speed - check.braking * dt
    watch(faults, Fault.SPEED_SIGNAL, check.suspect or not math.isfinite(frame.speed), dt)


@compiled
def is_blind(check: Record) -> bool:
    """Whether the rotor may by now be turning much more slowly than it seems to."""
    return check.speed > check.landing_speed and check.least_speed < _KNOWN_SHARE * check.speed


@compiled
def _judge(check: Record, braking: bool) -> None:
    by_angle, by_signal = _median(check.angle_speeds), _median(check.signal_speeds)
    if check.windows == 3:
        check.speed, check.by_angle, check.steady_windows = (
            max(abs(by_angle), abs(by_signal)),
            by_angle,
            _STEADY_WINDOWS,
        )
        check.found_spinning = abs(by_angle) > check.landing_speed
    is_steady = abs(by_angle - check.by_angle) <= 2 * check.largest_change
    check.by_angle, check.steady_windows = by_angle, check.steady_windows + 1 if is_steady else 0
    check.suspect = abs(by_signal - by_angle) > check.slack + _TOLERANCE * abs(by_angle)
    check.turning = abs(by_angle) > check.landing_speed / 2 and check.steady_windows >= _STEADY_WINDOWS
    # Against the signal, an angle counts only if it carries on from the speed so far: it can fail steadily too.
    carries_on = abs(by_angle - check.direction * check.speed) <= check.slack + _TOLERANCE * check.speed
    check.turning &= carries_on or not check.suspect or check.windows == 3 or check.speed < check.landing_speed
    if check.turning:
        check.speed, check.signal_is_wrong = abs(by_angle), check.suspect
        check.direction = math.copysign(1.0, by_angle)
        return

    check.signal_is_wrong &= check.suspect
    seems = max(
        abs(by_angle), 0.0 if check.signal_is_wrong else min(abs(by_signal), check.speed + check.largest_change)
    )
    if check.speed > check.landing_speed and seems < check.speed - check.largest_change:  # no rotor slows so suddenly
        check.suspect = True
        check.speed -= check.coasting * _WINDOW if braking else 0.0
    else:
        check.speed = seems


@compiled
def _window_ends(check: Record, frame: Record, signal: float, continuous: bool, dt: float) -> bool:
    turned = frame.angle - check.angle
    check.angle = frame.angle
    if not continuous or dt > check.longest_step:
        return False
    if math.isfinite(turned):
        check.turned += turned - 2 * math.pi * math.floor(turned / (2 * math.pi) + 0.5)
    check.signalled += signal * dt
    check.time += dt
    if check.time < _WINDOW:
        return False
    slot = check.windows % 3
    check.angle_speeds[slot], check.signal_speeds[slot] = check.turned / check.time, check.signalled / check.time
    check.turned = check.signalled = check.time = 0.0
    check.windows += 1
    return True


@compiled
def _median(values: Array) -> float:
    return max(min(values[0], values[1]), min(max(values[0], values[1]), values[2]))
