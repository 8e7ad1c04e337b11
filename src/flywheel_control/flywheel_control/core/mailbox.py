"""What the control loop is asked and told. An entry is new when its serial number is, and waits for its bench time."""

import numpy as np

from flywheel_control.compiled import compiled, copy_into
from flywheel_control.core.gain_guard import REQUEST_SHAPE
from flywheel_control.records import Array, Record, UInt8, UInt64

IMU_SLOTS = 4


class ImuEntry(Record):
    sample: Array = np.zeros(6)
    stamp_ns: int = 0
    age: float = 0.0  # s, when it was posted; for a stamp that is not in bench time
    due_ns: UInt64 = 0


class Mailbox(Record):
    gains: Array = np.zeros(REQUEST_SHAPE)
    gains_serial: UInt64 = 0
    gains_due_ns: UInt64 = 0
    request: UInt8 = 0
    request_serial: UInt64 = 0
    imu: Array = np.zeros(IMU_SLOTS, ImuEntry.dtype)
    imu_serial: int = 0
    stop: bool = False  # never cleared


@compiled
def put_imu(mailbox: Mailbox, sample: Array, stamp_ns: int, age: float, due_ns: int) -> None:
    entry = mailbox.imu[mailbox.imu_serial % IMU_SLOTS]
    copy_into(entry.sample, sample)
    entry.stamp_ns, entry.age, entry.due_ns = stamp_ns, age, due_ns
    mailbox.imu_serial += 1
