"""Checks that the amplifiers deliver what they are told, and that the coils stay cool."""

import math

from flywheel_control import link
from flywheel_control.compiled import Array, Record, clamp, compiled, new_record, record_type
from flywheel_control.faults import Fault, watch
from flywheel_control.rig import Rig

_SMOOTHING_TIME = 0.01  # s
_FOLLOWING_ERROR = 0.3  # of the current limit
_START_TIME = 0.1  # s, for amplifiers to come on
_HOT, _COOLED = 0.8, 0.4  # of the I²t budget; what is left above _HOT is for the spin-down

COIL_CHECK = record_type(
    max_current="f8",
    continuous_square="f8",  # A²
    budget="f8",  # A²s
    heat=("f8", 5),  # of the budget
    hot="?",
    following_error=("f8", 5),
    enabled_time="f8",
)


def new_coil_check(rig: Rig) -> Record:
    amplifier = rig.amplifier
    excess = amplifier.max_current_a**2 - amplifier.continuous_current_a**2
    return new_record(
        COIL_CHECK,
        max_current=amplifier.max_current_a,
        continuous_square=amplifier.continuous_current_a**2,
        budget=excess * amplifier.max_current_time_s or math.inf,
    )


@compiled
def step(check: Record, faults: Record, frame: Record, commanded: Array, enabled: bool, dt: float) -> None:
    check.enabled_time = check.enabled_time + dt if enabled else 0.0
    hottest, follows = 0.0, True
    for channel in range(5):
        measured = frame.current[channel]
        current = (
            clamp(measured, -2 * check.max_current, 2 * check.max_current)
            if math.isfinite(measured)
            else commanded[channel]
        )
        heating = (current**2 - check.continuous_square) * dt / check.budget
        check.heat[channel] = max(check.heat[channel] + heating, 0.0)
        hottest = max(hottest, check.heat[channel])
        error = check.following_error[channel]
        check.following_error[channel] += (commanded[channel] - current - error) * min(dt / _SMOOTHING_TIME, 1.0)
        follows &= abs(error) <= _FOLLOWING_ERROR * check.max_current
    check.hot = hottest > (_COOLED if check.hot else _HOT)
    watch(faults, Fault.OVERHEATED_COIL, check.hot, dt)

    working = (follows and frame.flag_bits & link.AMPLIFIERS_ON != 0) or check.enabled_time < _START_TIME
    watch(faults, Fault.AMPLIFIER, frame.flag_bits & link.AMPLIFIER_FAULT != 0 or not working, dt)
