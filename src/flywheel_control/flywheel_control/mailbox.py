"""What the controller is asked and told. An entry is new when its serial number is, and waits for its bench time."""

import numpy as np

from flywheel_control.compiled import Array, Record, compiled, copy_into, record_type
from flywheel_control.gain_guard import REQUEST_SHAPE

IMU_SLOTS = 4

IMU_ENTRY = record_type(
    sample=("f8", 6),
    stamp_ns="i8",
    age="f8",  # s, when it was posted; for a stamp that is not in bench time
    due_ns="u8",
)

MAILBOX = record_type(
    gains=("f8", REQUEST_SHAPE),
    gains_serial="u8",
    gains_due_ns="u8",
    request="u1",
    request_serial="u8",
    imu=(IMU_ENTRY, IMU_SLOTS),
    imu_serial="i8",
)


@compiled
def put_imu(mailbox: Record, sample: Array, stamp_ns: int, age: float, due_ns: int) -> None:
    entry = mailbox.imu[mailbox.imu_serial % IMU_SLOTS]
    copy_into(entry.sample, sample)
    entry.stamp_ns, entry.age, entry.due_ns = stamp_ns, age, np.uint64(due_ns)
    mailbox.imu_serial += 1
