"""The part of the control loop's state that must outlive its process."""

from typing import Annotated, Self

from pydantic import BaseModel, Field

from flywheel_control.core.faults import Fault, labels
from flywheel_control.core.loop import ControlLoop
from flywheel_control.core.monitors.coil_check import heat_budget
from flywheel_control.core.monitors.speed_check import coasting_deceleration
from flywheel_control.core.status import Status
from flywheel_control.link.frames import CORE_PERMIT_TIME
from flywheel_control.machine.axes import CHANNEL_COUNT
from flywheel_control.machine.rig import Rig

_Bits = Annotated[int, Field(ge=0, lt=2**32)]


class Inheritance(BaseModel):
    """What a new loop must know of the last one, or it might spin up a rotor that was coming down."""

    spin_down: bool
    latched_faults: _Bits
    heat: Annotated[list[float], Field(min_length=CHANNEL_COUNT, max_length=CHANNEL_COUNT)]
    faulty_signals: dict[str, _Bits] = {}  # for each latched fault
    speed_bound: float = 0.0  # rad/s
    encoder_isolated: bool = False
    direction: float = 1.0
    highest_tilt_rate: float = 0.0  # rad/s

    @classmethod
    def of(cls, status: Status) -> Self:
        faults = status.faults
        return cls(
            spin_down=not status.wanted_up or bool(status.stopping),
            latched_faults=int(faults.latched),
            heat=status.coil_heat.tolist(),
            faulty_signals={label: int(faults.signals[Fault[label.upper()]]) for label in labels(faults.latched)},
            speed_bound=float(status.speed_bound),
            encoder_isolated=bool(status.encoder_isolated),
            direction=float(status.direction),
            highest_tilt_rate=float(status.highest_tilt_rate),
        )

    def pass_to(self, loop: ControlLoop) -> None:
        """Before its first step."""
        loop.inherits_spin_down, loop.faults.latched = self.spin_down, self.latched_faults
        loop.faults.signals[:] = [self.faulty_signals.get(fault.label, 0) for fault in Fault]
        loop.coil_check.heat[:], loop.speed_bound.bound = self.heat, self.speed_bound
        encoder = loop.speed_check
        encoder.isolated, encoder.direction = self.encoder_isolated, self.direction
        encoder.speed, loop.tilt_limit.highest_rate = self.speed_bound * self.encoder_isolated, self.highest_tilt_rate

    def aged(self, rig: Rig, seconds: float) -> Self:
        """After that long without a loop, in which the coils have cooled. A firmware core drives on at first."""
        cooling = rig.amplifier.continuous_current_a**2 * max(seconds, 0.0) / heat_budget(rig)
        heat = [max(heat - cooling, 0.0) for heat in self.heat]
        permitted = 0.0 if self.spin_down else min(max(seconds, 0.0), CORE_PERMIT_TIME)
        slowed = coasting_deceleration(rig) * max(seconds - permitted, 0.0)
        speed_bound = max(self.driven(rig, permitted).speed_bound - slowed, 0.0)
        return self.model_copy(update={"heat": heat, "speed_bound": speed_bound})

    def driven(self, rig: Rig, seconds: float) -> Self:
        """After that much longer under the last loop, which may have let the motor drive."""
        gained = 0.0 if self.spin_down else seconds * rig.motor.torque_n_m / rig.rotor.polar_inertia_kg_m2
        return self.model_copy(update={"speed_bound": self.speed_bound + gained})
