"""Hides the once-a-turn motion from the controller, so that the rotor spins about its inertia axis.

It is an adaptive notch at the rotor's speed. Its gain is the inverse of the loop's sensitivity there, so it settles at
the same rate at any speed. Where the design has left that gain zero, as at a critical speed, nothing is hidden.
"""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import compiled, copy_into, scaled
from flywheel_control.core.gain_region import SPEED_BANDS
from flywheel_control.machine.axes import (
    AXIAL_CHANNEL,
    CHANNEL_COUNT,
    LOWER_BEARING,
    LOWER_X,
    LOWER_Y,
    UPPER_BEARING,
    UPPER_X,
    UPPER_Y,
)
from flywheel_control.records import Array, Record

NOTCH_RATE = 5.0  # 1/s

_NEGLIGIBLE = 1e-12  # m


class SynchronousNotch(Record):
    band_width: Final[float]  # rad/s
    gains: Final[Array] = np.zeros((SPEED_BANDS, 2, 2), complex)  # [speed band, bearing, bearing]
    orbits: Array = np.zeros(2, complex)  # m, at each radial bearing, in the rotor's turning axes
    displacement: Array = np.zeros(CHANNEL_COUNT)  # the result


@compiled
def rejects(notch: SynchronousNotch, speed: float) -> bool:
    return speed != 0 and notch.gains[_band(notch, speed), 0, 0] != 0


@compiled
def _band(notch: SynchronousNotch, speed: float) -> int:
    return min(int(abs(speed) / notch.band_width), SPEED_BANDS - 1)


@compiled
def step(notch: SynchronousNotch, displacement: Array, speed: float, angle: float, period: float) -> None:
    """With a speed of zero, it learns nothing and lets the orbits die away."""
    is_on = rejects(notch, speed)
    if not is_on and notch.orbits[UPPER_BEARING] == notch.orbits[LOWER_BEARING] == 0:
        copy_into(notch.displacement, displacement)
        return
    gains, turn = notch.gains[_band(notch, speed)], complex(math.cos(angle), math.sin(angle))
    upper = complex(displacement[UPPER_X], displacement[UPPER_Y]) - notch.orbits[UPPER_BEARING] * turn
    lower = complex(displacement[LOWER_X], displacement[LOWER_Y]) - notch.orbits[LOWER_BEARING] * turn
    rest = (upper.real, upper.imag, lower.real, lower.imag, displacement[AXIAL_CHANNEL])
    for channel in range(CHANNEL_COUNT):
        notch.displacement[channel] = rest[channel]
    for bearing in (UPPER_BEARING, LOWER_BEARING):
        by_upper, by_lower = gains[bearing, UPPER_BEARING], gains[bearing, LOWER_BEARING]
        if speed < 0:
            by_upper, by_lower = by_upper.conjugate(), by_lower.conjugate()
        change = (by_upper * upper + by_lower * lower) * turn.conjugate()
        orbit = notch.orbits[bearing] + scaled(change if is_on else -notch.orbits[bearing], NOTCH_RATE * period)
        notch.orbits[bearing] = orbit if is_on or abs(orbit) > _NEGLIGIBLE else 0j
