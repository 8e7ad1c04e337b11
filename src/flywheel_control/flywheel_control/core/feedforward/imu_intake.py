"""Takes IMU samples from the mailbox when they are due, and tells the predictor how old they are."""

import numpy as np

from flywheel_control.compiled import compiled, copy_into
from flywheel_control.core.feedforward import imu_predictor
from flywheel_control.core.feedforward.imu_predictor import ImuPredictor
from flywheel_control.core.mailbox import IMU_SLOTS, Mailbox
from flywheel_control.core.parameters import Parameters
from flywheel_control.core.sample import Sample
from flywheel_control.records import Array, Record

_EARLIEST, _LATEST = -0.005, 1.0  # s: the ages at which a stamp is taken to be in bench time


class ImuIntake(Record):
    serial: int = 0
    newest: Array = np.zeros(6)
    turned: Array = np.zeros(6)  # into the machine's axes


@compiled
def step(
    intake: ImuIntake, predictor: ImuPredictor, parameters: Parameters, mailbox: Mailbox, sample: Sample, dt: float
) -> None:
    """At most one for each of the loop's samples, which notes it."""
    intake.serial = min(max(intake.serial, mailbox.imu_serial - IMU_SLOTS), mailbox.imu_serial)
    entry, time_ns = mailbox.imu[intake.serial % IMU_SLOTS], sample.frame.time_ns
    if intake.serial < mailbox.imu_serial and entry.due_ns <= time_ns:
        age = (np.int64(time_ns) - entry.stamp_ns) * 1e-9
        for row in range(len(entry.sample)):
            intake.turned[row] = 0.0
            for column in range(len(entry.sample)):
                if parameters.machine_from_body[row, column]:  # or one NaN would spread
                    intake.turned[row] += parameters.machine_from_body[row, column] * entry.sample[column]
        imu_predictor.add(predictor, entry.stamp_ns, intake.turned, age if _EARLIEST <= age <= _LATEST else entry.age)
        copy_into(intake.newest, entry.sample)
        sample.took_imu, sample.imu_stamp_ns, sample.imu_posted_age = True, entry.stamp_ns, entry.age
        intake.serial += 1
    imu_predictor.step(predictor, dt)
