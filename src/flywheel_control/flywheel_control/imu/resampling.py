"""From raw IMU samples to the uniformly resampled stream that the networks read.

A sample is six numbers: specific force (m/s²), then angular rate (rad/s), each along x forward, y left and z up.
"""

from typing import Final, NamedTuple

import numpy as np

from flywheel_control.compiled import compiled, copy_into
from flywheel_control.records import Array, Record
from flywheel_control.units import GRAVITY, NS_PER_S

IMU_PERIOD_NS = 5_000_000
IMU_PERIOD = IMU_PERIOD_NS / NS_PER_S

# A longer silence, or a step back in time as from a looping bag, starts the stream afresh.
LONGEST_GAP_NS = 250_000_000

SAME_CLOCK = 3600.0  # s; stamps further from now are on a clock of their own, such as a bench's or a bag's

AT_REST = np.array([0, 0, GRAVITY, 0, 0, 0])

FROZEN_SAMPLES = 20  # exactly alike in a row, which noise never allows a working sensor
_LARGEST_FORCE, _LARGEST_RATE = 500.0, 100.0  # beyond any IMU's range
_STEP_MEMORY = 16  # raw samples, over which their spacing is averaged

_COUNTED = (
    "dropped, not finite or out of range",
    "dropped, without a stamp",
    "dropped, repeated or out of order",
    "restarts",
)
_IMPOSSIBLE, _UNSTAMPED, _OUT_OF_ORDER, _RESTARTS = range(4)


class ResamplerState(Record):
    period_ns: Final[int]
    last_ns: int = 0  # 0 before the first sample
    last: Array = np.zeros(6)
    usual_step_ns: float = 0.0
    area: Array = np.zeros(6)  # under the signal, within the coming tick's window
    covered_ns: float = 0.0
    counts: Array = np.zeros(len(_COUNTED), int)


class EvenSamples(NamedTuple):
    stamps_ns: Array
    samples: Array
    completed_ns: Array  # a resampled one exists only once the raw one after it has arrived


class Resampler:
    """Puts samples on the multiples of a period. Bad ones are dropped and counted.

    Slower samples are interpolated. Faster ones are averaged, or vibration would alias into the body's own band.
    """

    def __init__(self, period_ns: int = IMU_PERIOD_NS) -> None:
        self.state = ResamplerState(period_ns=period_ns)

    @property
    def counts(self) -> dict[str, int]:
        return {name: count for name, count in zip(_COUNTED, self.state.counts.tolist(), strict=True) if count}

    def add(self, stamps_ns: Array, samples: Array) -> EvenSamples:
        """The uniform samples that these raw ones complete."""
        return EvenSamples(*resampled(self.state, stamps_ns, np.ascontiguousarray(samples, float)))


def resample(stamps_ns: Array, samples: Array) -> EvenSamples:
    return Resampler().add(stamps_ns, samples)


def averaging_time(rate_hz: float) -> float:
    """Over how long (s) a Resampler averages an IMU of this rate."""
    return max(IMU_PERIOD - 1 / rate_hz, 0.0)


def unbroken_runs(stamps_ns: Array, period_ns: int = IMU_PERIOD_NS) -> list[slice]:
    """The stretches of a resampled stream in which no sample is missing."""
    edges = [0, *(np.flatnonzero(np.diff(stamps_ns) != period_ns) + 1).tolist(), len(stamps_ns)]
    return [slice(*edges[index : index + 2]) for index in range(len(edges) - 1) if len(stamps_ns)]


@compiled
def resampled(state: ResamplerState, stamps_ns: Array, samples: Array) -> tuple[Array, Array, Array]:
    ticks, completed, values = [0][:0], [0][:0], [0.0][:0]
    for index, stamp_ns in enumerate(stamps_ns):
        sample = samples[index]
        if not _admit(state, stamp_ns, sample):
            continue
        step_ns = stamp_ns - state.last_ns
        tick = (state.last_ns // state.period_ns + 1) * state.period_ns
        while True:
            _accumulate(state, tick, step_ns, sample)
            if tick > stamp_ns:
                break
            ticks.append(tick)
            completed.append(stamp_ns)
            for axis in range(6):
                at_tick = sample[axis] + (state.last[axis] - sample[axis]) * ((stamp_ns - tick) / step_ns)
                values.append(state.area[axis] / state.covered_ns if state.covered_ns > 0 else at_tick)
                state.area[axis] = 0.0
            state.covered_ns, tick = 0.0, tick + state.period_ns
        state.last_ns = stamp_ns
        copy_into(state.last, sample)
    return np.array(ticks), np.array(values).reshape(-1, 6), np.array(completed)


@compiled
def _admit(state: ResamplerState, stamp_ns: int, sample: Array) -> bool:
    for axis in range(6):
        if not abs(sample[axis]) < (_LARGEST_FORCE if axis < 3 else _LARGEST_RATE):
            state.counts[_IMPOSSIBLE] += 1
            return False
    step_ns = stamp_ns - state.last_ns
    if stamp_ns == 0 or (state.last_ns != 0 and -LONGEST_GAP_NS <= step_ns <= 0):
        state.counts[_UNSTAMPED if stamp_ns == 0 else _OUT_OF_ORDER] += 1
        return False
    if state.last_ns == 0 or abs(step_ns) > LONGEST_GAP_NS:
        state.counts[_RESTARTS] += state.last_ns != 0
        state.last_ns, state.usual_step_ns, state.covered_ns = stamp_ns - 1, state.period_ns, 0.0
        state.area[:] = 0.0
        copy_into(state.last, sample)
    else:
        state.usual_step_ns += (step_ns - state.usual_step_ns) / _STEP_MEMORY
    return True


@compiled
def _accumulate(state: ResamplerState, tick: int, step_ns: int, sample: Array) -> None:
    """Add the part of the line from the last sample to this one that lies in the tick's window."""
    until_tick = tick - state.last_ns
    start, end = max(until_tick - (state.period_ns - state.usual_step_ns), 0.0), min(until_tick, step_ns)
    if end > start:
        state.covered_ns += end - start
        for axis in range(6):
            middle = state.last[axis] + (sample[axis] - state.last[axis]) * ((start + end) / 2 / step_ns)
            state.area[axis] += middle * (end - start)
