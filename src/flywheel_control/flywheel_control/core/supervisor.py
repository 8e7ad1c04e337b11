"""The state machine that decides when the rotor is levitated and may spin. It does no I/O and counts bench time.

One rule outranks every request and fault: a spinning rotor is never let down.
"""

from enum import IntEnum
from typing import NamedTuple

from flywheel_control.compiled import compiled
from flywheel_control.records import Record, UInt8

LIFT_TIME = 0.25  # s
CATCH_TIME = 0.035  # s, to lift a rotor that is spinning on its backup bearings
LIFT_PATIENCE = 0.75  # s more, for a rotor at rest that needs more force to leave them than its rig file says
LANDING_TIME = 0.4  # s
STEADY_TIME = 0.1  # s near the centre, before the rotor may spin
SLOW_TIME = 0.1  # s below the landing speed, before the rotor may land


class State(IntEnum):
    LANDED = 0
    LIFTING = 1
    LEVITATING = 2
    SPINNING_DOWN = 3
    LANDING = 4
    FAULT = 5  # landed, with a fault that has to be reset

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


class Request(IntEnum):
    NONE = 0
    LEVITATE = 1
    LAND = 2
    RESET_FAULT = 3


class Situation(NamedTuple):
    request: int
    stopping: bool
    faulted: bool
    spinning: bool  # perhaps above the landing speed
    slow: bool  # shown to be below it
    too_fast: bool  # for the spin permit
    centred: bool
    may_lift: bool = True  # where it rests agrees with the rig's clearances
    may_touch: bool = False  # a backup bearing, whatever the sensors read


class Supervisor(Record):
    state: UInt8 = 0
    wanted_up: bool = False
    progress: float = 0.0  # from 0 on the backup bearings to 1 at the centre
    lift_time: float = 0.0
    steady_time: float = 0.0
    slow_time: float = 0.0
    spin_permit: bool = False


@compiled
def is_down(state: int) -> bool:
    return state == State.LANDED or state == State.FAULT


@compiled
def is_levitated(supervisor: Supervisor) -> bool:
    """At the centre, rather than on the way from or to the backup bearings."""
    return supervisor.progress == 1


@compiled
def step(supervisor: Supervisor, situation: Situation, dt: float) -> None:
    if situation.request == Request.LEVITATE:
        supervisor.wanted_up = True
    if situation.request == Request.LAND or situation.stopping or situation.faulted:
        supervisor.wanted_up = False
    supervisor.slow_time = supervisor.slow_time + dt if situation.slow else 0.0

    state = _next_state(supervisor, situation)
    supervisor.state = state
    supervisor.lift_time = supervisor.lift_time + dt if state == State.LIFTING else 0.0
    if state == State.LIFTING:
        may_end = situation.centred or situation.spinning or supervisor.lift_time >= LIFT_TIME + LIFT_PATIENCE
        progress = supervisor.progress + dt / (CATCH_TIME if situation.spinning else LIFT_TIME)
        supervisor.progress = min(progress, 1.0 if may_end else 1 - 1e-9)
    elif state == State.LANDING:
        supervisor.progress = max(supervisor.progress - dt / LANDING_TIME, 0.0)

    if state != State.LEVITATING:
        supervisor.steady_time = 0.0
    elif supervisor.steady_time < STEADY_TIME:
        supervisor.steady_time = supervisor.steady_time + dt if situation.centred else 0.0
    supervisor.spin_permit = supervisor.steady_time >= STEADY_TIME and not (situation.too_fast or situation.may_touch)


@compiled
def _next_state(supervisor: Supervisor, situation: Situation) -> State:
    state = supervisor.state
    if is_down(state) or state == State.LANDING:
        if (supervisor.wanted_up and situation.may_lift) or situation.spinning:
            return State.LIFTING
        if supervisor.progress > 0:
            return State.LANDING
        return State.FAULT if situation.faulted else State.LANDED
    if state == State.LIFTING and supervisor.progress < 1:
        return State.LIFTING
    if supervisor.wanted_up:
        return State.LEVITATING
    return State.LANDING if supervisor.slow_time >= SLOW_TIME else State.SPINNING_DOWN
