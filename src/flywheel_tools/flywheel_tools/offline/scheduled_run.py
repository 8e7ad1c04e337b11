"""The whole system offline: IMU, ingestion, classifier and scheduler, feeding the simulated loop."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from flywheel_control.imu.resampling import EvenSamples, resample
from flywheel_control.inference.classifier import Classification, ModeClassifier
from flywheel_control.inference.scheduler import SCHEDULER_PERIOD_NS, GainScheduler, modes_before, vehicle_speeds_before
from flywheel_control.inference.window import is_due
from flywheel_control.machine.axes import GAINS_SHAPE
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_sim.driving.drive import Drive
from flywheel_sim.driving.imu_sensor import read_imu
from flywheel_sim.driving.speed_sensor import read_speed
from flywheel_sim.plant.bench import expected_speed
from flywheel_sim.runs.node_inputs import Schedule


class Detection(NamedTuple):
    imu: EvenSamples
    modes: Array  # that the scheduler would know at each sample
    vehicle_speeds: Array  # likewise
    classified: Classification

    def requests(self, gains: Array) -> Schedule:
        """From a table's gains for each sample, asked for just as often as the scheduler's."""
        due = is_due(self.imu.stamps_ns, SCHEDULER_PERIOD_NS)
        return Schedule(self.imu.completed_ns[due], gains[due])


def detect(classifier: ModeClassifier, rig: Rig, drive: Drive) -> Detection:
    even = resample(*read_imu(drive, rig.imu))
    detected = classifier.run(even.stamps_ns, even.samples, read_speed(drive).at(even.stamps_ns))
    modes = modes_before(even.stamps_ns, detected.stamps_ns, detected.modes)
    return Detection(even, modes, vehicle_speeds_before(even.stamps_ns, detected.stamps_ns, detected.speeds), detected)


class Networks:
    def __init__(self, models: Path) -> None:
        self.classifier, self.scheduler = ModeClassifier(models), GainScheduler(models)

    def detect(self, rig: Rig, drive: Drive) -> Detection:
        return detect(self.classifier, rig, drive)

    def schedule(self, rig: Rig, drive: Drive, detection: Detection | None = None) -> Schedule:
        """Like the node, it asks for nothing on a rig that the scheduler does not fit."""
        if self.scheduler.mismatch(rig):
            return Schedule(np.empty(0, np.int64), np.empty((0, *GAINS_SHAPE)))
        even, modes, vehicle_speeds, _ = detection or self.detect(rig, drive)
        speeds = expected_speed(rig, drive, even.stamps_ns / NS_PER_S)
        due, gains = self.scheduler.run(even.stamps_ns, even.samples, modes, speeds, vehicle_speeds)
        return Schedule(even.completed_ns[due], gains)
