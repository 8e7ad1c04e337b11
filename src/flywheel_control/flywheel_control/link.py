"""The frames of the bench link, version 1. docs/bench-link.md is the specification."""

import math

import numpy as np

from flywheel_control.compiled import Array, compiled

SENSOR_MAGIC = int.from_bytes(b"FWS1", "little")
COMMAND_MAGIC = int.from_bytes(b"FWC1", "little")

# Flags of a sensor frame.
AMPLIFIERS_ON, HOUSING_MOTION_VALID, AMPLIFIER_FAULT = 1, 2, 4
# Flags of a command frame.
ENABLE_AMPLIFIERS, SPIN_PERMIT = 1, 2

SENSOR_FRAME = np.dtype(
    [
        ("magic", "<u4"),
        ("sequence", "<u4"),
        ("time_ns", "<u8"),
        ("flag_bits", "<u4"),
        ("displacement", "<f4", 5),
        ("current", "<f4", 5),
        ("speed", "<f4"),
        ("angle", "<f4"),
        ("specific_force", "<f4", 3),
        ("angular_rate", "<f4", 3),
    ]
)
COMMAND_FRAME = np.dtype([("magic", "<u4"), ("sequence", "<u4"), ("flag_bits", "<u4"), ("current", "<f4", 5)])

SENSOR_BYTES = SENSOR_FRAME.itemsize
COMMAND_BYTES = COMMAND_FRAME.itemsize

HOLD_WINDOW = 1e-3  # s of commands, whose mean stands in for a missing one
COMMAND_TIMEOUT = 0.02  # s without a command, after which a bench switches off and brakes


@compiled
def sequence_step(earlier: int, later: int) -> int:
    """How far a sequence number lies ahead of another, across the wrap. Negative if it lies behind."""
    return ((int(np.int64(later)) - int(np.int64(earlier)) + 2**31) & (2**32 - 1)) - 2**31


@compiled
def offset(displacement: Array) -> float:
    """The largest of the two radial magnitudes and the axial one."""
    upper = displacement[0] ** 2 + displacement[1] ** 2
    lower = displacement[2] ** 2 + displacement[3] ** 2
    return math.sqrt(max(upper, lower, displacement[4] ** 2))
