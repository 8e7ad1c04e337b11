"""The faults that the emulator can play, and how they are written on the command line."""

import math
import re
from enum import IntEnum

import numpy as np

from flywheel_control.compiled import Array, compiled, record_type
from flywheel_control.config import InputError


class Injection(IntEnum):
    # The link.
    LOST = 0
    LOSSY = 1
    LATE = 2
    REPEATED = 3
    REORDERED = 4
    SHORT = 5
    FOREIGN = 6
    RESTART = 7
    # One channel.
    NON_FINITE = 8
    SPIKE = 9
    FROZEN_SENSOR = 10
    DEAD_AMPLIFIER = 11
    REVERSED_SENSOR = 12
    REVERSED_COIL = 13
    SWAPPED_SENSORS = 14
    SWAPPED_COILS = 15
    # The machine.
    AMPLIFIER_FLAG = 16
    RUNAWAY = 17
    OVERLOAD = 18
    SHOCK = 19
    SPEED_FROZEN = 20
    SPEED_JUMP = 21
    SPEED_ZERO = 22
    SPEED_REVERSED = 23
    ANGLE_FROZEN = 24
    # Both IMUs.
    IMU_FROZEN = 25
    IMU_DEAD = 26
    IMU_TURNED = 27
    IMU_SPIKE = 28

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


INJECTION = record_type(kind="i8", start="f8", end="f8", channel="i8", other="i8")

_BRIEF = {
    Injection.SPIKE: 0.0,
    Injection.IMU_SPIKE: 0.005,
    Injection.RESTART: 0.0,
    Injection.SHOCK: 0.01,
}  # s, if no duration is given
_NUMBER = r"\d+\.?\d*(?:e-?\d+)?|\.\d+"
_FORM = re.compile(rf"([a-z_-]+)(?:@({_NUMBER})(?:\+({_NUMBER}))?)?(?::([0-4])(?:,([0-4]))?)?")


def parse_injections(texts: list[str], period: float) -> Array:
    """Each is NAME[@START[+DURATION]][:CHANNEL[,OTHER]]. With no start, a fault is there before the drive begins."""
    kinds = {kind.label: kind for kind in Injection}
    injections = np.zeros(len(texts), INJECTION)
    for index, text in enumerate(texts):
        match = _FORM.fullmatch(text.strip().lower())
        if not match or (kind := kinds.get(match[1].replace("_", "-"))) is None:
            raise InputError(
                f"--fault {text!r}: expected NAME[@START[+DURATION]][:CHANNEL[,OTHER]], with times in seconds, "
                f"channels from 0 to 4, and one of the names {', '.join(kinds)}"
            )
        if kind in _BRIEF and not match[2]:
            raise InputError(f"--fault {text!r}: expected a time, as in {kind.label}@3")
        start, channel = float(match[2] or "-inf"), int(match[4] or 0)
        duration = max(float(match[3]) if match[3] else _BRIEF.get(kind, math.inf), period)
        # Half a period early, so that rounding cannot move a fault by a sample.
        end = start + duration - period / 2 if match[2] else math.inf
        injections[index] = kind, start - period / 2, end, channel, int(match[5] or (channel + 1) % 5)
    return injections


@compiled
def active_kinds(injections: Array, time: float) -> int:
    """One bit for each kind that is being played."""
    kinds = 0
    for injection in injections:
        if injection.start <= time < injection.end:
            kinds |= 1 << injection.kind
    return kinds


@compiled
def has(kinds: int, kind: Injection) -> bool:
    return kinds >> kind.value & 1 == 1
