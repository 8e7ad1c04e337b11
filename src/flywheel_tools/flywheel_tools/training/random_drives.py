"""Random drives to train and to test on, with events of every mode and ordinary driving that resembles them.

Every range of speeds and sizes is cut into five stripes. The last quarter of each is kept for held-out drives, so these
have speeds and sizes that no training drive has.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from flywheel_bringup.shipped import shipped_vehicle
from flywheel_control.imu.resampling import resample
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import KM_H, RPM
from flywheel_sim.driving.drive import Drive, drive
from flywheel_sim.driving.imu_sensor import read_imu
from flywheel_sim.driving.scenario import Accelerate, Brake, Bump, Event, Ramp, Scenario, Turn
from flywheel_sim.driving.vehicle import Vehicle
from flywheel_sim.runs.lead_in import lead_in_time, starts_at_speed
from flywheel_tools.offline.paper_suite import CARS

# Streams of `Drive.rng`, clear of the simulator's. A seed of one's own making is a trap: NumPy pads a seed with zeros,
# so (seed, index) and (seed, index, held_out) are one stream for a training drive.
LOGGER_STREAM, SPEED_SIGNAL_STREAM, WINDOW_STREAM = range(100, 103)

_STRIPES = 5
_HELD_OUT_FRACTION = 0.25
_VARIED_IN_VEHICLE = (
    *("sprung_mass_kg", "suspension_stiffness_n_per_m", "pitch_inertia_kg_m2", "roll_inertia_kg_m2"),
    *("unsprung_mass_kg", "tyre_stiffness_n_per_m", "contact_patch_m"),
)


@dataclass(frozen=True)
class SensedDrive:
    drive: Drive
    stamps_ns: Array
    samples: Array  # the uniformly resampled IMU stream


def random_drive(rig: Rig, seed: tuple[int, ...], duration: float, top_speed: float, *, held_out: bool) -> SensedDrive:
    """A drive of at least `duration`, with the rotor at a speed up to `top_speed` (rad/s)."""
    rng = np.random.default_rng([*seed, held_out])
    nominal_speed = min(rig.motor.nominal_speed_rpm * RPM, top_speed)
    rotor_speed = nominal_speed if rng.random() < 0.2 else rng.uniform(0, top_speed)
    vehicle = _random_vehicle(rng)
    driver = Driver(rng, vehicle.wheelbase_m, lead_in_time(rig, rotor_speed) + 1, held_out=held_out)
    scenario = driver.scenario(duration, rotor_speed, rng.choice(["A", "B", "C"], p=[0.15, 0.65, 0.2]))
    driven = drive(scenario.model_copy(update={"start_at_speed": starts_at_speed(rig, rotor_speed)}), vehicle, rig)
    even = resample(*read_imu(driven, rig.imu))
    return SensedDrive(driven, even.stamps_ns, even.samples)


def with_sensor_faults(samples: Array, rng: np.random.Generator) -> Array:
    """As an IMU reads that is mounted slightly askew, has a bias, and feels the engine."""
    mount = Rotation.from_rotvec(rng.normal(0, math.radians(0.4), 3)).as_matrix()
    askew = np.concatenate([samples[:, :3] @ mount, samples[:, 3:] @ mount], axis=1)
    bias = rng.normal(0, np.repeat([0.03, 5e-4], 3))
    return askew + bias + rng.standard_normal(samples.shape) * np.repeat([0.3, 0.01], 3) * rng.random() ** 2


def _random_vehicle(rng: np.random.Generator) -> Vehicle:
    car = shipped_vehicle(rng.choice(CARS))
    varied = {name: getattr(car, name) * rng.uniform(0.87, 1.15) for name in _VARIED_IN_VEHICLE}
    return car.model_copy(update={**varied, "damping_ratio": car.damping_ratio * rng.uniform(0.5, 1.1)})


class Driver:
    """Writes events one after another. Sizes keep clear of the modes' thresholds, where either name would be right."""

    def __init__(self, rng: np.random.Generator, wheelbase: float, start: float, *, held_out: bool) -> None:
        self._rng, self._wheelbase, self._held_out = rng, wheelbase, held_out
        self.time = start
        self._first_speed = self._speed = self._draw_speed(5, 60)
        self.events: list[Event] = []

    def scenario(self, duration: float, rotor_speed: float, roughness: Any) -> Scenario:
        while self.time < duration:
            self.next_event()
        return Scenario(
            format_version=1,
            duration_s=math.ceil(self.time),
            speed_kmh=self._first_speed / KM_H,
            rotor_speed_rpm=rotor_speed / RPM,
            roughness=roughness,
            seed=int(self._rng.integers(2**32)),
            events=tuple(self.events),
        )

    def next_event(self) -> None:
        modes = (self._bump, self._turn, self._ramp, self._brake)
        kinds = (*modes, self._small_bump, self._bend, self._hill, self._open_road)  # the rest are cruise
        kinds[self._rng.choice(len(kinds), p=[0.26, 0.15, 0.15, 0.18, 0.06, 0.06, 0.06, 0.08])]()
        self.time += self._rng.uniform(1.2, 2.5)

    def _draw(self, low: float, high: float) -> float:
        """Evenly on a logarithmic scale, within this split's stripes."""
        within = (1 - _HELD_OUT_FRACTION, 1) if self._held_out else (0, 1 - _HELD_OUT_FRACTION)
        return low * (high / low) ** ((self._rng.integers(_STRIPES) + self._rng.uniform(*within)) / _STRIPES)

    def _draw_speed(self, low_kmh: float, high_kmh: float) -> float:
        return self._draw(low_kmh, high_kmh) * KM_H

    def _sign(self) -> int:
        return 1 if self._rng.random() < 0.5 else -1

    def _change_speed(self, speed: float, rate: float, rise_time: float) -> None:
        change: dict[str, Any] = {"at_s": self.time, "to_speed_kmh": speed / KM_H, "rise_time_s": rise_time}
        if speed > self._speed:
            self.events.append(Accelerate(acceleration_m_s2=rate, **change))
        else:
            self.events.append(Brake(deceleration_m_s2=rate, **change))
        self.time += abs(speed - self._speed) / rate + rise_time
        self._speed = speed

    def _stop(self) -> None:
        self._change_speed(0, self._draw(1, 3.2), self._draw(0.3, 1))

    def _reach(self, low_kmh: float, high_kmh: float) -> float:
        """Change speed in an ordinary way, now and then by way of a stop, and hold the new speed for a moment."""
        if self._speed > 0 and self._rng.random() < 0.05:
            self._stop()
            self.time += self._rng.uniform(0.5, 2)
        self._change_speed(self._draw_speed(low_kmh, high_kmh), self._draw(1.2, 3.2), self._draw(0.2, 1))
        self.time += self._rng.uniform(0.2, 1.5)
        return self._speed

    def _cross(self, height: float) -> None:
        for _ in range(2 if self._rng.random() < 0.15 else 1):
            bump = Bump(at_s=self.time, height_m=height, length_m=self._draw(0.3, 0.6))
            self.events.append(bump)
            self.time += self._rng.uniform(2, 4) / self._speed
        self.time += (self._wheelbase - 1) / self._speed + 0.5

    def _bump(self) -> None:
        self._reach(4.5, 35)
        self._cross(self._draw(0.033, 0.09))

    def _small_bump(self) -> None:
        self._reach(8, 50)
        self._cross(self._draw(0.004, 0.012))

    def _steer(self, yaw_rate: float) -> None:
        turn = Turn(
            at_s=self.time,
            duration_s=self._rng.uniform(1.5, 4),
            radius_m=max(self._speed / yaw_rate, 4),
            direction="left" if self._sign() > 0 else "right",
            steering_time_s=self._draw(0.3, 1.2),
        )
        self.events.append(turn)
        self.time += turn.duration_s + turn.steering_time_s

    def _turn(self) -> None:
        speed = self._reach(4.5, 60)
        self._steer(self._draw(0.125, min(8 / speed, speed / 5)))

    def _bend(self) -> None:
        self._reach(15, 90)
        self._steer(self._draw(0.02, 0.075))

    def _climb(self, slope_deg: float) -> None:
        blend = self._draw(1.4, 2.8) * (1 if self._rng.random() < 0.7 else 2)
        length = blend + self._wheelbase + self._speed * self._rng.uniform(1, 4)
        self.events.append(Ramp(at_s=self.time, slope_deg=slope_deg * self._sign(), length_m=length, blend_m=blend))
        self.time += (length + blend + self._wheelbase) / self._speed

    def _ramp(self) -> None:
        self._reach(*((4.5, 12) if self._rng.random() < 0.35 else (12, 32)))
        self._climb(self._draw(7.5, 23))

    def _hill(self) -> None:
        self._reach(10, 50)
        self._climb(self._draw(1, 3))

    def _brake(self) -> None:
        speed = self._reach(4.8, 70)
        remaining = speed * self._rng.uniform(0.1, 0.5) if speed > 7 and self._rng.random() < 0.4 else 0
        self._change_speed(remaining, self._draw(5, 10), self._draw(0.1, 0.2 if speed < 3 else 0.4))

    def _open_road(self) -> None:
        self._reach(40, 110)
        self.time += self._rng.uniform(1, 4)
