"""The whole system offline: IMU, ingestion, classifier and scheduler, feeding the simulated loop."""

from pathlib import Path

from flywheel_control.classifier import ModeClassifier
from flywheel_control.imu import resample
from flywheel_control.rig import Rig
from flywheel_control.scheduler import GainScheduler, modes_before
from flywheel_control.units import NS_PER_S
from flywheel_sim.advice import Schedule, completed_at
from flywheel_sim.bench import expected_speed
from flywheel_sim.drive import Drive
from flywheel_sim.imu_sensor import read_imu


class Networks:
    def __init__(self, models: Path) -> None:
        self.classifier, self.scheduler = ModeClassifier(models), GainScheduler(models)

    def schedule(self, rig: Rig, drive: Drive) -> Schedule:
        raw_stamps_ns, raw_samples = read_imu(drive, rig.imu)
        stamps_ns, samples = resample(raw_stamps_ns, raw_samples)
        modes = modes_before(stamps_ns, *self.classifier.run(stamps_ns, samples))
        speeds = expected_speed(rig, drive, stamps_ns / NS_PER_S)
        due_ns, gains = self.scheduler.run(stamps_ns, samples, modes, speeds)
        return Schedule(completed_at(raw_stamps_ns, due_ns), gains)
