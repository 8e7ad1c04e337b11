"""What can go wrong. A passing fault is counted and ridden through. A latched one brings the rotor down."""

from enum import IntEnum

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.machine.axes import CHANNELS
from flywheel_control.records import Array, Record, UInt32


class Fault(IntEnum):
    LOST_FRAME = 0
    LATE_FRAME = 1  # old, repeated, or overtaken in the queue
    MALFORMED_FRAME = 2
    UNUSABLE_FRAME = 3
    SPIKE = 4
    BENCH_RESTART = 5
    LOOP_RESTART = 6
    REJECTED_GAINS = 7
    DISPLACEMENT_SENSOR = 8
    SPEED_SIGNAL = 9
    AMPLIFIER = 10
    OVERSPEED = 11
    OVERHEATED_COIL = 12
    TOUCHDOWN = 13
    CONTRADICTED_FEEDFORWARD = 14
    RINGING = 15
    CURRENT_SENSOR = 16
    BENCH_CLOCK = 17
    SAMPLE_RATE = 18
    CLEARANCE = 19
    BACKUP_IN_CHARGE = 20  # samples
    WRONG_FIRMWARE = 21
    CONTROLLER_FALLBACK = 22  # from the user's own controller
    SUSPECT_SENSOR = 23  # a displacement sensor that may be hiding a touchdown

    @property
    def label(self) -> str:
        return self.name.lower()


# How long (s) a fault must last to latch. The others never do.
LATCH_TIME = {
    Fault.DISPLACEMENT_SENSOR: 0.02,
    Fault.SPEED_SIGNAL: 0.25,
    Fault.AMPLIFIER: 0.02,
    Fault.OVERSPEED: 0.05,
    Fault.OVERHEATED_COIL: 0.0,
    Fault.TOUCHDOWN: 0.0,
    Fault.CURRENT_SENSOR: 0.02,
    Fault.BENCH_CLOCK: 0.02,
    Fault.SAMPLE_RATE: 0.2,  # before a rotor that is just lifting off gets its spin permit
    Fault.WRONG_FIRMWARE: 0.0,
    Fault.CLEARANCE: 0.3,  # time for a rotor to come to rest on its backup bearings
}
_LATCH_TIMES = tuple(LATCH_TIME.get(fault, float("inf")) for fault in Fault)

# What a fault can be traced to. A set of signals is an integer with one bit for each.
SIGNALS = (*CHANNELS, "speed", "angle", "sequence number", "time")
SPEED, ANGLE, SEQUENCE, TIME = (1 << index for index in range(len(CHANNELS), len(SIGNALS)))


class Faults(Record):
    counts: Array = np.zeros(len(Fault), np.uint64)
    weight: Array = np.zeros(len(Fault))
    signals: Array = np.zeros(len(Fault), np.uint32)
    present: UInt32 = 0  # one bit for each fault
    latched: UInt32 = 0


def labels(bits: int) -> list[str]:
    return [fault.label for fault in Fault if int(bits) >> fault & 1]


def latched_channels(faults: Faults) -> dict[str, list[str]]:
    """For each latched fault, the signals to which it has been traced."""
    return {
        fault.label: [name for index, name in enumerate(SIGNALS) if int(faults.signals[fault]) >> index & 1]
        for fault in Fault
        if int(faults.latched) >> fault & 1
    }


def latched_text(faults: Faults) -> str:
    """As in "displacement_sensor (upper x), overspeed"."""
    return ", ".join(
        f"{label} ({', '.join(names)})" if names else label for label, names in latched_channels(faults).items()
    )


@compiled
def count(faults: Faults, fault: Fault, times: int) -> None:
    faults.counts[fault.value] += times


@compiled
def watch(faults: Faults, fault: Fault, present: bool, dt: float) -> None:
    """Follow a fault that lasts. One that comes and goes latches too, if it is there more than a fifth of the time."""
    index = fault.value
    bit = 1 << index
    if present:
        faults.counts[index] += not faults.present & bit
        faults.present |= bit
        faults.weight[index] = min(faults.weight[index] + dt, _LATCH_TIMES[index])
        if faults.weight[index] >= _LATCH_TIMES[index]:
            faults.latched |= bit
    else:
        faults.present &= ~bit
        faults.weight[index] = max(faults.weight[index] - dt / 4, 0.0)
        if faults.weight[index] == 0 and not faults.latched & bit:
            faults.signals[index] = 0


@compiled
def watch_signals(faults: Faults, fault: Fault, signals: int, dt: float) -> None:
    """The same for a fault that is present in some signals, or in none."""
    faults.signals[fault.value] |= signals
    watch(faults, fault, signals != 0, dt)


@compiled
def latch(faults: Faults, fault: Fault, signals: int) -> None:
    """At once, for a monitor that has taken its own time to be sure."""
    watch_signals(faults, fault, signals, _LATCH_TIMES[fault.value])


@compiled
def reset(faults: Faults) -> None:
    """Unlatch the faults whose cause has gone."""
    faults.latched &= faults.present
