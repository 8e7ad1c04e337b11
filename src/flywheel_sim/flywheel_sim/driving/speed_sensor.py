"""What the vehicle's wheel-speed signal reports of a drive."""

from dataclasses import dataclass

import numpy as np

from flywheel_control.imu.vehicle_speed import NO_SPEED, SpeedReadings
from flywheel_control.units import KM_H, NS_PER_S
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.drive import Drive


@dataclass(frozen=True)
class SpeedSensor:
    """The defaults are those of a car's CAN bus."""

    rate_hz: float = 50.0
    latency: float = 0.04  # s
    resolution: float = 0.1 * KM_H
    scale_error: float = 0.015  # from the tyres' wear and pressure
    dead_band: float = 1.0 * KM_H  # slower than this, the wheel's pulses are too far apart, and it reads 0


WHEEL_SPEED = SpeedSensor()


def read_speed(drive: Drive, sensor: SpeedSensor = WHEEL_SPEED) -> SpeedReadings:
    """A reading is stamped on arrival, so its content is older by the latency."""
    if not drive.speed_signal:
        return NO_SPEED
    period_ns = round(NS_PER_S / sensor.rate_hz)
    stamps_ns = np.arange(period_ns, round(drive.duration * NS_PER_S) + 1, period_ns)
    true = np.interp(stamps_ns / NS_PER_S - sensor.latency, np.arange(len(drive.speed)) * STEP, drive.speed)
    rounded = np.round(true * (1 + sensor.scale_error) / sensor.resolution) * sensor.resolution
    return SpeedReadings(stamps_ns, np.where(np.abs(true) < sensor.dead_band, 0.0, rounded))
