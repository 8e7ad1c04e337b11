"""The rig file: one flywheel with its bearings, amplifiers and sensors."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    InstanceOf,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from flywheel_control.files.config import Number, Positive, Section, load
from flywheel_control.machine.axes import (
    AXIAL,
    AXIAL_CHANNEL,
    CHANNEL_COUNT,
    GROUP_COUNT,
    LOWER_X,
    RADIAL_CHANNEL_COUNT,
    TRANSLATION_COUNT,
    UPPER_X,
    Z,
)
from flywheel_control.machine.bearing import AxialBearing, Bandwidth, Bearing, RadialBearing
from flywheel_control.machine.health_settings import HealthSettings
from flywheel_control.machine.mounting import BODY_AXES, body_from_sensor
from flywheel_control.machine.rig_formats import in_format_2, with_whole_bearings
from flywheel_control.machine.scheduled_system import ScheduledSystem
from flywheel_control.machine.sections import (
    Amplifier,
    Axes,
    DisplacementSensor,
    Distance,
    Housing,
    HousingSensors,
    Lowered,
    Motor,
    Mount,
    Notch,
    OwnGains,
    Rotor,
    VehicleImu,
)
from flywheel_control.records import Array
from flywheel_control.units import GRAVITY

MOST_NOTCHES = 4
SOFT_MOUNT_HZ = 20.0  # below it, a mount resonates among the road's own frequencies

ZONE_LIMITS = {"A": 3.0, "B": 4.0}  # of the peak sensitivity, in ISO 14839-3

_DERIVATIVE_CORNER = 0.3  # of the sample rate. A lower one saves little noise for the stiffness that its lag costs.
_HIGHEST_NOTCH = 0.45  # of the sample rate
_BENDING_NOTCH_WIDTH = 0.5  # of the mode's frequency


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
    gains: OwnGains | None = None
    health: HealthSettings = HealthSettings()
    # The user's own, from sensors to currents. It is no key of the file, and no dump holds it.
    controller: Annotated[InstanceOf[ScheduledSystem] | None, Field(exclude=True)] = None

    @model_validator(mode="before")
    @classmethod
    def _from_file(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = with_whole_bearings(in_format_2(data))
        if not isinstance(data.get("controller"), ScheduledSystem | None):
            raise ValueError("controller: this is no key of a rig file; give the file with --controller")
        return data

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
    def channel_count(self) -> int:
        return CHANNEL_COUNT if self.axial else RADIAL_CHANNEL_COUNT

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
    def weight(self) -> Array:
        """That the coils carry along each axis, in a level vehicle."""
        return np.append((self.level_force - self.carried_force) * self.rotor.mass_kg, [0.0, 0.0])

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
    def without_own_control(self) -> Self:
        """On the designed controller and the scheduler's gains."""
        return self.model_copy(update={"controller": None, "gains": None})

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


def _geometry(upper: float, lower: float) -> Array:
    rows = [[1, 0, 0, 0, upper], [0, 1, 0, -upper, 0], [1, 0, 0, 0, lower], [0, 1, 0, -lower, 0], [0, 0, 1, 0, 0]]
    return np.array(rows, float)


def load_rig(path: Path) -> Rig:
    return load(path, Rig)
