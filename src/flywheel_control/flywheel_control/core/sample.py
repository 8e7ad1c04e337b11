"""What the control loop saw and did in one sample. The loop's ring, and so every recording, is made of these."""

import numpy as np

from flywheel_control.core import gain_guard
from flywheel_control.link.frames import CommandFrame, SensorFrame
from flywheel_control.machine.axes import GAINS_SHAPE
from flywheel_control.records import Array, Float32, Record, UInt8, UInt32


class Sample(Record):
    gains: Array = np.zeros(GAINS_SHAPE)
    frame: SensorFrame = SensorFrame()
    command: CommandFrame = CommandFrame()
    # What it took from outside. With these and the frames, a replay is exact.
    requested: Array = np.zeros(gain_guard.REQUEST_SHAPE)  # only where it took gains
    imu: Array = np.zeros(6)  # the newest
    imu_stamp_ns: int = 0  # only where it took an IMU sample
    imu_posted_age: float = 0.0
    request: UInt8 = 0
    took_gains: bool = False
    took_imu: bool = False
    overtaken: bool = False  # a newer frame was already waiting
    stopping: bool = False
    unrepeatable: bool = False
    # How things stood.
    imu_age: Float32 = 0.0  # s
    feedforward_gain: Array = np.zeros(3, np.float32)
    source: UInt8 = 0  # of feedforward
    speed: Float32 = 0.0  # as checked
    latched_faults: UInt32 = 0
    state: UInt8 = 0
    fallback: bool = False
    in_order: bool = False  # neither old nor repeated
    held: bool = False  # the command is the recent mean
    excited: bool = False
    probing: bool = False  # for the response check
