"""Takes IMU samples from the mailbox when they are due, and tells the predictor how old they are."""

import numpy as np

from flywheel_control.compiled import Record, compiled, copy_into, record_type
from flywheel_control.feedforward import imu_predictor
from flywheel_control.mailbox import IMU_SLOTS

_EARLIEST, _LATEST = -0.005, 1.0  # s: the ages at which a stamp is taken to be in bench time

IMU_INTAKE = record_type(serial="i8", newest=("f8", 6))


@compiled
def step(intake: Record, predictor: Record, mailbox: Record, time_ns: int, dt: float) -> None:
    intake.serial = min(max(intake.serial, mailbox.imu_serial - IMU_SLOTS), mailbox.imu_serial)
    while intake.serial < mailbox.imu_serial:
        entry = mailbox.imu[intake.serial % IMU_SLOTS]
        if entry.due_ns > time_ns:
            break
        age = (np.int64(time_ns) - entry.stamp_ns) * 1e-9
        imu_predictor.add(predictor, entry.stamp_ns, entry.sample, age if _EARLIEST <= age <= _LATEST else entry.age)
        copy_into(intake.newest, entry.sample)
        intake.serial += 1
    imu_predictor.step(predictor, dt)
