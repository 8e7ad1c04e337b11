"""What can go wrong. A passing fault is counted and ridden through. A latched one brings the rotor down."""

from enum import IntEnum

from flywheel_control.compiled import Record, compiled, record_type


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
}
_LATCH_TIMES = tuple(LATCH_TIME.get(fault, float("inf")) for fault in Fault)

# `present` and `latched` have one bit for each fault.
FAULTS = record_type(counts=("u8", len(Fault)), weight=("f8", len(Fault)), present="u4", latched="u4")


def labels(bits: int) -> list[str]:
    return [fault.label for fault in Fault if int(bits) >> fault & 1]


@compiled
def count(faults: Record, fault: Fault, times: int) -> None:
    faults.counts[fault.value] += times


@compiled
def watch(faults: Record, fault: Fault, present: bool, dt: float) -> None:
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


@compiled
def reset(faults: Record) -> None:
    """Unlatch the faults whose cause has gone."""
    faults.latched &= faults.present
