"""Tells fresh sensor frames from old and repeated ones, and follows a bench that restarts."""

import numpy as np

from flywheel_control.compiled import Record, clamp, compiled, record_type
from flywheel_control.link import sequence_step

RESTART_FRAMES = 4  # in order among themselves, with no fresh frame between them
LONGEST_STEP = 0.02  # s; by then the bench has switched off, and a wild time must not expire every timeout at once

FRAME_ORDER = record_type(
    started="?",
    continuous="?",  # whether the last fresh frame's time counts from the one before
    sequence="u4",
    time_ns="u8",
    stray_sequence="u4",
    stray_frames="i8",
    lost="u8",
)


@compiled
def elapsed(order: Record, frame: Record, period: float) -> float:
    """The bench time (s) since the last fresh frame, or 0 if this one is not fresh."""
    ahead = sequence_step(order.sequence, frame.sequence)
    if order.started and ahead > 0 and frame.time_ns > order.time_ns:
        dt = float(np.uint64(frame.time_ns - order.time_ns)) * 1e-9
        order.continuous = dt <= LONGEST_STEP
        order.lost += ahead - 1
        dt = clamp(dt, period / 2, LONGEST_STEP)
    else:
        in_order = 0 < sequence_step(order.stray_sequence, frame.sequence) <= RESTART_FRAMES
        order.stray_frames = order.stray_frames + 1 if in_order else 1
        order.stray_sequence = frame.sequence
        if order.started and order.stray_frames < RESTART_FRAMES:
            return 0.0
        order.continuous = False
        dt = period
    order.started, order.stray_frames = True, 0
    order.sequence, order.time_ns = frame.sequence, frame.time_ns
    return dt
