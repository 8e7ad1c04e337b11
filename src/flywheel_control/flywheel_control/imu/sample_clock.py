"""When each IMU sample was taken: a steady sampling clock, fitted to the stamps.

The model is stamp = clock + delay, where the clock advances by one period a sample and the delay is not negative. So
the clock is the stamps' lower envelope. A stamp that is off the clock is judged by those that follow. If they come back
to the clock, it was delayed or wrong. If they do not, samples were lost or the time has jumped.
"""

from typing import Final

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.imu.resampling import LONGEST_GAP_NS
from flywheel_control.records import Array, Record

_WINDOW, _REFIT = 512, 32  # samples: to which the period is fitted, and after which it is fitted again
_FEWEST = 8  # samples, for a fit
_SLEW = 0.003  # of a period: how far the clock moves towards a late stamp
_EVEN = 0.01  # of a period: steps that differ by less are equal
_SHORT, _CATCHING_UP = 0.9, 0.5  # of a period: a shorter step pays back a delay; and is part of a bunch
# How many later stamps a doubtful one waits for: if it is near the clock, and if it is more than a gap away.
_LIVE_PATIENCE, _FILE_PATIENCE = (1, 16), (32, 256)

_COUNTED = ("stamps moved by more than half a period", "jumps of the stamps that the arrivals lack")
_MOVED, _JUMPS = range(2)


class ClockState(Record):
    live: Final[bool]
    taken: int = 0
    steps_ns: Array = np.zeros(_WINDOW)  # of the stamps, as a ring
    period_ns: float = 0.0  # 0 until it is known
    jitter_ns: float = 0.0
    floor_ns: float = 0.0  # the least delay since the last fit
    slew_ns: float = 0.0
    offset_ns: int = 0  # of the stamps, from their jumps
    stamp_ns: int = 0
    time_ns: int = 0  # of the newest sample that was in order
    arrival_ns: int = 0
    counts: Array = np.zeros(len(_COUNTED), int)


class SampleClock:
    """Evenly stamped samples pass unchanged and at once.

    A live clock holds a doubtful sample as briefly as it can, and follows every lasting jump, as of a looping bag.
    A file's clock looks further ahead, and takes out the jumps that the times of arrival do not show.
    """

    def __init__(self, *, live: bool) -> None:
        self.state = ClockState(live=live)
        self._held = (np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, bool))
        self._samples: Array | None = None
        self._newest: tuple[int, Array] | None = None

    @property
    def counts(self) -> dict[str, int]:
        return {name: count for name, count in zip(_COUNTED, self.state.counts.tolist(), strict=True) if count}

    def add(
        self, stamps_ns: Array, samples: Array, arrivals_ns: Array | None = None, *, is_last: bool = False
    ) -> tuple[Array, Array]:
        """The times (ns) and samples that are now settled. A stamp or an arrival of 0 is unknown, and stays so."""
        new = (stamps_ns, 0 * stamps_ns if arrivals_ns is None else arrivals_ns, self._copies(stamps_ns, samples))
        stamps_ns, arrivals_ns, is_copy = (np.concatenate(pair) for pair in zip(self._held, new, strict=True))
        samples = samples if self._samples is None else np.concatenate([self._samples, samples])
        times_ns = settled_times(self.state, stamps_ns, arrivals_ns, is_copy, is_last)
        done = len(times_ns)
        self._held, self._samples = (stamps_ns[done:], arrivals_ns[done:], is_copy[done:]), samples[done:]
        return times_ns, samples[:done]

    def _copies(self, stamps_ns: Array, samples: Array) -> Array:
        """A message that was sent twice is no tick of the clock."""
        if not len(stamps_ns):
            return np.empty(0, bool)
        before_ns, before = self._newest or (0, samples[0])
        self._newest = (stamps_ns[-1], samples[-1])
        same_stamp = stamps_ns == np.concatenate([[before_ns], stamps_ns[:-1]])
        if not same_stamp.any():
            return same_stamp
        return np.asarray(same_stamp & (samples == np.vstack([before, samples[:-1]])).all(axis=1))


@compiled
def settled_times(state: ClockState, stamps_ns: Array, arrivals_ns: Array, is_copy: Array, is_last: bool) -> Array:
    """The times of as many samples as can be settled."""
    ticks = np.flatnonzero((stamps_ns != 0) & ~is_copy)
    coming_ns, times_ns, tick = stamps_ns[ticks], np.zeros(len(stamps_ns), np.int64), 0
    if state.taken == 0 and len(ticks) and not state.live:
        if len(ticks) <= _WINDOW and not is_last:
            return times_ns[:0]
        _fit(state, np.diff(coming_ns[: _WINDOW + 1]).astype(np.float64))
    for index, stamp_ns in enumerate(stamps_ns):
        if stamp_ns != 0 and is_copy[index]:
            times_ns[index] = state.time_ns
        elif stamp_ns != 0:
            is_settled, times_ns[index] = _place(state, coming_ns[tick:], arrivals_ns[index], is_last)
            if not is_settled:
                return times_ns[:index]
            _advance(state, stamp_ns, arrivals_ns[index], times_ns[index])
            tick += 1
    return times_ns


@compiled
def _place(state: ClockState, coming_ns: Array, arrival_ns: int, is_last: bool) -> tuple[bool, int]:
    """Whether the time of the first of these stamps can be told yet, and that time."""
    period, stamp_ns = state.period_ns, coming_ns[0] - state.offset_ns
    if period == 0:
        return True, stamp_ns
    step_ns, due_ns = stamp_ns - state.time_ns, state.time_ns + round(period)
    delay = stamp_ns - due_ns
    step_before = state.steps_ns[(state.taken - 1) % _WINDOW]
    is_even = abs(step_ns - step_before) < _EVEN * step_ns and period < step_ns <= LONGEST_GAP_NS
    if is_even and state.time_ns == state.stamp_ns - state.offset_ns:
        return True, stamp_ns
    if state.taken and step_ns > 0 and delay <= period / 2 + state.jitter_ns:
        return True, due_ns + min(delay, round(state.slew_ns))

    is_far = state.taken > 0 and abs(delay) > LONGEST_GAP_NS
    waited_ns = arrival_ns - state.arrival_ns
    has_witness = arrival_ns != 0 and state.arrival_ns != 0
    is_witnessed = has_witness and abs(waited_ns - step_ns) < max(LONGEST_GAP_NS, waited_ns / 2)
    near, far = _LIVE_PATIENCE if state.live else _FILE_PATIENCE
    patience, lead = far if is_far and not is_witnessed else near, 0.0
    for ahead in range(1, _WINDOW):
        if ahead == len(coming_ns):
            if is_last:
                break
            return False, 0
        # How much earlier than its own stamp this later stamp puts the sample.
        earlier = coming_ns[0] - coming_ns[ahead] + ahead * period
        if state.taken and abs(delay - earlier) <= period / 2 + is_far * (state.jitter_ns + _EVEN * ahead * period):
            return True, due_ns + round(clamp(delay - earlier, -state.slew_ns, state.slew_ns))
        is_catching_up = 0 <= coming_ns[ahead] - coming_ns[ahead - 1] < _CATCHING_UP * period
        if coming_ns[ahead] >= coming_ns[0] and (ahead <= near or is_catching_up):
            lead = max(lead, earlier)
        if ahead >= patience and not is_catching_up:
            break

    if has_witness and not is_witnessed and not state.live and (is_far or step_ns <= 0):
        time_ns = state.time_ns + waited_ns if waited_ns > 2 * period + state.jitter_ns else due_ns
        state.offset_ns += stamp_ns - time_ns
        state.counts[_JUMPS] += 1
        return True, time_ns
    if lead < _EVEN * near * period / 4 or (step_ns <= 0 and not is_far):
        return True, stamp_ns
    return True, stamp_ns - round(min(lead, delay) if state.taken and delay > 0 else lead)


@compiled
def _advance(state: ClockState, stamp_ns: int, arrival_ns: int, time_ns: int) -> None:
    delay = stamp_ns - state.offset_ns - time_ns
    state.counts[_MOVED] += abs(delay) > state.period_ns / 2
    state.floor_ns = min(state.floor_ns, max(delay, 0))
    if state.taken == 0 or not -LONGEST_GAP_NS <= time_ns - state.time_ns <= 0:
        state.time_ns, state.arrival_ns = time_ns, arrival_ns
    state.steps_ns[state.taken % _WINDOW] = stamp_ns - state.stamp_ns if state.taken else np.inf
    state.stamp_ns, state.taken = stamp_ns, state.taken + 1
    is_starting = state.live and state.taken < 2 * _REFIT
    if is_starting or (state.taken % _REFIT == 0 and (state.live or state.taken >= _WINDOW)):
        _fit(state, np.roll(state.steps_ns, -(state.taken % _WINDOW))[-min(state.taken, _WINDOW) :])
    if state.taken % _REFIT == 0:  # a delay that no stamp was without is the clock's own error
        state.slew_ns, state.floor_ns = _SLEW * state.period_ns + state.floor_ns / (2 * _REFIT), np.inf


@compiled
def _fit(state: ClockState, steps_ns: Array) -> None:
    """The period and the jitter. Short steps pay a delay back, which tells the long step before them from a loss."""
    steps_ns = steps_ns[np.abs(steps_ns) <= 2 * LONGEST_GAP_NS]
    if len(steps_ns) < _FEWEST:
        return
    ordered, period, largest = np.sort(steps_ns), steps_ns.mean(), np.zeros(3)
    quartile, median = ordered[len(ordered) // 4], ordered[len(ordered) // 2]
    if quartile > _SHORT * median and median > _CATCHING_UP * period:  # most steps agree, however many samples are lost
        period = median
    for _ in range(3):
        largest[:], paid, most = 0.0, 0.0, 0.0
        for step in steps_ns:
            paid = max(paid + _SHORT * period - step, 0.0)
            most = max(most, paid)
            if paid == 0:
                if largest.min() < most <= LONGEST_GAP_NS:
                    largest[largest.argmin()] = most
                most = 0.0
        period = _slope(steps_ns, 1.5 * (period + largest.max()))
    state.period_ns, state.jitter_ns = period if period >= 1 else 0.0, 1.5 * largest.min()
    state.slew_ns = max(state.slew_ns, _SLEW * state.period_ns)


@compiled
def _slope(steps_ns: Array, longest_ns: float) -> float:
    """Of the least-squares line through the stamps, without the longer steps. It is a weighted mean of the steps."""
    total, weights = 0.0, 0.0
    for index, step in enumerate(steps_ns):
        if step <= longest_ns:
            weight = (index + 1) * (len(steps_ns) - index)
            total, weights = total + weight * step, weights + weight
    return total / weights
