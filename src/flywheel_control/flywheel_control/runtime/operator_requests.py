"""What an operator may ask of the loop just now, and what to tell them about it."""

from flywheel_control.core.faults import Fault, labels, latched_text
from flywheel_control.core.status import Status
from flywheel_control.core.supervisor import Request, State, is_down
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_control.units import RPM

_LOOK_TIME = 0.1  # s of frames, in which a new loop finds out whether the rotor spins


def refusal(status: Status, request: Request) -> str | None:
    """Why the loop would ignore a request, if it would."""
    latched = int(status.faults.latched)
    if request == Request.LEVITATE and status.stopping:
        return "the loop is stopping"
    if request == Request.LEVITATE and latched:
        return f"call reset_fault first: {latched_text(status.faults)}"
    if request == Request.RESET_FAULT and (present := latched & int(status.faults.present)):
        return f"still present: {', '.join(labels(present))}"
    return None


def start_must_wait(memory: LoopMemory, period: float) -> bool:
    """Whether `--levitate` has to wait for the frames that show if an inherited spin-down is over."""
    status = memory.status()
    return bool(
        status.inherits_spin_down and memory.written * period < _LOOK_TIME and not refusal(status, Request.LEVITATE)
    )


def start_refusal(memory: LoopMemory, period: float) -> str | None:
    """A service restarts by itself, so `--levitate` never overrules a `land`."""
    has_looked, land_is_pending, status = (
        memory.written * period >= _LOOK_TIME,
        memory.land_is_pending(),
        memory.status(),
    )
    if reason := refusal(status, Request.LEVITATE):
        return reason
    if land_is_pending or (has_looked and not (status.wanted_up or is_down(int(status.state)))):
        return "an earlier spin-down goes on; the levitate service ends it"
    return None


def troubles(status: Status) -> list[str]:
    """What the loop is making do without, though no fault has latched."""
    found = [
        f"no feedforward from {name}: the residual against the observed load was too large"
        for name, is_isolated in (("the housing sensors", status.housing_isolated), ("the IMU", status.imu_isolated))
        if is_isolated
    ]
    if status.imu_too_late:
        found.append("no feedforward from the IMU, whose samples arrive too late; check their stamps")
    if status.gains_held_down:
        found.append("a resonance rings, so the gains are held down; describe it in the rig file, or give it a notch")
    if status.faults.present >> Fault.SUSPECT_SENSOR & 1:
        found.append("no spin permit while a displacement sensor may be hiding a touchdown")
    if status.own_controller_waits:
        found.append("the designed controller has taken over from yours, on its fallback gains")
    if status.held_back_by_tilt:
        found.append(
            "the housing has tilted faster than the rig's housing_tilt_rate_rad_s, so the permitted speed is "
            f"{round(status.permitted_speed / RPM, -2):.0f} r/min until reset_fault"
        )
    if status.faults.latched >> Fault.CLEARANCE & 1:
        found.append(
            "the rotor does not rest at clearance_m; check it and the sensors with `flywheel commission --landed`"
        )
    if status.faults.latched >> Fault.WRONG_FIRMWARE & 1:
        found.append("the bench's firmware core was made for another rig file; write it again with `flywheel firmware`")
    return found


def describe(status: Status) -> str:
    """The loop's state in a few words."""
    text = State(status.state).label
    if status.state == State.SPINNING_DOWN and status.only_bound_is_known:
        text += f" from at most {status.speed_bound / RPM:.0f} r/min, a bound that holds until the speed is confirmed"
    elif status.speed >= RPM:
        text += f" at {status.speed / RPM:.0f} r/min"
    if status.too_fast:
        text += f"; no spin permit above {status.permitted_speed / RPM:.0f} r/min"
    if status.faults.latched:
        text += f"; latched: {latched_text(status.faults)}"
    return text
