"""What an operator may ask of the loop just now, and what to tell them about it."""

from flywheel_control.compiled import Record
from flywheel_control.faults import labels
from flywheel_control.supervisor import Request, State
from flywheel_control.units import RPM


def refusal(controller: Record, request: Request) -> str | None:
    """Why the loop would ignore a request, if it would."""
    latched = int(controller.faults.latched)
    if request == Request.LEVITATE and controller.stopping:
        return "the loop is stopping"
    if request == Request.LEVITATE and latched:
        return f"call reset_fault first: {', '.join(labels(latched))}"
    if request == Request.RESET_FAULT and (present := latched & int(controller.faults.present)):
        return f"still present: {', '.join(labels(present))}"
    return None


def describe(controller: Record) -> str:
    """The loop's state in a few words."""
    text, speed = State(controller.supervisor.state).label, float(controller.speed_check.speed) / RPM
    if speed >= 1:
        text += f" at {speed:.0f} r/min"
    if controller.too_fast:
        text += f"; no spin permit above {controller.permitted_speed / RPM:.0f} r/min"
    if latched := labels(controller.faults.latched):
        text += f"; latched: {', '.join(latched)}"
    return text
