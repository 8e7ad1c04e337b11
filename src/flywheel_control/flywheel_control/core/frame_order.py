"""Tells fresh sensor frames from old and repeated ones, follows a bench that restarts, and checks its clock.

The sequence number and the time each count the samples, so either can stand in for the other.
"""

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.core.faults import SEQUENCE, TIME, Fault, Faults, count, watch, watch_signals
from flywheel_control.link.frames import COMMAND_TIMEOUT, HAS_CORE, HOLD_WINDOW, SensorFrame, sequence_step
from flywheel_control.records import Record, UInt32, UInt64

RESTART_FRAMES = 4  # in order among themselves, with no fresh frame between them

_LONGEST_REPEAT = 0.03  # s of frames in a row. A simulator that waits for a command repeats far fewer.
_WILD = 4.0  # the ratio of the two counts' steps, beyond which one of them is wrong
_RATE_FRAMES = 100  # over which the sample rate is judged
_RATE_TOLERANCE = 0.1
_LEAST_ARRIVING = 0.7  # of the frames


class FrameOrder(Record):
    started: bool = False
    continuous: bool = False  # whether the last fresh frame's time counts from the one before
    least_dt: float = 0.0  # s that have passed by both counts
    sequence: UInt32 = 0
    time_ns: UInt64 = 0
    # Frames that do not follow from that one, as from a bench that has restarted.
    other_sequence: UInt32 = 0
    other_time_ns: UInt64 = 0
    other_frames: int = 0  # in order
    stale_frames: int = 0  # in any order
    # Over the last frames.
    frames: int = 0
    by_sequence: float = 0.0  # s
    by_time: float = 0.0
    wrong_rate: bool = False
    time_lags: bool = False  # behind the sequence number


@compiled
def elapsed(order: FrameOrder, faults: Faults, frame: SensorFrame, period: float) -> float:
    """The bench time (s) since the last fresh frame, or 0 if this one is not fresh."""
    ahead = sequence_step(order.sequence, frame.sequence)
    by_sequence, by_time = ahead * period, _time_step(order.time_ns, frame.time_ns)
    dt, failed, continuous = period, 0, order.started
    if not order.started:
        pass
    elif 0 < by_sequence < _WILD * by_time and by_time < _WILD * by_sequence:
        dt, continuous = by_time, by_time <= COMMAND_TIMEOUT
        count(faults, Fault.LOST_FRAME, ahead - 1)
        if by_time < HOLD_WINDOW or not frame.flag_bits & HAS_CORE:  # with a core, this computer may stall
            _judge_rate(order, by_sequence, by_time, period)
    elif 0 < by_sequence <= COMMAND_TIMEOUT and not period / 2 <= by_time < by_sequence:
        dt, failed = by_sequence, TIME
    elif 0 < by_time <= COMMAND_TIMEOUT:
        dt, failed = by_time, SEQUENCE
    elif _has_restarted(order, frame):
        count(faults, Fault.BENCH_RESTART, 1)
        continuous = False
    elif order.stale_frames * period > _LONGEST_REPEAT:  # all that is left is to count the frames
        failed = SEQUENCE | TIME
    else:
        return 0.0

    dt = clamp(dt, period / 2, COMMAND_TIMEOUT)  # one wild time must not run out every timeout at once
    order.least_dt = min(dt, by_sequence) if by_sequence > 0 else min(dt, period)
    order.started, order.continuous, order.other_frames = True, continuous, 0
    order.stale_frames *= failed == SEQUENCE | TIME
    order.sequence, order.time_ns = frame.sequence, frame.time_ns
    watch_signals(faults, Fault.BENCH_CLOCK, failed, min(dt, 2 * period))
    watch(faults, Fault.SAMPLE_RATE, order.wrong_rate, min(dt, 10 * period))
    return dt


@compiled
def _time_step(earlier_ns: int, later_ns: int) -> float:
    return float(np.uint64(later_ns - earlier_ns)) * 1e-9 if later_ns > earlier_ns else 0.0


@compiled
def _has_restarted(order: FrameOrder, frame: SensorFrame) -> bool:
    in_order = 0 < sequence_step(order.other_sequence, frame.sequence) <= RESTART_FRAMES
    in_order |= 0 < _time_step(order.other_time_ns, frame.time_ns) <= COMMAND_TIMEOUT
    order.other_frames, order.stale_frames = order.other_frames + 1 if in_order else 1, order.stale_frames + 1
    order.other_sequence, order.other_time_ns = frame.sequence, frame.time_ns
    return order.other_frames >= RESTART_FRAMES


@compiled
def _judge_rate(order: FrameOrder, by_sequence: float, by_time: float, period: float) -> None:
    """The gains are designed for the rig's sample rate, and a bench that loses most of its frames has another too."""
    order.frames += 1
    order.by_sequence += by_sequence
    order.by_time += by_time
    if order.frames >= _RATE_FRAMES:
        too_few = order.frames * period < _LEAST_ARRIVING * order.by_sequence
        order.wrong_rate = too_few or abs(order.by_time / order.by_sequence - 1) > _RATE_TOLERANCE
        order.time_lags = order.by_time < (1 - _RATE_TOLERANCE) * order.by_sequence
        order.frames, order.by_sequence, order.by_time = 0, 0.0, 0.0
