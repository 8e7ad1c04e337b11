"""The whole system offline: IMU, ingestion, classifier and scheduler, feeding the simulated loop."""

from pathlib import Path

from flywheel_control.classifier import ModeClassifier
from flywheel_control.compiled import Array
from flywheel_control.imu import EvenSamples, resample
from flywheel_control.rig import Rig
from flywheel_control.scheduler import GainScheduler, modes_before
from flywheel_control.units import NS_PER_S
from flywheel_sim.advice import Schedule
from flywheel_sim.bench import expected_speed
from flywheel_sim.drive import Drive
from flywheel_sim.imu_sensor import read_imu


class Networks:
    def __init__(self, models: Path) -> None:
        self.classifier, self.scheduler = ModeClassifier(models), GainScheduler(models)

    def detect(self, rig: Rig, drive: Drive) -> tuple[EvenSamples, Array]:
        """The even IMU stream, and the mode that the scheduler would know at each of its samples."""
        even = resample(*read_imu(drive, rig.imu))
        detected = self.classifier.run(even.stamps_ns, even.samples)
        return even, modes_before(even.stamps_ns, detected.stamps_ns, detected.modes)

    def schedule(self, rig: Rig, drive: Drive) -> Schedule:
        even, modes = self.detect(rig, drive)
        speeds = expected_speed(rig, drive, even.stamps_ns / NS_PER_S)
        due, gains = self.scheduler.run(even.stamps_ns, even.samples, modes, speeds)
        return Schedule(even.completed_ns[due], gains)
