"""The rig file: one flywheel with its bearings, amplifiers and sensors."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from flywheel_control.files.config import Document, NonNegative, Number, Positive, Section, load
from flywheel_control.machine.axes import RADIAL_CHANNEL_COUNT
from flywheel_control.machine.health_settings import HealthSettings
from flywheel_control.machine.magnetic_circuit import AxialCircuit, RadialCircuit
from flywheel_control.machine.mounting import BODY_AXES, body_from_sensor
from flywheel_control.records import Array

MOST_NOTCHES = 4
MOST_HARMONICS = 8

_HIGHEST_NOTCH = 0.45  # of the sample rate
_BENDING_NOTCH_WIDTH = 0.5  # of the mode's frequency

Bandwidth = Annotated[Number, Field(ge=1, le=1e6)]
ScaleError = Annotated[Number, Field(ge=-0.5, le=0.5)]
Centre = Annotated[Number, Field(ge=-0.01, le=0.01)]
Distance = Annotated[Number, Field(ge=-10, le=10)]
Shape = Annotated[Number, Field(ge=-10, le=10)]
Group = Annotated[Literal["radial", "axial", "tilt"], BeforeValidator(lambda value: str(value).lower())]


class Resonance(Section):
    frequency_hz: Annotated[Number, Field(ge=20, le=5000)]
    damping_ratio: Annotated[Number, Field(ge=0.002, le=0.5)]


class BendingMode(Resonance):
    """Shapes are upper, then lower, scaled so that the modal mass is the rotor's mass."""

    shape_at_bearings: tuple[Shape, Shape]
    shape_at_sensors: tuple[Shape, Shape] | None = None


class Housing(Resonance):
    """On a mount that resonates at one frequency along each axis and about x and y."""

    mass_kg: Annotated[Number, Field(ge=1e-3, le=1e6)]
    transverse_inertia_kg_m2: Annotated[Number, Field(ge=1e-9, le=1e7)]

    @property
    def inertias(self) -> Array:
        return np.array([self.mass_kg] * 3 + [self.transverse_inertia_kg_m2] * 2)


class Notch(Section):
    frequency_hz: Annotated[Number, Field(ge=10)]
    width_hz: Annotated[Number, Field(ge=1, le=1e5)]
    gain: Annotated[Number, Field(ge=0, lt=1)] = 0  # at its centre
    groups: tuple[Group, ...] = ("radial", "axial", "tilt")


class Rotor(Section):
    mass_kg: Annotated[Number, Field(ge=1e-3, le=1e5)]
    polar_inertia_kg_m2: Annotated[Number, Field(ge=1e-9, le=1e6)]
    transverse_inertia_kg_m2: Annotated[Number, Field(ge=1e-9, le=1e6)]
    upper_plane_m: Distance
    lower_plane_m: Distance
    eccentricity_m: Annotated[NonNegative, Field(le=1e-3)]
    bending_mode: BendingMode | None = None

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if self.upper_plane_m - self.lower_plane_m < 1e-3:
            raise ValueError("expected upper_plane_m above lower_plane_m; both are heights above the centre of mass")
        if self.polar_inertia_kg_m2 > 2 * self.transverse_inertia_kg_m2:
            raise ValueError("expected polar_inertia_kg_m2 at most twice transverse_inertia_kg_m2, as in any real body")
        return self


class Motor(Section):
    nominal_speed_rpm: NonNegative
    top_speed_rpm: Annotated[Positive, Field(le=1e6)]
    landing_speed_rpm: Positive
    torque_n_m: Positive
    unpowered_braking_n_m: Positive
    housing_tilt_rate_rad_s: Positive
    direction_confirmed: bool = False

    @model_validator(mode="after")
    def _check_speeds(self) -> Self:
        if max(self.nominal_speed_rpm, self.landing_speed_rpm) > self.top_speed_rpm:
            raise ValueError("expected nominal_speed_rpm and landing_speed_rpm at most top_speed_rpm")
        return self


class Bearing(Section):
    """One channel's force is kx·displacement + ki·current."""

    force_per_displacement_n_per_m: Annotated[NonNegative, Field(le=1e12)] | None = None
    force_per_current_n_per_a: Annotated[Number, Field(ge=1e-3, le=1e7)] | None = None
    magnetic_circuit: RadialCircuit | AxialCircuit | None = None
    eddy_bandwidth_hz: Bandwidth
    clearance_m: Annotated[Number, Field(ge=1e-6, le=0.01)]

    @model_validator(mode="after")
    def _check_one_description(self) -> Self:
        given = [value is not None for value in (self.force_per_displacement_n_per_m, self.force_per_current_n_per_a)]
        if any(given) if self.magnetic_circuit else not all(given):
            raise ValueError(
                "expected either force_per_displacement_n_per_m with force_per_current_n_per_a, or magnetic_circuit"
            )
        return self

    @property
    def kx(self) -> float:
        return self.magnetic_circuit.coefficients()[0] if self.magnetic_circuit else self._given()[0]

    @property
    def ki(self) -> float:
        return self.magnetic_circuit.coefficients()[1] if self.magnetic_circuit else self._given()[1]

    def _given(self) -> tuple[float, float]:
        assert self.force_per_displacement_n_per_m is not None and self.force_per_current_n_per_a is not None
        return self.force_per_displacement_n_per_m, self.force_per_current_n_per_a


class RadialBearing(Bearing):
    magnetic_circuit: RadialCircuit | None = None


class AxialBearing(Bearing):
    magnetic_circuit: AxialCircuit | None = None


class Amplifier(Section):
    max_current_a: Annotated[Positive, Field(le=1e4)]
    continuous_current_a: Positive
    max_current_time_s: Positive
    max_voltage_v: Positive
    bandwidth_hz: Bandwidth
    coil_inductance_h: Positive
    coil_resistance_ohm: Positive

    @model_validator(mode="after")
    def _check_currents(self) -> Self:
        if self.continuous_current_a > self.max_current_a:
            raise ValueError("expected continuous_current_a at most max_current_a")
        return self


class DisplacementSensor(Section):
    sample_rate_hz: Annotated[Number, Field(ge=1000, le=50_000)]
    bandwidth_hz: Bandwidth
    noise_m: Annotated[NonNegative, Field(le=1e-3)]
    centre_m: tuple[Centre, Centre, Centre, Centre, Centre] = (0, 0, 0, 0, 0)
    upper_plane_m: Distance | None = None  # if not the bearing's
    lower_plane_m: Distance | None = None
    runout_m: Annotated[tuple[Annotated[NonNegative, Field(le=1e-3)], ...], Field(max_length=MOST_HARMONICS)] = ()


class VehicleImu(Section):
    rate_hz: Annotated[Number, Field(ge=20, le=1000)] = 200
    bandwidth_hz: Bandwidth = 80
    latency_s: Annotated[NonNegative, Field(le=0.1)] = 0.005
    force_noise_density: NonNegative = 1e-3  # m/s²/√Hz
    rate_noise_density: NonNegative = 1e-4  # rad/s/√Hz
    scale_error: ScaleError = 0.01
    axes: str = BODY_AXES
    axes_confirmed: bool = False
    offset_target_m: Positive | None = None

    @field_validator("axes", mode="before")
    @classmethod
    def _check_axes(cls, axes: object) -> str:
        text = ",".join(str(name) for name in axes[:4] if isinstance(name, str)) if isinstance(axes, list) else axes
        if not isinstance(text, str):
            raise ValueError(f"expected directions such as {BODY_AXES}")
        body_from_sensor(text)
        return text


class HousingSensors(Section):
    bandwidth_hz: Bandwidth
    latency_s: Annotated[NonNegative, Field(le=0.1)]
    force_noise_m_s2: NonNegative
    rate_noise_rad_s: NonNegative
    scale_error: ScaleError
    axes_confirmed: bool = False
    offset_target_m: Positive | None = None


class Rig(Document):
    name: Annotated[str, Field(max_length=200)]
    offset_limit_m: Positive = 25e-6
    position_m: tuple[Distance, Distance, Distance] = (0, 0, 0)
    rotor: Rotor
    motor: Motor
    radial: RadialBearing
    axial: AxialBearing
    amplifier: Amplifier
    displacement_sensor: DisplacementSensor
    imu: VehicleImu = VehicleImu()
    housing_sensors: HousingSensors | None = None
    housing: Housing | None = None
    notches: Annotated[tuple[Notch, ...], Field(max_length=MOST_NOTCHES)] | None = None
    health: HealthSettings = HealthSettings()

    @model_validator(mode="after")
    def _check_across_sections(self) -> Self:
        if self.offset_limit_m >= min(self.radial.clearance_m, self.axial.clearance_m):
            raise ValueError("expected offset_limit_m below the radial and the axial clearance_m")
        upper, lower = self.sensor_planes
        if upper - lower < 1e-3:
            raise ValueError("expected displacement_sensor.upper_plane_m above its lower_plane_m")
        if any(notch.frequency_hz * self.period > _HIGHEST_NOTCH for notch in self.notches or ()):
            raise ValueError(f"expected each notch's frequency_hz at most {_HIGHEST_NOTCH:g} of the sample rate")
        return self

    @property
    def period(self) -> float:
        return 1 / self.displacement_sensor.sample_rate_hz

    @property
    def bearings(self) -> tuple[Bearing, ...]:
        """The bearing of each channel."""
        return (self.radial,) * RADIAL_CHANNEL_COUNT + (self.axial,)

    @property
    def kx(self) -> Array:
        """Each channel's force per displacement."""
        return np.array([bearing.kx for bearing in self.bearings])

    @property
    def ki(self) -> Array:
        """Each channel's force per current."""
        return np.array([bearing.ki for bearing in self.bearings])

    @property
    def clearances(self) -> Array:
        return np.array([bearing.clearance_m for bearing in self.bearings])

    @property
    def channels_from_axes(self) -> Array:
        """The matrix from the rotor's axes (x, y, z, tilt about x, tilt about y) to the channels' displacements."""
        return _geometry(self.rotor.upper_plane_m, self.rotor.lower_plane_m)

    @property
    def sensor_planes(self) -> tuple[float, float]:
        sensor, rotor = self.displacement_sensor, self.rotor
        return (
            rotor.upper_plane_m if sensor.upper_plane_m is None else sensor.upper_plane_m,
            rotor.lower_plane_m if sensor.lower_plane_m is None else sensor.lower_plane_m,
        )

    @property
    def sensors_from_axes(self) -> Array:
        return _geometry(*self.sensor_planes)

    @property
    def inertias(self) -> Array:
        return np.array([self.rotor.mass_kg] * 3 + [self.rotor.transverse_inertia_kg_m2] * 2)

    @property
    def largest_forces(self) -> Array:
        """That the bearings can give along or about each axis."""
        return np.abs(self.channels_from_axes.T) @ self.ki * self.amplifier.max_current_a

    @property
    def notches_in_force(self) -> tuple[Notch, ...]:
        """Those of the file. Where it is silent, one on the bending mode."""
        mode = self.rotor.bending_mode
        if self.notches is not None or mode is None or mode.frequency_hz * self.period > _HIGHEST_NOTCH:
            return self.notches or ()
        width = _BENDING_NOTCH_WIDTH * mode.frequency_hz
        return (Notch(frequency_hz=mode.frequency_hz, width_hz=width, groups=("radial", "tilt")),)

    @property
    def digest(self) -> str:
        """Identifies all the values that the loop has, limits included."""
        values = self.model_dump_json(exclude={"name", "health"}, exclude_defaults=True)  # so a new key changes nothing
        return hashlib.sha256(values.encode()).hexdigest()[:16]

    @property
    def fingerprint(self) -> str:
        """Identifies the values that gains depend on. Names, comments and the spelling of numbers do not count."""
        rotor, amplifier, sensor = self.rotor, self.amplifier, self.displacement_sensor
        values = [
            *(rotor.mass_kg, rotor.polar_inertia_kg_m2, rotor.transverse_inertia_kg_m2),
            *(rotor.upper_plane_m, rotor.lower_plane_m, self.motor.top_speed_rpm),
            *(self.radial.kx, self.radial.ki, self.radial.eddy_bandwidth_hz),
            *(self.axial.kx, self.axial.ki, self.axial.eddy_bandwidth_hz),
            *(amplifier.max_current_a, amplifier.max_voltage_v, amplifier.bandwidth_hz, amplifier.coil_inductance_h),
            *(sensor.sample_rate_hz, sensor.bandwidth_hz, sensor.noise_m),
            *(self.offset_limit_m, *self.position_m, *self.sensor_planes, self.motor.direction_confirmed),
        ]
        sections: list[Any] = [rotor.bending_mode, self.housing, *self.notches_in_force]
        targets = [each and each.offset_target_m for each in (self.imu, self.housing_sensors)]
        described = [[f"{value:.6e}" for value in values], [each and each.model_dump() for each in sections], targets]
        return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]


def _geometry(upper: float, lower: float) -> Array:
    rows = [[1, 0, 0, 0, upper], [0, 1, 0, -upper, 0], [1, 0, 0, 0, lower], [0, 1, 0, -lower, 0], [0, 0, 1, 0, 0]]
    return np.array(rows, float)


def load_rig(path: Path) -> Rig:
    return load(path, Rig)
