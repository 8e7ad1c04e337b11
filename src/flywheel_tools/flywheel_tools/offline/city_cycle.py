"""Stop-and-go driving in a city, with bumps that nothing announces. The vehicle stands for a third of the time."""

import math

import numpy as np

from flywheel_bringup.shipped import shipped_vehicle
from flywheel_control.machine.rig import Rig
from flywheel_control.units import KM_H, RPM
from flywheel_sim.driving.drive import Drive, drive
from flywheel_sim.driving.scenario import Accelerate, Brake, Bump, Event, Scenario, Turn
from flywheel_sim.runs.lead_in import lead_in_time, starts_at_speed
from flywheel_tools.offline.paper_suite import CARS

_STREAM = 3  # training draws from 0 and 1, and the random suite from 2
_LEGS = 3  # from one stop to the next
_CRUISE_KMH = (20, 50)
_BUMP_KMH = (8, 35)
_BUMP_HEIGHTS = (0.03, 0.07)  # m
_BUMP_LENGTHS = (0.34, 0.34, 0.5, 0.9, 3.7)  # m, from the paper's to a hump
_EMERGENCY_FRACTION = 0.1  # of the stops
_RISE_TIME = 0.5  # s


def city_drive(rig: Rig, seed: int, index: int) -> Drive:
    """About a minute and a half at the rotor's nominal speed, in each of the paper's cars in turn."""
    rng, rotor_speed = np.random.default_rng([seed, _STREAM, index]), rig.motor.nominal_speed_rpm * RPM
    driver = _Driver(rng, lead_in_time(rig, rotor_speed) + 0.5)
    for _ in range(_LEGS):
        driver.leg()
    scenario = Scenario(
        format_version=1,
        duration_s=math.ceil(driver.time),
        speed_kmh=0,
        start_at_speed=starts_at_speed(rig, rotor_speed),
        roughness=rng.choice(["A", "B", "C"], p=[0.2, 0.6, 0.2]),
        seed=int(rng.integers(2**32)),
        events=tuple(driver.events),
    )
    return drive(scenario, shipped_vehicle(CARS[index % len(CARS)]), rig)


class _Driver:
    def __init__(self, rng: np.random.Generator, start: float) -> None:
        self._rng, self._speed_kmh = rng, 0.0
        self.time = start
        self.events: list[Event] = []

    def leg(self) -> None:
        """Pull away, cruise, slow down for a bump, perhaps turn, stop, and wait for half as long as all that took."""
        rng, start = self._rng, self.time
        self._reach(rng.uniform(*_CRUISE_KMH), rng.uniform(1, 2.5))
        self.time += rng.uniform(3, 8)
        self._reach(min(rng.uniform(*_BUMP_KMH), self._speed_kmh), rng.uniform(1, 2.5))
        self.time += rng.uniform(0.3, 1.5)
        bump = Bump(at_s=self.time, height_m=rng.uniform(*_BUMP_HEIGHTS), length_m=rng.choice(_BUMP_LENGTHS))
        self.events.append(bump)
        self.time += (bump.length_m + 3) / (self._speed_kmh * KM_H) + rng.uniform(0.5, 2)
        if rng.random() < 0.4:
            radius = max((self._speed_kmh * KM_H) ** 2 / rng.uniform(1, 3), 8)
            self.events.append(Turn(at_s=self.time, duration_s=3, radius_m=radius))
            self.time += 4
        self._reach(0, rng.uniform(6, 8) if rng.random() < _EMERGENCY_FRACTION else rng.uniform(1, 3))
        self.time += (self.time - start) / 2 - 1

    def _reach(self, speed_kmh: float, rate: float) -> None:
        change = {"at_s": self.time, "to_speed_kmh": speed_kmh, "rise_time_s": _RISE_TIME}
        if speed_kmh > self._speed_kmh:
            self.events.append(Accelerate.model_validate(change | {"acceleration_m_s2": rate}))
        elif speed_kmh < self._speed_kmh:
            self.events.append(Brake.model_validate(change | {"deceleration_m_s2": rate}))
        self.time += abs(speed_kmh - self._speed_kmh) * KM_H / rate + _RISE_TIME
        self._speed_kmh = speed_kmh
