"""Gyroscopic cross-feedback: with the two tilts as one complex axis, a factor on each of their P, I and D terms.

The imaginary parts grow with speed. Those of P and I stiffen and damp the slow backward whirl; that of D gives the fast
forward whirl back some of its lag.
"""

from typing import Final

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.records import Array, Record


class CrossFeedback(Record):
    """Each term's factor is (direct + i·per_speed·Ω) / (1 + |fading·Ω|³)."""

    direct: Final[Array] = np.ones(3)
    per_speed: Final[Array] = np.zeros(3)  # s
    fading: Final[Array] = np.zeros(3)  # s


@compiled
def fill(cross: CrossFeedback, speed: float, factors: Array) -> None:
    for term in range(len(factors)):
        factors[term] = complex(cross.direct[term], speed * cross.per_speed[term])
        if cross.fading[term]:
            factors[term] *= 1 / (1 + abs(speed * cross.fading[term]) ** 3)


def factors(cross: CrossFeedback, speed: float) -> Array:
    fill(cross, float(speed), result := np.zeros(len(cross.direct), complex))
    return result
