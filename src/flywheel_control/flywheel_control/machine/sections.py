"""The sections of a rig file, with the range of each key. The bearings' are in `bearing`."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from flywheel_control.files.config import NonNegative, Number, Positive, Section
from flywheel_control.machine.axes import GAINS_SHAPE
from flywheel_control.machine.bearing import Bandwidth
from flywheel_control.machine.mounting import BODY_AXES, body_from_sensor
from flywheel_control.records import Array

MOST_HARMONICS = 8
MOST_BENDING_MODES = 6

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


class OwnGains(Section):
    """In place of the scheduler's. One that is left out keeps its fallback value."""

    radial_p: Positive | None = None  # N/m
    radial_d: Positive | None = None  # N·s/m
    axial_p: Positive | None = None
    axial_d: Positive | None = None
    tilt_p: Positive | None = None  # N·m/rad
    tilt_d: Positive | None = None  # N·m·s/rad

    @property
    def as_array(self) -> Array:
        """[group, term], with NaN for those that are left out."""
        return np.array([value or np.nan for _, value in self]).reshape(GAINS_SHAPE)
