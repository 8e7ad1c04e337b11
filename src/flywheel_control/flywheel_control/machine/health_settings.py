"""The rig file's `health` section: which motor, battery and mount it has, and their limits."""

from typing import Annotated, Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from flywheel_control.files.config import Number, Positive, Section

Cells = Annotated[int, Field(ge=1, le=1000)]


class Monitored(Section):
    # A model that was trained for a machine of another name only advises.
    machine: Annotated[str, Field(max_length=200)] | None = None


class HeatLimits(Section):
    warn_c: Number
    land_c: Number

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.warn_c >= self.land_c:
            raise ValueError("expected warn_c below land_c")
        return self


class MotorSettings(Monitored):
    rotor: HeatLimits = HeatLimits(warn_c=100, land_c=120)
    winding: HeatLimits = HeatLimits(warn_c=130, land_c=150)
    yoke: HeatLimits = HeatLimits(warn_c=110, land_c=130)
    bearing: HeatLimits = HeatLimits(warn_c=90, land_c=110)

    @field_validator("rotor", "winding", "yoke", "bearing", mode="before")
    @classmethod
    def _fill_in(cls, limits: Any, info: ValidationInfo) -> Any:
        if not isinstance(limits, dict):
            return limits
        usual = cls.model_fields[str(info.field_name)].default.model_dump()
        return usual | {str(key).lower(): value for key, value in limits.items()}


class BatterySettings(Monitored):
    cells_in_series: Cells = 28
    cells_in_parallel: Cells = 1
    cell_capacity_ah: Positive = 2.9
    full_cell_voltage_v: Positive = 4.2
    standby_power_w: Positive = 30.0


class FatigueSettings(Monitored):
    """The S-N curve has no endurance limit. The default is that of a welded steel joint of class 71."""

    reference_range_pa: Positive = 71e6
    reference_cycles: Positive = 2e6
    exponent: Annotated[Number, Field(ge=1, le=30)] = 3.0
    alarm_damage: Annotated[Number, Field(gt=0, le=1)] = 0.5


class HealthSettings(Section):
    motor: MotorSettings = MotorSettings()
    battery: BatterySettings = BatterySettings()
    fatigue: FatigueSettings = FatigueSettings()
