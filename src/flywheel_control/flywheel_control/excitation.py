"""A small test current that commissioning asks the loop to add to one channel."""

import math

from flywheel_control.compiled import Array, Record, clamp, compiled, record_type

PERIOD_SAMPLES = 4096
LARGEST_SHARE = 0.15  # of the current limit
FADE_SAMPLES = 1024  # at each end; a step of that size would jolt the rotor

# The wave repeats by the frames' sequence number, so a lost frame does not shift it.
EXCITATION = record_type(wave=("f4", PERIOD_SAMPLES), channel="u1", samples_left="i8", level="f8")


@compiled
def add(excitation: Record, sequence: int, max_current: float, current: Array) -> None:
    excitation.samples_left -= 1
    excitation.level = min(excitation.level + 1 / FADE_SAMPLES, excitation.samples_left / FADE_SAMPLES, 1.0)
    channel, value = excitation.channel, excitation.level * excitation.wave[sequence % PERIOD_SAMPLES]
    if channel < 5 and math.isfinite(value):
        extra = clamp(value, -LARGEST_SHARE * max_current, LARGEST_SHARE * max_current)
        current[channel] = clamp(current[channel] + extra, -max_current, max_current)
