"""Random drives as they are outside the paper: any car, humps, long hills, highways, and a sensor anywhere in it."""

import math

import numpy as np

from flywheel_control.machine.rig import Rig
from flywheel_sim.driving.drive import Drive, drive
from flywheel_sim.driving.scenario import Bump, Ramp
from flywheel_sim.driving.vehicle import Vehicle
from flywheel_tools.training.random_drives import Driver

_FASTEST_KMH = {"A": 140, "B": 120, "C": 45, "D": 20}  # drivers slow down for a rough road


def field_drive(rig: Rig, seed: tuple[int, ...], duration: float, *, held_out: bool) -> Drive:
    rng = np.random.default_rng([*seed, held_out])
    vehicle = _any_car(rng)
    roughness = rng.choice(list(_FASTEST_KMH), p=[0.22, 0.4, 0.33, 0.05])
    driver = _FieldDriver(rng, vehicle.wheelbase_m, _FASTEST_KMH[roughness], held_out=held_out)
    position = tuple(rng.uniform([-1.0, -0.5, -0.3], [1.2, 0.5, 0.9]).tolist())
    scenario = driver.scenario(duration, 0.0, roughness)
    scenario = scenario.model_copy(update={"events": (*scenario.events, *_rolling_land(scenario.duration_s, rng))})
    return drive(scenario, vehicle, rig.model_copy(update={"position_m": position}))


def _rolling_land(duration: float, rng: np.random.Generator) -> list[Ramp]:
    """Slight slopes that overlap, beneath everything else."""
    size, starts = rng.uniform(0, 1.8), rng.uniform(0, duration, round(duration / 8))
    blends = rng.uniform(8, 80, len(starts))
    return [
        Ramp(at_s=start, slope_deg=rng.normal(0, size), length_m=blend + rng.uniform(0, 200), blend_m=blend)
        for start, blend in zip(starts, blends, strict=True)
    ]


def _any_car(rng: np.random.Generator) -> Vehicle:
    mass, wheelbase, bounce_hz = rng.uniform([750, 2.2, 1.0], [2600, 3.3, 1.8])
    return Vehicle(
        format_version=1,
        sprung_mass_kg=mass,
        damping_ratio=rng.uniform(0.18, 0.55),
        suspension_stiffness_n_per_m=mass / 4 * (2 * math.pi * bounce_hz) ** 2,
        wheelbase_m=wheelbase,
        pitch_inertia_kg_m2=mass * wheelbase**2 / 4 * rng.uniform(0.7, 1.15),
        roll_inertia_kg_m2=mass * rng.uniform(0.33, 0.5),
        unsprung_mass_kg=(18 + mass / 55) * rng.uniform(0.85, 1.2),
        tyre_stiffness_n_per_m=(110e3 + 85 * mass) * rng.uniform(0.8, 1.25),
        contact_patch_m=rng.uniform(0.12, 0.2),
    )


class _FieldDriver(Driver):
    def __init__(self, rng: np.random.Generator, wheelbase: float, fastest_kmh: float, *, held_out: bool) -> None:
        self._fastest_kmh = fastest_kmh
        super().__init__(rng, wheelbase, 0.0, held_out=held_out)

    def _draw_speed(self, low_kmh: float, high_kmh: float) -> float:
        high_kmh = min(high_kmh, self._fastest_kmh)
        return super()._draw_speed(min(low_kmh, 0.7 * high_kmh), high_kmh)

    def next_event(self) -> None:
        kinds = (self._hump, self._patches, self._highway, self._long_hill, self._gradual_brake, self._stand)
        choice = self._rng.choice(len(kinds) + 1, p=[0.3, 0.22, 0.03, 0.05, 0.07, 0.02, 0.31])
        if choice == len(kinds):
            super().next_event()
        else:
            kinds[choice]()
            self.time += self._rng.uniform(1.2, 2.5)

    def _obstacle(self, height: float, length: float) -> None:
        self.events.append(Bump(at_s=self.time, height_m=height, length_m=length))
        self.time += (length + self._wheelbase) / self._speed

    def _bump(self) -> None:
        self._reach(*((8, 35) if self._rng.random() < 0.85 else (35, 70)))  # a few are not seen in time
        self._cross(self._draw(0.04, 0.09))

    def _hump(self) -> None:
        """Drivers take a longer one faster."""
        length = self._draw(0.8, 5)
        self._reach(6 + 3.5 * length, 16 + 6 * length)
        self._obstacle(self._draw(0.04 + 0.006 * length, 0.11), length)

    def _patches(self) -> None:
        """Joints, covers and waves that are lower than a bump."""
        self._reach(15, 70)
        for _ in range(self._rng.integers(1, 4)):
            if self._rng.random() < 0.5:
                self._obstacle(self._sign() * self._draw(0.008, 0.022), self._draw(0.3, 8))
            else:  # broken asphalt
                for _ in range(self._rng.integers(1, 9)):
                    height, length = self._sign() * self._draw(0.005, 0.02), self._draw(0.1, 0.7)
                    self.events.append(Bump(at_s=self.time, height_m=height, length_m=length))
                    self.time += self._draw(0.7, 2.5) / self._speed
            self.time += self._rng.uniform(0, 1)

    def _highway(self) -> None:
        for _ in range(3):
            self._change_speed(self._draw_speed(55, 140), self._draw(0.4, 3), self._draw(0.3, 2))
            self.time += self._rng.uniform(0, 3)

    def _long_hill(self) -> None:
        """Its foot is so gentle that only the slope itself shows. The speed changes on it, too."""
        speed, slope_deg = self._reach(15, 70), self._draw(*((6.5, 12) if self._rng.random() < 0.5 else (1.5, 3.8)))
        blend = speed * self._draw(1.5, 6)
        length = blend + speed * self._rng.uniform(3, 12)
        end = self.time + (length + blend + self._wheelbase) / speed
        self.events.append(Ramp(at_s=self.time, slope_deg=slope_deg * self._sign(), length_m=length, blend_m=blend))
        self.time += self._rng.uniform(0, 5)
        self._change_speed(speed * self._rng.uniform(1.05, 1.4), self._draw(0.5, 2), 1)
        self.time = max(self.time, end)

    def _gradual_brake(self) -> None:
        speed = self._reach(20, 110)
        self._change_speed(speed * self._rng.choice([0, 0.3]), self._draw(4.8, 9), self._draw(0.3, 0.8))

    def _stand(self) -> None:
        if self._speed > 0:
            self._stop()
        self.time += self._rng.uniform(1, 8)
