"""Takes IMU samples from the mailbox when they are due, and tells the predictor how old they are."""

import numpy as np

from flywheel_control.compiled import Record, compiled, copy_into, record_type
from flywheel_control.feedforward import imu_predictor
from flywheel_control.mailbox import IMU_SLOTS

_EARLIEST, _LATEST = -0.005, 1.0  # s: the ages at which a stamp is taken to be in bench time

IMU_INTAKE = record_type(serial="i8", newest=("f8", 6))


@compiled
def step(intake: Record, predictor: Record, mailbox: Record, sample: Record, dt: float) -> None:
    """At most one for each of the loop's samples, which notes it."""
    intake.serial = min(max(intake.serial, mailbox.imu_serial - IMU_SLOTS), mailbox.imu_serial)
    entry, time_ns = mailbox.imu[intake.serial % IMU_SLOTS], sample.frame.time_ns
    if intake.serial < mailbox.imu_serial and entry.due_ns <= time_ns:
        age = (np.int64(time_ns) - entry.stamp_ns) * 1e-9
        imu_predictor.add(predictor, entry.stamp_ns, entry.sample, age if _EARLIEST <= age <= _LATEST else entry.age)
        copy_into(intake.newest, entry.sample)
        sample.took_imu, sample.imu_stamp_ns, sample.imu_posted_age = True, entry.stamp_ns, entry.age
        intake.serial += 1
    imu_predictor.step(predictor, dt)
