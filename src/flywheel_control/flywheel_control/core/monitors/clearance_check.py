"""Finds touchdowns, and checks before each lift-off that the rotor rests where the rig's clearances say it must."""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.core.faults import Fault, Faults, latch, watch_signals
from flywheel_control.core.monitors.displacement_check import DisplacementCheck
from flywheel_control.machine.axes import (
    AXIAL_BEARING,
    AXIAL_BIT,
    BEARING_COUNT,
    FIRST_CHANNEL,
    LOWER_BEARING,
    LOWER_X,
    LOWER_Y,
    UPPER_BEARING,
    UPPER_X,
    UPPER_Y,
)
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record

_TOUCHING = 0.9  # of the clearance
_TOLERANCE = 0.35  # of the clearance
_CENTRED = 0.03  # of the clearance, in every bearing: a rotor that is still levitated, or balanced there
_LEAST_PULL = 30.0  # rad/s, of the rotor's fall. Magnets that pull less may leave it short of the backup bearings.
_CHANNELS_OF_BEARING = (0b00011, 0b01100, AXIAL_BIT)
_X_BITS, _Y_BITS = 0b00101, 0b01010


class ClearanceCheck(Record):
    clearance: Final[Array] = np.zeros(BEARING_COUNT)  # m, of each bearing
    least_at_rest: Final[Array] = np.zeros(BEARING_COUNT)  # of the clearance
    touching: Array = np.zeros(BEARING_COUNT)  # m


def new_clearance_check(rig: Rig) -> ClearanceCheck:
    clearance = rig.clearances[list(FIRST_CHANNEL)]
    pull = (rig.kx * (rig.bias == 0))[list(FIRST_CHANNEL)] * [2, 2, 1]  # a bias current is off with its amplifier
    falls = pull / rig.rotor.mass_kg > _LEAST_PULL**2
    return ClearanceCheck(clearance=clearance, least_at_rest=falls * (1 - _TOLERANCE), touching=_TOUCHING * clearance)


@compiled
def _distance(displacement: Array, bearing: int) -> float:
    across = 0.0 if bearing == AXIAL_BEARING else displacement[FIRST_CHANNEL[bearing] + 1]
    return math.sqrt(displacement[FIRST_CHANNEL[bearing]] ** 2 + across**2)


@compiled
def touching_channels(check: ClearanceCheck, sensors: DisplacementCheck) -> int:
    """Of each bearing in contact, the channel that reads the most."""
    channels, displacement = 0, sensors.displacement
    if sensors.largest < min(
        check.touching[UPPER_BEARING], check.touching[LOWER_BEARING], check.touching[AXIAL_BEARING]
    ):
        return channels
    for bearing in range(BEARING_COUNT):
        if _distance(displacement, bearing) > check.touching[bearing]:
            is_y = bearing != AXIAL_BEARING and abs(displacement[FIRST_CHANNEL[bearing] + 1]) > abs(
                displacement[FIRST_CHANNEL[bearing]]
            )
            channels |= 1 << (FIRST_CHANNEL[bearing] + is_y)
    return channels


@compiled
def may_lift(check: ClearanceCheck, faults: Faults, displacement: Array, is_asked: bool, dt: float) -> bool:
    """A smaller clearance than the rig's, within the tolerance, counts for touchdowns from then on."""
    wrong, furthest = 0, 0.0
    for bearing in range(BEARING_COUNT if is_asked else 0):
        distance, clearance = _distance(displacement, bearing), check.clearance[bearing]
        furthest = max(furthest, distance / clearance)
        if not check.least_at_rest[bearing] <= distance / clearance <= 1 + _TOLERANCE:
            wrong |= _CHANNELS_OF_BEARING[bearing]
        has_fallen = 0 < check.least_at_rest[bearing] <= distance / clearance
        check.touching[bearing] = _TOUCHING * (min(distance, clearance) if has_fallen else clearance)
    wrong *= furthest > _CENTRED
    watch_signals(faults, Fault.CLEARANCE, wrong, dt)
    if wrong in _CHANNELS_OF_BEARING and faults.latched >> Fault.CLEARANCE.value & 1:
        latch(faults, Fault.DISPLACEMENT_SENSOR, _suspect(displacement, wrong))
    return wrong == 0


@compiled
def _suspect(displacement: Array, channels: int) -> int:
    """Where one bearing alone is wrong, it may well be a sensor: radially, the one that differs most between planes."""
    if channels == AXIAL_BIT:
        return channels
    is_x = abs(abs(displacement[UPPER_X]) - abs(displacement[LOWER_X])) > abs(
        abs(displacement[UPPER_Y]) - abs(displacement[LOWER_Y])
    )
    return channels & (_X_BITS if is_x else _Y_BITS)
