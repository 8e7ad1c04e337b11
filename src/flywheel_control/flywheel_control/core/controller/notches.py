"""Notch filters on the force of the P and D terms: second-order sections, in transposed direct form II."""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.machine.axes import AXIS_COUNT, GROUP_OF_AXIS, GROUPS
from flywheel_control.machine.rig import MOST_NOTCHES, Rig
from flywheel_control.records import Array, Record


class Notches(Record):
    count: Final[Array] = np.zeros(AXIS_COUNT, int)
    numerator: Final[Array] = np.zeros((AXIS_COUNT, MOST_NOTCHES, 3))
    denominator: Final[Array] = np.zeros((AXIS_COUNT, MOST_NOTCHES, 3))
    memory: Array = np.zeros((AXIS_COUNT, MOST_NOTCHES, 2))


def new_notches(rig: Rig) -> Notches:
    notches = Notches()
    for axis, group in enumerate(GROUP_OF_AXIS):
        for index, notch in enumerate(each for each in rig.notches_in_force if GROUPS[group] in each.groups):
            centre = math.tan(math.pi * notch.frequency_hz * rig.period)  # prewarped, for the bilinear transform
            width = centre * notch.width_hz / notch.frequency_hz
            b, a = (
                np.array([1 + w + centre**2, 2 * centre**2 - 2, 1 - w + centre**2]) for w in (notch.gain * width, width)
            )
            notches.numerator[axis, index], notches.denominator[axis, index] = b / a[0], a / a[0]
            notches.count[axis] += 1
    return notches


@compiled
def reset(notches: Notches) -> None:
    for axis in range(AXIS_COUNT):
        for index in range(MOST_NOTCHES):
            notches.memory[axis, index, 0] = notches.memory[axis, index, 1] = 0.0


@compiled
def apply(notches: Notches, axis: int, value: float) -> float:
    b, a, memory = notches.numerator, notches.denominator, notches.memory
    for index in range(notches.count[axis]):
        output = b[axis, index, 0] * value + memory[axis, index, 0]
        memory[axis, index, 0] = b[axis, index, 1] * value - a[axis, index, 1] * output + memory[axis, index, 1]
        memory[axis, index, 1] = b[axis, index, 2] * value - a[axis, index, 2] * output
        value = output
    return value
