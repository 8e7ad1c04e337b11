"""The vehicle file, and its ride: a body that heaves, pitches and rolls on four sprung wheels."""

import math
from typing import Annotated, Final, Self

import numpy as np
from pydantic import Field, model_validator

from flywheel_control.compiled import compiled
from flywheel_control.files.config import Document, Number, Positive
from flywheel_control.records import Array, Record
from flywheel_control.units import GRAVITY

_SUBSTEPS = 8
_FASTEST_MOTION = 2000.0  # 1/s; what those substeps integrate well

HEAVE, PITCH, ROLL = range(3)  # up, nose down, left side up


class Vehicle(Document):
    """Stiffness, damping and unsprung mass are per corner. The centre of mass lies midway between the wheels."""

    sprung_mass_kg: Annotated[Number, Field(ge=10, le=1e5)]
    damping_ratio: Annotated[Number, Field(ge=0.05, le=2)]
    suspension_stiffness_n_per_m: Positive
    wheelbase_m: Annotated[Number, Field(ge=0.5, le=15)]
    track_m: Annotated[Number, Field(ge=0.3, le=4)] = 1.55
    centre_of_mass_height_m: Annotated[Number, Field(gt=0, le=4)] = 0.5
    pitch_inertia_kg_m2: Positive
    roll_inertia_kg_m2: Positive
    unsprung_mass_kg: Positive
    tyre_stiffness_n_per_m: Positive
    contact_patch_m: Annotated[Number, Field(ge=0, le=1)] = 0.15

    @property
    def damping(self) -> float:
        return 2 * self.damping_ratio * math.sqrt(self.suspension_stiffness_n_per_m * self.sprung_mass_kg / 4)

    @model_validator(mode="after")
    def _check_time_scales(self) -> Self:
        lightest = min(
            self.unsprung_mass_kg,
            self.pitch_inertia_kg_m2 / self.wheelbase_m**2,
            self.roll_inertia_kg_m2 / self.track_m**2,
        )
        stiffness = self.suspension_stiffness_n_per_m + self.tyre_stiffness_n_per_m
        if max(self.damping / lightest, math.sqrt(stiffness / lightest)) > _FASTEST_MOTION:
            raise ValueError(
                "unsprung_mass_kg, pitch_inertia_kg_m2 or roll_inertia_kg_m2 is too small for these springs and "
                "dampers; check the units"
            )
        return self


class _Chassis(Record):
    inertia: Final[Array] = np.zeros(3)
    levers: Final[Array] = np.zeros((4, 3))
    stiffness: Final[float]
    damping: Final[float]
    wheel_mass: Final[float]
    tyre_stiffness: Final[float]
    static_load: Final[float]


class Ride:
    """A vehicle on its way, which starts settled on the `ground` under its wheels."""

    def __init__(self, vehicle: Vehicle, ground: Array, step: float) -> None:
        half_base, half_track = vehicle.wheelbase_m / 2, vehicle.track_m / 2
        self._chassis = _Chassis(
            inertia=np.array([vehicle.sprung_mass_kg, vehicle.pitch_inertia_kg_m2, vehicle.roll_inertia_kg_m2]),
            levers=np.array([[1, -x, y] for x in (half_base, -half_base) for y in (half_track, -half_track)]),
            stiffness=vehicle.suspension_stiffness_n_per_m,
            damping=vehicle.damping,
            wheel_mass=vehicle.unsprung_mass_kg,
            tyre_stiffness=vehicle.tyre_stiffness_n_per_m,
            static_load=(vehicle.sprung_mass_kg / 4 + vehicle.unsprung_mass_kg) * GRAVITY,
        )
        self._arm, self._step = vehicle.sprung_mass_kg * vehicle.centre_of_mass_height_m, step
        settled = np.linalg.lstsq(self._chassis.levers, ground, rcond=None)[0]
        self._state = settled, np.zeros(3), np.array(ground, float), np.zeros(4)

    def advance(self, road: Array, forward: Array, sideways: Array) -> tuple[Array, Array, Array]:
        """The body's position, velocity and acceleration, each [time, (HEAVE, PITCH, ROLL)].

        `road` is [time, wheel]: front left, front right, rear left, rear right. If the ride goes on, it also has the
        next call's first row. `forward` and `sideways` are the specific forces (m/s²) that the tyres pass to the body.
        """
        loads = np.stack([np.zeros_like(forward), -self._arm * forward, self._arm * sideways], axis=1)
        history = _integrate(self._chassis, np.ascontiguousarray(road), loads, self._state, self._step)
        return history[0], history[1], history[2]


def ride(vehicle: Vehicle, road: Array, forward: Array, sideways: Array, step: float) -> tuple[Array, Array, Array]:
    """A whole ride at once."""
    return Ride(vehicle, road[0], step).advance(road, forward, sideways)


@compiled
def _integrate(chassis: _Chassis, road: Array, loads: Array, state: tuple[Array, ...], step: float) -> Array:
    history, force = np.zeros((3, len(loads), 3)), np.zeros(3)
    body, body_rate, wheel, wheel_rate = state
    dt = step / _SUBSTEPS
    for now in range(len(loads)):
        ahead = min(now + 1, len(road) - 1)
        for substep in range(_SUBSTEPS):
            for axis in range(3):
                force[axis] = loads[now, axis]
            for corner in range(4):
                squeeze, squeeze_rate = wheel[corner], wheel_rate[corner]
                for axis in range(3):
                    squeeze -= chassis.levers[corner, axis] * body[axis]
                    squeeze_rate -= chassis.levers[corner, axis] * body_rate[axis]
                strut = chassis.stiffness * squeeze + chassis.damping * squeeze_rate
                for axis in range(3):
                    force[axis] += chassis.levers[corner, axis] * strut
                ground = road[now, corner] + (road[ahead, corner] - road[now, corner]) * substep / _SUBSTEPS
                # A tyre cannot pull: it leaves the road.
                tyre = max(chassis.tyre_stiffness * (ground - wheel[corner]), -chassis.static_load)
                wheel_rate[corner] += (tyre - strut) / chassis.wheel_mass * dt
                wheel[corner] += wheel_rate[corner] * dt
            for axis in range(3):
                if substep == 0:
                    history[0, now, axis], history[1, now, axis] = body[axis], body_rate[axis]
                    history[2, now, axis] = force[axis] / chassis.inertia[axis]
                body_rate[axis] += force[axis] / chassis.inertia[axis] * dt
                body[axis] += body_rate[axis] * dt
    return history
