"""Tells fresh sensor frames from old and repeated ones, and follows a bench that restarts."""

import numpy as np

from flywheel_control.compiled import Record, clamp, compiled, record_type
from flywheel_control.faults import Fault, count
from flywheel_control.link import COMMAND_TIMEOUT, sequence_step

RESTART_FRAMES = 4  # in order among themselves, with no fresh frame between them

FRAME_ORDER = record_type(
    started="?",
    continuous="?",  # whether the last fresh frame's time counts from the one before
    sequence="u4",
    time_ns="u8",
    stray_sequence="u4",
    stray_frames="i8",
)


@compiled
def elapsed(order: Record, faults: Record, frame: Record, period: float) -> float:
    """The bench time (s) since the last fresh frame, or 0 if this one is not fresh."""
    ahead = sequence_step(order.sequence, frame.sequence)
    if order.started and ahead > 0 and frame.time_ns > order.time_ns:
        dt = float(np.uint64(frame.time_ns - order.time_ns)) * 1e-9
        order.continuous = dt <= COMMAND_TIMEOUT
        if ahead * period < 2 * dt:  # otherwise it is the sequence number that is wrong
            count(faults, Fault.LOST_FRAME, ahead - 1)
        dt = clamp(dt, period / 2, COMMAND_TIMEOUT)  # one wild time must not run out every timeout at once
    else:
        in_order = 0 < sequence_step(order.stray_sequence, frame.sequence) <= RESTART_FRAMES
        order.stray_frames = order.stray_frames + 1 if in_order else 1
        order.stray_sequence = frame.sequence
        if order.started and order.stray_frames < RESTART_FRAMES:
            return 0.0
        count(faults, Fault.BENCH_RESTART, order.started)
        order.continuous = False
        dt = period
    order.started, order.stray_frames = True, 0
    order.sequence, order.time_ns = frame.sequence, frame.time_ns
    return dt
