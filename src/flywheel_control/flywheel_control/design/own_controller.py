"""The user's own controller: whether it fits the rig, and up to which speed it is stable on the model."""

import functools
import math
from typing import NamedTuple

import numpy as np

from flywheel_control.core.gain_region import SPEED_BANDS
from flywheel_control.core.own_controller import MOST_SPEEDS, MOST_STATES, MOST_VALUES
from flywheel_control.design.linear_loop import feedback_poles, linear_controller, linear_plant, peak_sensitivity
from flywheel_control.files.config import InputError
from flywheel_control.machine.axes import AXIS_COUNT, CHANNELS
from flywheel_control.machine.rig import Rig
from flywheel_control.machine.scheduled_system import ScheduledSystem
from flywheel_control.units import RPM

_LARGEST_POLE = 1 - 1e-9  # one on the unit circle holds nothing
_ZONE_D = 5.0  # the peak sensitivity from which ISO 14839-3 expects damage
_LARGEST_ENTRY = 1e30  # a product of two must stay finite


class UnstableControllerError(InputError):
    pass


class StableRange(NamedTuple):
    highest_speed: float  # rad/s
    why: str | None  # it ends there, below the top speed


def with_controller(rig: Rig, system: ScheduledSystem) -> Rig:
    """Raises InputError for a wrong size or sample period. Stability is checked where the loop is designed."""
    channels, states = system.d.shape[-1], system.a.shape[-1]
    if channels != rig.channel_count:
        raise InputError(
            f"the controller has {channels} inputs and outputs; the rig '{rig.name}' needs {rig.channel_count}: "
            + ", ".join(CHANNELS[: rig.channel_count])
        )
    if not math.isclose(system.period, rig.period, rel_tol=1e-6):
        raise InputError(
            f"the controller's dt is {system.period:g} s; the rig '{rig.name}' is sampled every {rig.period:g} s"
        )
    if states > MOST_STATES:
        raise InputError(f"the controller has {states} states; the loop runs at most {MOST_STATES}")
    if len(system.speeds) > (most := most_speeds(states, int(system.a.any(axis=0).sum()))):
        raise InputError(f"the controller has {len(system.speeds)} speeds; the loop holds at most {most} of this size")
    if max(np.abs(each).max(initial=0) for each in (system.a, system.b, system.c, system.d)) > _LARGEST_ENTRY:
        raise InputError(f"the controller has an entry above {_LARGEST_ENTRY:g}; it maps m to A")
    return rig.model_copy(update={"controller": system})


def most_speeds(states: int, entries_of_a: int) -> int:
    """Each has A's entries, and B, C, D and the anti-windup gain whole."""
    return min(MOST_VALUES // (entries_of_a + AXIS_COUNT * (3 * states + AXIS_COUNT)), MOST_SPEEDS)


@functools.lru_cache(maxsize=16)
def stable_range(rig: Rig, fallback_speed: float) -> StableRange:
    """Up to the highest speed that the fallback holds.

    Raises UnstableControllerError if it is unstable below the rig's nominal speed, or among its own speeds.
    """
    assert rig.controller
    given, band_ends = rig.controller.speeds, np.linspace(0, rig.motor.top_speed_rpm * RPM, SPEED_BANDS + 1)
    needed = min(max(rig.motor.nominal_speed_rpm * RPM, given[-1]), fallback_speed)
    speeds = np.unique([*band_ends, *given, *(given[1:] + given[:-1]) / 2, needed, fallback_speed])
    highest = 0.0
    for speed in speeds[speeds <= fallback_speed].tolist():
        if why := _instability(rig, speed, speed):
            if speed <= needed:
                raise UnstableControllerError(f"the controller is {why}. {_advice(rig, speed)}")
            return StableRange(highest, f"the controller is {why}")
        if speed > needed and peak_sensitivity(rig, speed) > _ZONE_D:  # a real machine would be unstable soon
            return StableRange(highest, f"the controller's peak sensitivity is above {_ZONE_D:g}, in zone D")
        if not rig.motor.direction_confirmed and _instability(rig, -speed, speed):
            why = "the controller needs motor.direction_confirmed; run `flywheel commission` at speed"
            return StableRange(highest, why)
        highest = speed
    return StableRange(highest, None)


def _instability(rig: Rig, speed: float, scheduled_speed: float) -> str | None:
    poles = feedback_poles(linear_plant(rig, speed), linear_controller(rig, scheduled_speed))
    if abs(worst := poles[np.abs(poles).argmax()]) < _LARGEST_POLE:
        return None
    frequency = abs(np.angle(worst)) / (2 * math.pi * rig.period)
    return (
        f"unstable on the model of the rig '{rig.name}' at {speed / RPM:.0f} r/min, with a closed-loop pole of "
        f"magnitude {abs(worst):.6g} at {frequency:.0f} Hz"
    )


def _advice(rig: Rig, speed: float) -> str:
    system = rig.controller
    assert system
    negated = ScheduledSystem(system.a, system.b, -system.c, -system.d, system.period, system.speeds)
    if not _instability(with_controller(rig, negated), speed, speed):
        return "With the opposite sign it would be stable: the file holds i = C·x + D·d, with its sign included"
    if system.speeds[0] < speed < system.speeds[-1] and speed not in system.speeds:
        return (
            "Between its speeds the matrices are interpolated, so they must be close enough and share one state basis"
        )
    return "It must hold the rotor from standstill to motor.nominal_speed_rpm, and at all its own speeds"
