"""The scenario file: a vehicle, a road and what happens on it. Times count from the first sample."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from flywheel_control.files.config import Document, NonNegative, Number, Positive, Section

MAX_DURATION = 3600  # s
MAX_EVENTS = 2000

Speed = Annotated[Number, Field(ge=0, le=250)]
Acceleration = Annotated[Number, Field(ge=0.05, le=15)]
Transition = Annotated[Number, Field(ge=0.01, le=10)]


class Bump(Section):
    """An obstacle across the road, which the front wheels reach at `at_s`."""

    type: Literal["bump"] = "bump"
    at_s: NonNegative
    height_m: Annotated[Number, Field(ge=-0.3, le=0.3)]  # negative for a dip
    length_m: Annotated[Number, Field(ge=0.05, le=20)] = 0.34


class Turn(Section):
    type: Literal["turn"] = "turn"
    at_s: NonNegative
    duration_s: Positive
    radius_m: Annotated[Number, Field(ge=2)]
    direction: Annotated[Literal["left", "right"], BeforeValidator(lambda value: str(value).lower())] = "left"
    steering_time_s: Transition = 0.5


class Ramp(Section):
    """A slope that the front wheels reach at `at_s`. The road is level again after `length_m`."""

    type: Literal["ramp"] = "ramp"
    at_s: NonNegative
    slope_deg: Annotated[Number, Field(ge=-35, le=35)]  # positive uphill
    length_m: Positive
    blend_m: Annotated[Number, Field(ge=0.2, le=500)] = 2.0


class Brake(Section):
    type: Literal["brake"] = "brake"
    at_s: NonNegative
    to_speed_kmh: Speed = 0
    deceleration_m_s2: Acceleration = 8.0
    rise_time_s: Transition = 0.15


class Accelerate(Section):
    type: Literal["accelerate"] = "accelerate"
    at_s: NonNegative
    to_speed_kmh: Speed
    acceleration_m_s2: Acceleration = 2.0
    rise_time_s: Transition = 0.5


class MotorEvent(Section):
    """From `at_s` on, the motor aims for another speed, with its full torque."""

    at_s: NonNegative
    to_speed_rpm: Annotated[NonNegative, Field(le=1e6)] | None = None
    to_fraction: Annotated[NonNegative, Field(le=1)] | None = None  # of the scenario's rotor speed, to suit any rig

    @model_validator(mode="after")
    def _check_one_speed(self) -> Self:
        if (self.to_speed_rpm is None) == (self.to_fraction is None):
            raise ValueError("expected either to_speed_rpm or to_fraction")
        return self


class Charge(MotorEvent):
    type: Literal["charge"] = "charge"


class Discharge(MotorEvent):
    type: Literal["discharge"] = "discharge"


def _lower_type(event: Any) -> Any:
    if not isinstance(event, dict):
        return event
    return dict(
        ("type", str(value).lower()) if str(key).lower() == "type" else (key, value) for key, value in event.items()
    )


Event = Bump | Turn | Ramp | Brake | Accelerate | Charge | Discharge


class Scenario(Document):
    vehicle: str = "car1"  # a shipped vehicle's name, or a path from the scenario's folder
    on_table: bool = False  # the rig is bolted to one, so the vehicle and the road have no part
    duration_s: Annotated[Number, Field(ge=1, le=MAX_DURATION)]
    speed_kmh: Speed  # at the start
    speed_signal: bool = True  # the vehicle reports its speed to the networks
    rotor_speed_rpm: NonNegative | None = None  # the rig's nominal speed if not given
    start_at_speed: bool = False  # levitated, rather than at rest on the backup bearings
    roughness: Literal["smooth", "A", "B", "C", "D", "E"] = "B"  # the class of ISO 8608
    seed: Annotated[int, Field(ge=0)] = 0
    events: Annotated[
        tuple[Annotated[Event, Field(discriminator="type"), BeforeValidator(_lower_type)], ...],
        Field(max_length=MAX_EVENTS),
    ] = ()

    @field_validator("roughness", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return (value.upper() if len(value) == 1 else value.lower()) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        for index, event in enumerate(self.events):
            if event.at_s >= self.duration_s:
                raise ValueError(f"events[{index}].at_s: expected less than duration_s, found {event.at_s:g}")
        return self

    @model_validator(mode="after")
    def _check_table(self) -> Self:
        if not self.on_table:
            return self
        if self.speed_kmh:
            raise ValueError(f"speed_kmh: expected 0 with on_table, found {self.speed_kmh:g}")
        for index, event in enumerate(self.events):
            if not isinstance(event, MotorEvent):
                raise ValueError(
                    f"events[{index}].type: expected charge or discharge with on_table, found {event.type}"
                )
        return self
