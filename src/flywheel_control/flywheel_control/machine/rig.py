"""The rig file: one flywheel with its bearings, amplifiers and sensors."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from flywheel_control.files.config import NonNegative, Number, Positive, Section, load
from flywheel_control.machine.axes import (
    AXIAL,
    AXIAL_CHANNEL,
    CHANNEL_COUNT,
    GROUP_COUNT,
    LOWER_X,
    RADIAL,
    RADIAL_CHANNEL_COUNT,
    TRANSLATION_COUNT,
    UPPER_X,
    Z,
)
from flywheel_control.machine.bearing import AxialBearing, Bandwidth, Bearing, RadialBearing
from flywheel_control.machine.health_settings import HealthSettings
from flywheel_control.machine.mounting import BODY_AXES, body_from_sensor
from flywheel_control.machine.rig_formats import in_format_2, with_whole_bearings
from flywheel_control.records import Array
from flywheel_control.units import GRAVITY

MOST_NOTCHES = 4
MOST_HARMONICS = 8
MOST_BENDING_MODES = 6
SOFT_MOUNT_HZ = 20.0  # below it, a mount resonates among the road's own frequencies

ZONE_LIMITS = {"A": 3.0, "B": 4.0}  # of the peak sensitivity, in ISO 14839-3

_DERIVATIVE_CORNER = 0.3  # of the sample rate. A lower one saves little noise for the stiffness that its lag costs.
_HIGHEST_NOTCH = 0.45  # of the sample rate
_BENDING_NOTCH_WIDTH = 0.5  # of the mode's frequency
_CONTROLLER_KEYS = {"derivative_corner_hz", "state_feedback", "cautious", "sensitivity_zone"}

ScaleError = Annotated[Number, Field(ge=-0.5, le=0.5)]
Centre = Annotated[Number, Field(ge=-0.01, le=0.01)]
Distance = Annotated[Number, Field(ge=-10, le=10)]
Shape = Annotated[Number, Field(ge=-10, le=10)]
Lowered = BeforeValidator(lambda value: str(value).lower())
Group = Annotated[Literal["radial", "axial", "tilt"], Lowered]


def _checked_axes(axes: object) -> str:
    text = ",".join(str(name) for name in axes[:4] if isinstance(name, str)) if isinstance(axes, list) else axes
    if not isinstance(text, str):
        raise ValueError(f"expected directions such as {BODY_AXES}")
    body_from_sensor(text)
    return text


Axes = Annotated[str, BeforeValidator(_checked_axes)]


class BendingMode(Section):
    """Shapes are upper, then lower, scaled so that the modal mass is the rotor's mass."""

    frequency_hz: Annotated[Number, Field(ge=5, le=20_000)]
    damping_ratio: Annotated[Number, Field(ge=1e-4, le=0.5)]
    shape_at_bearings: tuple[Shape, Shape]
    shape_at_sensors: tuple[Shape, Shape] | None = None


class Mount(Section):
    """Of the housing alone."""

    frequency_hz: Annotated[Number, Field(ge=0.1, le=5000)]
    damping_ratio: Annotated[Number, Field(ge=0.002, le=2)]


class Housing(Section):
    mass_kg: Annotated[Number, Field(ge=1e-3, le=1e6)]
    transverse_inertia_kg_m2: Annotated[Number, Field(ge=1e-9, le=1e7)]
    radial_mount: Mount | None = None  # rigid if left out
    axial_mount: Mount | None = None
    tilt_mount: Mount | None = None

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
    bending_modes: Annotated[tuple[BendingMode, ...], Field(max_length=MOST_BENDING_MODES)] = ()
    gyroscopic_matrix: Annotated[tuple[tuple[Shape, ...], ...], Field(max_length=MOST_BENDING_MODES + 1)] | None = None

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if self.upper_plane_m - self.lower_plane_m < 1e-3:
            raise ValueError("expected upper_plane_m above lower_plane_m; both are heights above the centre of mass")
        if self.polar_inertia_kg_m2 > 2 * self.transverse_inertia_kg_m2:
            raise ValueError("expected polar_inertia_kg_m2 at most twice transverse_inertia_kg_m2, as in any real body")
        return self

    @model_validator(mode="after")
    def _check_gyroscopic_matrix(self) -> Self:
        if (rows := self.gyroscopic_matrix) is None:
            return self
        size, ratio = 1 + len(self.bending_modes), self.polar_inertia_kg_m2 / self.transverse_inertia_kg_m2
        if {len(rows), *map(len, rows)} != {size}:
            raise ValueError(f"expected gyroscopic_matrix with {size} rows of {size}: tilt, then each bending mode")
        if not np.allclose(rows, np.transpose(rows), rtol=0, atol=1e-3):
            raise ValueError("expected a symmetric gyroscopic_matrix")
        if abs(rows[0][0] - ratio) > 0.02 * ratio + 1e-4:
            raise ValueError(
                f"expected gyroscopic_matrix to start with the polar over the transverse inertia, {ratio:.4g}"
            )
        return self


class Motor(Section):
    nominal_speed_rpm: NonNegative
    top_speed_rpm: Annotated[Positive, Field(le=1e6)]
    landing_speed_rpm: Positive
    torque_n_m: Positive
    unpowered_braking_n_m: Positive
    housing_tilt_rate_rad_s: Positive
    direction_confirmed: bool = False
    modes_known_to_rpm: Positive | None = None  # caps the permitted speed

    @model_validator(mode="after")
    def _check_speeds(self) -> Self:
        if max(self.nominal_speed_rpm, self.landing_speed_rpm) > self.top_speed_rpm:
            raise ValueError("expected nominal_speed_rpm and landing_speed_rpm at most top_speed_rpm")
        return self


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
    axes: Axes = BODY_AXES
    axes_confirmed: bool = False
    offset_target_m: Positive | None = None


class HousingSensors(Section):
    bandwidth_hz: Bandwidth
    latency_s: Annotated[NonNegative, Field(le=0.1)]
    force_noise_m_s2: NonNegative
    rate_noise_rad_s: NonNegative
    scale_error: ScaleError
    axes_confirmed: bool = False
    offset_target_m: Positive | None = None


class Rig(Section):
    format_version: Literal[2]
    name: Annotated[str, Field(max_length=200)]
    axes: Axes = BODY_AXES  # where the machine's x, y and z point in the vehicle
    weight_carried_by: Annotated[Literal["magnets", "coils"], Lowered] = "magnets"
    offset_limit_m: Positive = 25e-6
    position_m: tuple[Distance, Distance, Distance] = (0, 0, 0)
    rotor: Rotor
    motor: Motor
    radial: RadialBearing | None = None
    upper: RadialBearing | None = None  # in place of `radial`
    lower: RadialBearing | None = None
    axial: AxialBearing | None
    backup_friction: Annotated[Number, Field(ge=0, le=1)] = 0.1  # the simulated backup bearings' coefficient
    amplifier: Amplifier
    displacement_sensor: DisplacementSensor
    imu: VehicleImu = VehicleImu()
    housing_sensors: HousingSensors | None = None
    housing: Housing | None = None
    notches: Annotated[tuple[Notch, ...], Field(max_length=MOST_NOTCHES)] | None = None
    derivative_corner_hz: Bandwidth | None = None
    state_feedback: bool | None = None  # in place of the radial PID
    cautious: bool = False
    sensitivity_zone: Annotated[Literal["A", "B"], BeforeValidator(lambda value: str(value).upper())] = "A"
    health: HealthSettings = HealthSettings()

    @model_validator(mode="before")
    @classmethod
    def _from_file(cls, data: Any) -> Any:
        return with_whole_bearings(in_format_2(data)) if isinstance(data, dict) else data

    @model_serializer(mode="wrap")
    def _to_file(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return serialize(self) | ({} if self.axial else {"axial": "none"})

    @model_validator(mode="after")
    def _check_across_sections(self) -> Self:
        if not (self.radial or (self.upper and self.lower)):
            raise ValueError("radial: this key is required, unless both upper and lower are given")
        if not self.axial and self.weight_carried_by == "coils" and self.level_force[Z]:
            raise ValueError("expected an axial bearing, since the coils carry the weight of a vertical shaft")
        if self.offset_limit_m >= self.clearances.min():
            raise ValueError("expected offset_limit_m below the radial and the axial clearance_m")
        upper, lower = self.sensor_planes
        if upper - lower < 1e-3:
            raise ValueError("expected displacement_sensor.upper_plane_m above its lower_plane_m")
        if any(notch.frequency_hz * self.period > _HIGHEST_NOTCH for notch in self.notches or ()):
            raise ValueError(f"expected each notch's frequency_hz at most {_HIGHEST_NOTCH:g} of the sample rate")
        if self.state_feedback is False and not self.has_separate_groups:
            raise ValueError(
                "state_feedback: a PID cannot be checked on this rig, whose translation and tilt are coupled"
            )
        return self

    @property
    def period(self) -> float:
        return 1 / self.displacement_sensor.sample_rate_hz

    @property
    def bearings(self) -> tuple[Bearing, ...]:
        """The bearing of each channel. A missing axial one has a stand-in, which is never given a current."""
        upper, lower = self.upper or self.radial, self.lower or self.radial
        assert upper and lower
        stand_in = {"force_per_displacement_n_per_m": 0.0, "force_per_current_n_per_a": upper.ki}
        axial = self.axial or AxialBearing.model_validate(
            stand_in | upper.model_dump(include={"eddy_bandwidth_hz", "clearance_m"})
        )
        return upper, upper, lower, lower, axial

    @property
    def named_bearings(self) -> dict[str, Bearing]:
        """Those that the file describes, by key."""
        return {name: bearing for name in ("radial", "upper", "lower", "axial") if (bearing := getattr(self, name))}

    def slowest_bearing(self, group: int) -> Bearing:
        bearings = self.bearings[AXIAL_CHANNEL:] if group == AXIAL else self.bearings[:RADIAL_CHANNEL_COUNT]
        return min(bearings, key=lambda bearing: bearing.eddy_bandwidth_hz)

    @property
    def radial_clearance(self) -> float:
        return float(self.clearances[:RADIAL_CHANNEL_COUNT].min())

    @property
    def bias(self) -> Array:
        """Each channel's bias current (A), or 0 for a linear bearing."""
        return np.array([bearing.bias_current_a or 0.0 for bearing in self.bearings])

    @property
    def air_gaps(self) -> Array:
        """Of the channels that have a bias current, in m."""
        return np.divide(self.bias * self.ki, self.kx, out=np.zeros(CHANNEL_COUNT), where=self.bias > 0)

    @property
    def mounts(self) -> tuple[Mount | None, ...]:
        """Of each group."""
        housing = self.housing
        return (housing.radial_mount, housing.axial_mount, housing.tilt_mount) if housing else (None,) * GROUP_COUNT

    @property
    def machine_from_body(self) -> Array:
        """The matrix that turns a specific force and an angular rate from the vehicle's axes into the machine's."""
        return body_from_sensor(self.axes).T

    @property
    def level_force(self) -> Array:
        """The specific force in a vehicle at rest, in the machine's axes."""
        return GRAVITY * self.machine_from_body[:TRANSLATION_COUNT, Z]

    @property
    def carried_force(self) -> Array:
        """The part of a specific force that permanent magnets carry."""
        return self.level_force * (self.weight_carried_by == "magnets")

    @property
    def has_separate_groups(self) -> bool:
        """Whether translation and tilt are coupled so weakly that each can be designed alone, as in format 1."""
        upper, lower, mounts = self.bearings[UPPER_X], self.bearings[LOWER_X], set(self.mounts)
        has_stiff_mount = len(mounts) == 1 and all(each.frequency_hz >= SOFT_MOUNT_HZ for each in mounts if each)
        is_nearly_rigid = len(self.rotor.bending_modes) <= 1 and self.rotor.gyroscopic_matrix is None
        return upper == lower and has_stiff_mount and is_nearly_rigid

    @property
    def uses_pid(self) -> bool:
        """For translation and tilt. Ask it of the rig as designed, since the design may choose state feedback."""
        return self.has_separate_groups and not (self.state_feedback or self.cautious)

    @property
    def max_sensitivity(self) -> float:
        return ZONE_LIMITS[self.sensitivity_zone]

    @property
    def derivative_corner(self) -> float:
        """Hz"""
        return self.derivative_corner_hz or _DERIVATIVE_CORNER / self.period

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
        mode = self.rotor.bending_modes[0] if self.rotor.bending_modes and self.uses_pid else None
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
        upper, axial = self.bearings[UPPER_X], self.bearings[AXIAL_CHANNEL]
        values = [
            *(rotor.mass_kg, rotor.polar_inertia_kg_m2, rotor.transverse_inertia_kg_m2),
            *(rotor.upper_plane_m, rotor.lower_plane_m, self.motor.top_speed_rpm),
            *(upper.kx, upper.ki, upper.eddy_bandwidth_hz, axial.kx, axial.ki, axial.eddy_bandwidth_hz),
            *(amplifier.max_current_a, amplifier.max_voltage_v, amplifier.bandwidth_hz, amplifier.coil_inductance_h),
            *(sensor.sample_rate_hz, sensor.bandwidth_hz, sensor.noise_m),
            *(self.offset_limit_m, *self.position_m, *self.sensor_planes, self.motor.direction_confirmed),
        ]
        # Models hold this, so it stays as it was for every rig that format 1 can describe.
        mode, mount = next(iter(rotor.bending_modes), None), self.mounts[RADIAL]
        housing = (
            self.housing
            and mount
            and mount.model_dump() | self.housing.model_dump(include={"mass_kg", "transverse_inertia_kg_m2"})
        )
        sections = [mode and mode.model_dump(), housing, *(notch.model_dump() for notch in self.notches_in_force)]
        targets = [each and each.offset_target_m for each in (self.imu, self.housing_sensors)]
        described: list[Any] = [[f"{value:.6e}" for value in values], sections, targets]
        is_upright = self.weight_carried_by == "magnets" and np.array_equal(self.machine_from_body, np.eye(6))
        if not (self.has_separate_groups and is_upright and self.axial and not self.bias.any()):
            described.append(
                self.model_dump(
                    include={"axes", "weight_carried_by", "rotor", "radial", "upper", "lower", "axial", "housing"}
                )
            )
        if chosen := self.model_dump(include=_CONTROLLER_KEYS, exclude_defaults=True):
            described.append(chosen)
        return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]


def _geometry(upper: float, lower: float) -> Array:
    rows = [[1, 0, 0, 0, upper], [0, 1, 0, -upper, 0], [1, 0, 0, 0, lower], [0, 1, 0, -lower, 0], [0, 0, 1, 0, 0]]
    return np.array(rows, float)


def load_rig(path: Path) -> Rig:
    return load(path, Rig)
