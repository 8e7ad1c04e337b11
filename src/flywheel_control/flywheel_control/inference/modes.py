"""The driving modes, and the thresholds that define them."""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from flywheel_control.records import Array

BUMP_HEIGHT = 0.03  # m
TURN_YAW_RATE = 0.1  # rad/s
RAMP_SLOPE = math.radians(5)
BRAKE_DECELERATION = 4.0  # m/s²


class Mode(IntEnum):
    CRUISE = 0
    BUMP = 1
    TURN = 2
    RAMP = 3
    BRAKE = 4

    @property
    def label(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Span:
    mode: Mode
    start: float  # s
    end: float


def spans(times: Array, modes: Array, end: float) -> list[Span]:
    """The stretches of one mode in a series, each of whose entries holds until the next."""
    if len(modes) == 0:
        return []
    starts = np.flatnonzero(np.diff(modes.astype(int), prepend=-1))
    ends = [*times[starts[1:]], end]
    return [Span(Mode(modes[i]), float(times[i]), float(until)) for i, until in zip(starts, ends, strict=True)]
