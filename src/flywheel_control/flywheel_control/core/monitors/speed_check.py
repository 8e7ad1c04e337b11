"""The rotor's speed, from the encoder's two signals checked against each other and against the motor's torque.

An angle that turns steadily is hard to fake, so it outranks the speed signal. Without a valid angle, the speed is an
upper bound, which falls only as a coasting rotor does, or as `gyroscopic_speed` shows.
"""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.core.faults import ANGLE, LATCH_TIME, SPEED, Fault, Faults, watch_signals
from flywheel_control.link.frames import SensorFrame
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record
from flywheel_control.units import RPM

_WINDOW = 0.01  # s
MEDIAN_WINDOWS = 3  # whose median outvotes a glitch
_STEADY_WINDOWS = 4
_FIRST_LOOK = 1e-3  # s, before which an encoder's steps would pass for speed
_TOLERANCE = 0.05  # of the speed
_COASTING_FRACTION = 0.9  # of the weakest braking, for a margin
_KNOWN_FRACTION = 0.85
_LONGEST_INVALID = LATCH_TIME[Fault.SPEED_SIGNAL]


class SpeedCheck(Record):
    landing_speed: Final[float]
    slack: Final[float]  # rad/s, for a signal that lags
    largest_change: Final[float]  # rad/s, that the motor can cause from one window to the next
    coasting: Final[float]  # rad/s²
    longest_step: Final[float]  # s, in which the rotor cannot make half a turn
    # The results.
    speed: float = 0.0  # rad/s, without sign
    least_speed: float = 0.0  # had it been braked as hard as can be since the angle was last valid
    direction: float = 1.0  # 1 or -1, about z
    valid: bool = True  # the speed is the angle's
    turning: bool = False  # and the angle moves, or there has been no time to see
    isolated: bool = False  # the angle is not believed again until another measurement agrees with it
    found_spinning: bool = False  # set once, if the angle shows it in the first windows
    failed: int = 0  # signals
    # The windows.
    angle: float = math.nan
    turned: float = 0.0
    signalled: float = 0.0
    time: float = 0.0
    angle_speeds: Array = np.zeros(MEDIAN_WINDOWS)
    signal_speeds: Array = np.zeros(MEDIAN_WINDOWS)
    windows: int = 0
    by_angle: float = 0.0
    steady_windows: int = 0
    invalid_time: float = 0.0


def coasting_deceleration(rig: Rig) -> float:
    """The least (rad/s²) by which a rotor without the spin permit slows."""
    return _COASTING_FRACTION * rig.motor.unpowered_braking_n_m / rig.rotor.polar_inertia_kg_m2


def new_speed_check(rig: Rig) -> SpeedCheck:
    motor = rig.motor
    change = _WINDOW * motor.torque_n_m / rig.rotor.polar_inertia_kg_m2
    return SpeedCheck(
        landing_speed=motor.landing_speed_rpm * RPM,
        slack=motor.landing_speed_rpm * RPM / 4 + 3 * change,
        largest_change=1.5 * change + motor.landing_speed_rpm * RPM / 50,
        coasting=coasting_deceleration(rig),
        longest_step=max(2.5 / (motor.top_speed_rpm * RPM), 1.5 * rig.period),
    )


@compiled
def step(
    check: SpeedCheck, faults: Faults, frame: SensorFrame, continuous: bool, permit: bool, down: bool, dt: float
) -> None:
    signal = float(frame.speed) if math.isfinite(frame.speed) else 0.0
    if not continuous or dt > check.longest_step:  # the speed may have changed unseen
        check.least_speed -= check.largest_change * dt / _WINDOW if continuous else check.speed
    if _window_ends(check, frame, signal, continuous, dt) and check.windows >= MEDIAN_WINDOWS:
        _judge(check, permit, down)
    elif check.windows < MEDIAN_WINDOWS and not check.isolated:  # just started: better to catch a rotor too many
        by_angle = check.turned / check.time if check.time >= _FIRST_LOOK else check.angle_speeds[0]
        check.speed, check.turning = max(abs(signal), abs(by_angle)), True
        check.direction = math.copysign(1.0, by_angle if abs(by_angle) > check.landing_speed else signal)
    not_finite = SPEED * (not math.isfinite(frame.speed)) | ANGLE * (not math.isfinite(frame.angle))
    watch_signals(faults, Fault.SPEED_SIGNAL, check.failed | not_finite, dt)


@compiled
def is_unobservable(check: SpeedCheck) -> bool:
    """Whether the rotor may by now be turning much more slowly than it seems to."""
    known = check.windows >= MEDIAN_WINDOWS and (check.valid or check.least_speed >= _KNOWN_FRACTION * check.speed)
    return check.speed > check.landing_speed and not known


@compiled
def _judge(check: SpeedCheck, permit: bool, down: bool) -> None:
    by_angle, by_signal = _median(check.angle_speeds), _median(check.signal_speeds)
    if check.windows == MEDIAN_WINDOWS:
        check.speed = check.speed if check.isolated else max(abs(by_angle), abs(by_signal))
        check.least_speed = 0.0
        check.by_angle, check.steady_windows = by_angle, _STEADY_WINDOWS
        check.found_spinning = abs(by_angle) > check.landing_speed and not check.isolated
    is_steady = abs(by_angle - check.by_angle) <= 2 * check.largest_change + check.landing_speed / 10
    check.by_angle, check.steady_windows = by_angle, check.steady_windows + 1 if is_steady else 0
    agree = abs(by_signal - by_angle) <= check.slack + _TOLERANCE * abs(by_angle)
    moves = abs(by_angle) > check.landing_speed / 2

    # An angle can fail steadily too, so it must carry on from the speed so far.
    check.least_speed -= check.largest_change
    onwards, margin = check.direction * by_angle, check.slack + _TOLERANCE / 2 * check.speed
    carries_on = max(check.least_speed, 0.0) - margin <= onwards and (agree or onwards <= check.speed + margin)
    is_new = check.windows == MEDIAN_WINDOWS or (check.speed < check.landing_speed and check.least_speed < margin)
    sound = check.steady_windows >= _STEADY_WINDOWS and (carries_on or is_new) and (agree or moves)

    check.invalid_time = 0.0 if sound or down else check.invalid_time + _WINDOW
    check.isolated |= check.invalid_time >= _LONGEST_INVALID
    check.valid = sound and not check.isolated
    check.turning = check.valid and moves
    if check.valid:
        check.speed, check.least_speed = abs(by_angle), max(check.least_speed, abs(by_angle))
        check.direction = math.copysign(1.0, by_angle) if moves else check.direction
        check.failed = SPEED * (not agree)
    elif down:  # on the speed signal's word alone, a rotor is not lifted
        check.speed, check.least_speed, check.failed = 0.0, 0.0, (check.failed or SPEED | ANGLE) * (not agree)
    else:
        seems = min(max(abs(by_angle), abs(by_signal)), check.speed + check.largest_change)
        check.speed = max(check.speed, seems) if permit else max(check.speed - check.coasting * _WINDOW, 0.0)
        signal_carries_on = check.least_speed - margin <= abs(by_signal) <= check.speed + margin
        check.failed = check.failed or (ANGLE if signal_carries_on and not agree else SPEED | ANGLE)


@compiled
def _window_ends(check: SpeedCheck, frame: SensorFrame, signal: float, continuous: bool, dt: float) -> bool:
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
    slot = check.windows % MEDIAN_WINDOWS
    check.angle_speeds[slot], check.signal_speeds[slot] = check.turned / check.time, check.signalled / check.time
    check.turned = check.signalled = check.time = 0.0
    check.windows += 1
    return True


@compiled
def _median(values: Array) -> float:
    return max(min(values[0], values[1]), min(max(values[0], values[1]), values[2]))
