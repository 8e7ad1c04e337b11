"""A magnetic bearing, as a rig file describes it."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from flywheel_control.files.config import NonNegative, Number, Section
from flywheel_control.machine.magnetic_circuit import AxialCircuit, RadialCircuit

_GAP_FRACTION = 0.75  # of the air gap, that the clearance may take

Bandwidth = Annotated[Number, Field(ge=1, le=1e6)]


class Bearing(Section):
    """Near the centre, one channel's force is kx·displacement + ki·current."""

    force_per_displacement_n_per_m: Annotated[NonNegative, Field(le=1e12)] | None = None
    force_per_current_n_per_a: Annotated[Number, Field(ge=1e-3, le=1e7)] | None = None
    magnetic_circuit: RadialCircuit | AxialCircuit | None = None
    bias_current_a: Annotated[Number, Field(ge=1e-3, le=1e4)] | None = None  # of two opposed magnets
    eddy_bandwidth_hz: Bandwidth
    clearance_m: Annotated[Number, Field(ge=1e-6, le=0.01)]

    @model_validator(mode="after")
    def _check_one_description(self) -> Self:
        given = [value is not None for value in (self.force_per_displacement_n_per_m, self.force_per_current_n_per_a)]
        if any(given) if self.magnetic_circuit else not all(given):
            raise ValueError(
                "expected either force_per_displacement_n_per_m with force_per_current_n_per_a, or magnetic_circuit"
            )
        if self.bias_current_a and not 0 < self.clearance_m * self.kx < self.bias_current_a * self.ki * _GAP_FRACTION:
            raise ValueError(
                "expected a force per displacement above 0, and clearance_m well inside the air gap, which is "
                "bias_current_a times the force per current over the force per displacement"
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
