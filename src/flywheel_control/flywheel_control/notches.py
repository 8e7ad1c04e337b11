"""Notch filters on the force of the law's P and D terms."""

import math

import numpy as np
import scipy  # its signal package takes a second to load, and only on first use

from flywheel_control.compiled import Array, Record, compiled, new_record, record_type
from flywheel_control.rig import GROUP_OF_AXIS, GROUPS, MOST_NOTCHES, Rig

NOTCHES = record_type(
    count=("i8", 5),  # on each axis
    numerator=("f8", (5, MOST_NOTCHES, 3)),
    denominator=("f8", (5, MOST_NOTCHES, 3)),
    memory=("f8", (5, MOST_NOTCHES, 2)),
)


def _sections(rig: Rig, group: int) -> list[tuple[Array, Array]]:
    sections = []
    for notch in rig.notches_in_force:
        if GROUPS[group] in notch.groups:
            centre = 2 * math.tan(math.pi * notch.frequency_hz * rig.period)  # where the bilinear map will put it
            width = centre * notch.width_hz / notch.frequency_hz
            sections.append(scipy.signal.bilinear([1, notch.gain * width, centre**2], [1, width, centre**2]))
    return sections


def new_notches(rig: Rig) -> Record:
    notches = new_record(NOTCHES)
    for axis, group in enumerate(GROUP_OF_AXIS):
        for index, section in enumerate(_sections(rig, group)):
            notches.numerator[axis, index], notches.denominator[axis, index] = section
            notches.count[axis] += 1
    return notches


def notch_response(rig: Rig, group: int, frequency: Array) -> Array:
    z = np.exp(1j * frequency * rig.period)
    response = np.ones_like(z)
    for numerator, denominator in _sections(rig, group):
        response *= np.polyval(numerator, z) / np.polyval(denominator, z)
    return response


@compiled
def reset(notches: Record) -> None:
    for axis in range(5):
        for index in range(MOST_NOTCHES):
            notches.memory[axis, index, 0] = notches.memory[axis, index, 1] = 0.0


@compiled
def apply(notches: Record, axis: int, value: float) -> float:
    b, a, memory = notches.numerator, notches.denominator, notches.memory
    for index in range(notches.count[axis]):
        output = b[axis, index, 0] * value + memory[axis, index, 0]
        memory[axis, index, 0] = b[axis, index, 1] * value - a[axis, index, 1] * output + memory[axis, index, 1]
        memory[axis, index, 1] = b[axis, index, 2] * value - a[axis, index, 2] * output
        value = output
    return value
