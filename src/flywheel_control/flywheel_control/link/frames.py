"""The frames of the bench link, version 1. docs/bench-link.md is the specification."""

import hashlib
import math

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.machine.axes import AXIAL_CHANNEL, CHANNEL_COUNT, LOWER_X, LOWER_Y, UPPER_X, UPPER_Y
from flywheel_control.machine.identity import fingerprint
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Float32, Record, UInt32, UInt64

SENSOR_MAGIC = int.from_bytes(b"FWS1", "little")
COMMAND_MAGIC = int.from_bytes(b"FWC1", "little")

# Flags of a sensor frame.
AMPLIFIERS_ON, HOUSING_MOTION_VALID, AMPLIFIER_FAULT, BACKUP_IN_CHARGE, HAS_CORE = 1, 2, 4, 8, 16
# Flags of a command frame.
ENABLE_AMPLIFIERS, SPIN_PERMIT = 1, 2
# Above the flags, a firmware core sends its identity, and the loop tells it which sensors are lost.
FIELD_SHIFT = 8


class SensorFrame(Record, packed=True):
    magic: UInt32 = 0
    sequence: UInt32 = 0
    time_ns: UInt64 = 0
    flag_bits: UInt32 = 0
    displacement: Array = np.zeros(CHANNEL_COUNT, "<f4")
    current: Array = np.zeros(CHANNEL_COUNT, "<f4")
    speed: Float32 = 0.0
    angle: Float32 = 0.0
    specific_force: Array = np.zeros(3, "<f4")
    angular_rate: Array = np.zeros(3, "<f4")


class CommandFrame(Record, packed=True):
    magic: UInt32 = 0
    sequence: UInt32 = 0
    flag_bits: UInt32 = 0
    current: Array = np.zeros(CHANNEL_COUNT, "<f4")


SENSOR_DTYPE, COMMAND_DTYPE = SensorFrame.dtype, CommandFrame.dtype  # compiled code cannot read a class
SENSOR_BYTES, COMMAND_BYTES = SENSOR_DTYPE.itemsize, COMMAND_DTYPE.itemsize

HOLD_WINDOW = 1e-3  # s of commands, whose mean stands in for a missing one
COMMAND_TIMEOUT = 0.02  # s without a command, after which a plain bench switches off and brakes
CORE_PERMIT_TIME = 2.0  # s without a command, for which a firmware core keeps the spin permit


def core_identity(rig: Rig) -> int:
    """Of the values that a firmware core's coefficients depend on. It has 24 bits, and is never 0."""
    motor = rig.motor.model_dump(include={"landing_speed_rpm", "torque_n_m", "unpowered_braking_n_m"})
    values = (
        fingerprint(rig),
        motor,
        rig.clearances.tolist(),
        [float(each) for each in rig.displacement_sensor.centre_m],
    )
    return int.from_bytes(hashlib.sha256(repr(values).encode()).digest()[:3]) or 1


@compiled
def sequence_step(earlier: int, later: int) -> int:
    """How far a sequence number lies ahead of another, across the wrap. Negative if it lies behind."""
    return ((int(np.int64(later)) - int(np.int64(earlier)) + 2**31) & (2**32 - 1)) - 2**31


@compiled
def largest_displacement(displacement: Array) -> float:
    """The largest of the two radial magnitudes and the axial one."""
    upper = displacement[UPPER_X] ** 2 + displacement[UPPER_Y] ** 2
    lower = displacement[LOWER_X] ** 2 + displacement[LOWER_Y] ** 2
    return math.sqrt(max(upper, lower, displacement[AXIAL_CHANNEL] ** 2))
