"""The faults that the emulator can play, and how they are written on the command line."""

import math
import re
from enum import IntEnum, auto

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.files.config import InputError
from flywheel_control.records import Array, Record


class Injection(IntEnum):
    # The link.
    LOST = auto()
    LOSSY = auto()
    LATE = auto()
    REPEATED = auto()
    REORDERED = auto()
    SHORT = auto()
    FOREIGN = auto()
    RESTART = auto()
    SEQUENCE_STUCK = auto()
    TIME_STUCK = auto()
    FRAME_STUCK = auto()
    HALF_RATE = auto()
    # One displacement sensor.
    NON_FINITE = auto()
    SPIKE = auto()
    FROZEN_SENSOR = auto()
    DEAD_SENSOR = auto()
    STUCK_SENSOR = auto()
    DRIFTING_SENSOR = auto()
    SENSOR_GAIN = auto()
    SENSOR_STEP = auto()
    NOISY_SENSOR = auto()
    REVERSED_SENSOR = auto()
    SWAPPED_SENSORS = auto()
    # One coil, or the measurement of its current.
    DEAD_AMPLIFIER = auto()
    REVERSED_COIL = auto()
    SWAPPED_COILS = auto()
    CURRENT_NON_FINITE = auto()
    CURRENT_FROZEN = auto()
    CURRENT_GAIN = auto()
    # The machine.
    AMPLIFIER_FLAG = auto()
    RUNAWAY = auto()
    UNPOWERED = auto()
    OVERLOAD = auto()
    SHOCK = auto()
    # The encoder.
    SPEED_FROZEN = auto()
    SPEED_JUMP = auto()
    SPEED_ZERO = auto()
    SPEED_REVERSED = auto()
    SPEED_DECAY = auto()
    ANGLE_FROZEN = auto()
    ANGLE_NOISE = auto()
    COUPLING_SLIP = auto()
    ENCODER_GAIN = auto()
    # Both IMUs.
    IMU_FROZEN = auto()
    IMU_DEAD = auto()
    IMU_TURNED = auto()
    IMU_SPIKE = auto()

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


class InjectedFault(Record):
    kind: int = 0
    start: float = 0.0
    end: float = 0.0
    channel: int = 0
    other: int = 0
    amount: float = 0.0  # its size
    onset: float = 0.0


# Of the faults that have a size, if none is given.
_SIZES = {
    Injection.SPIKE: 200e-6,  # m
    Injection.DEAD_SENSOR: 0.05e-6,  # m of noise
    Injection.STUCK_SENSOR: 20e-6,  # m
    Injection.DRIFTING_SENSOR: 2e-6,  # m/s
    Injection.SENSOR_GAIN: 0.2,
    Injection.SENSOR_STEP: 150e-6,  # m
    Injection.NOISY_SENSOR: 20e-6,  # m
    Injection.CURRENT_GAIN: 0.0,
    Injection.SPEED_DECAY: 1.0,  # s, the time constant
    Injection.ANGLE_NOISE: 1.0,  # rad
    Injection.COUPLING_SLIP: 2.0,  # s, until the encoder stands still
    Injection.ENCODER_GAIN: 0.5,
}
_TIMES = (Injection.SPEED_DECAY, Injection.COUPLING_SLIP)
_LARGEST_SIZE = 1e6

_BRIEF = {
    Injection.SPIKE: 0.0,
    Injection.IMU_SPIKE: 0.005,
    Injection.RESTART: 0.0,
    Injection.SHOCK: 0.01,
}  # s, if no duration is given
_NUMBER = r"\d+\.?\d*(?:e-?\d+)?|\.\d+"
_FORM = re.compile(rf"([a-z_-]+)(?:@({_NUMBER})(?:\+({_NUMBER}))?)?(?::([0-4])(?:,([0-4]))?)?(?:=(-?(?:{_NUMBER})))?")


def parse_injections(texts: list[str], period: float) -> Array:
    """Each is NAME[@START[+DURATION]][:CHANNEL[,OTHER]][=SIZE]. With no start, a fault is there from power-up."""
    kinds = {kind.label: kind for kind in Injection}
    injections = np.zeros(len(texts), InjectedFault.dtype)
    for index, text in enumerate(texts):
        match = _FORM.fullmatch(text.strip().lower())
        if not match or (kind := kinds.get(match[1].replace("_", "-"))) is None:
            raise InputError(
                f"--fault {text!r}: expected NAME[@START[+DURATION]][:CHANNEL[,OTHER]][=SIZE], with times in seconds, "
                f"channels from 0 to 4, and one of the names {', '.join(kinds)}"
            )
        if kind in _BRIEF and not match[2]:
            raise InputError(f"--fault {text!r}: expected a time, as in {kind.label}@3")
        if match[6] and kind not in _SIZES:
            raise InputError(
                f"--fault {text!r}: expected no size, which only {', '.join(each.label for each in _SIZES)} have"
            )
        size, least = float(match[6] or _SIZES.get(kind, 0)), period if kind in _TIMES else -_LARGEST_SIZE
        if not least <= size <= _LARGEST_SIZE:
            raise InputError(f"--fault {text!r}: expected a size from {least:g} to {_LARGEST_SIZE:g}, in SI units")
        start, channel = float(match[2] or "-inf"), int(match[4] or 0)
        duration = max(float(match[3]) if match[3] else _BRIEF.get(kind, math.inf), period)
        # Half a period early, so that rounding cannot move a fault by a sample.
        end = start + duration - period / 2 if match[2] else math.inf
        other = int(match[5] or (channel + 1) % 5)
        injections[index] = kind, start - period / 2, end, channel, other, size, max(start, 0.0)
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
    return int(kinds) >> kind.value & 1 == 1
