"""Small test currents that commissioning asks the loop to add to its commands."""

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.machine.axes import CHANNEL_COUNT
from flywheel_control.records import Array, Record

PERIOD_SAMPLES = 4096
LARGEST_FRACTION = 0.15  # of the current limit
FADE_SAMPLES = 1024  # at each end; a step of that size would jolt the rotor
_MOST_SAMPLES = 32 * PERIOD_SAMPLES

# Whole numbers, with LARGEST_FRACTION as full scale, so no request can hold a current that is too large or not finite.
# They repeat by the frames' sequence number, so a lost frame does not shift them.
_FULL_SCALE = 2**15


class ExcitationRequest(Record):
    waves: Array = np.zeros((PERIOD_SAMPLES, CHANNEL_COUNT), np.int16)
    samples: int = 0


class Excitation(Record):
    waves: Array = np.zeros((PERIOD_SAMPLES, CHANNEL_COUNT), np.int16)
    samples_left: int = 0
    level: float = 0.0
    serial: int = 0  # of its request


def new_request(waves: Array, samples: int, max_current: float) -> ExcitationRequest:
    """`waves` are one period of currents (A), [sample, channel]."""
    counts = np.round(waves / (LARGEST_FRACTION * max_current) * _FULL_SCALE).clip(-_FULL_SCALE, _FULL_SCALE - 1)
    return ExcitationRequest(waves=counts, samples=samples)


@compiled
def start(excitation: Excitation, samples: int, serial: int) -> None:
    """Once its waves are in place."""
    excitation.level, excitation.samples_left = 0.0, min(max(samples, 0), _MOST_SAMPLES)
    excitation.serial = serial


@compiled
def add(excitation: Excitation, sequence: int, max_current: float, current: Array) -> None:
    excitation.samples_left -= 1
    excitation.level = min(excitation.level + 1 / FADE_SAMPLES, excitation.samples_left / FADE_SAMPLES, 1.0)
    scale = excitation.level * LARGEST_FRACTION * max_current / _FULL_SCALE
    for channel in range(CHANNEL_COUNT):
        extra = scale * excitation.waves[sequence % PERIOD_SAMPLES, channel]
        current[channel] = clamp(current[channel] + extra, -max_current, max_current)
