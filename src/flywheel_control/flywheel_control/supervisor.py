"""The state machine that decides when the rotor is levitated and may spin. It does no I/O and counts bench time."""

from enum import IntEnum

from flywheel_control.compiled import Record, compiled, record_type

LIFT_TIME = 0.25  # s
STEADY_TIME = 0.1  # s near the centre, before the rotor may spin


class State(IntEnum):
    LANDED = 0
    LIFTING = 1
    LEVITATING = 2


SUPERVISOR = record_type(state="u1", progress="f8", steady_time="f8", spin_permit="?")


@compiled
def step(supervisor: Record, levitate: bool, centred: bool, dt: float) -> None:
    if supervisor.state == State.LANDED:
        if levitate:
            supervisor.state = State.LIFTING
    elif supervisor.state == State.LIFTING:
        supervisor.progress = min(supervisor.progress + dt / LIFT_TIME, 1.0)
        if supervisor.progress == 1:
            supervisor.state = State.LEVITATING
    else:
        supervisor.steady_time = supervisor.steady_time + dt if centred else 0.0
        supervisor.spin_permit |= supervisor.steady_time >= STEADY_TIME


@compiled
def centring(supervisor: Record) -> float:
    """From 0 on the backup bearings to 1 at the centre, with no step in velocity or acceleration."""
    progress = supervisor.progress
    return progress**3 * (10 - 15 * progress + 6 * progress**2)
