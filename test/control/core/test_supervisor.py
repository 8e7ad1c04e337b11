"""The state machine, from every state and under any history."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flywheel_control.core import supervisor
from flywheel_control.core.supervisor import Request, Situation, State, is_down

DT = 0.01
AT_REST = Situation(0, stopping=False, faulted=False, spinning=False, slow=True, too_fast=False, centred=True)
AT_SPEED = AT_REST._replace(spinning=True, slow=False)


def run(machine, situation, seconds=DT, request=Request.NONE):
    """The states passed through. The request comes in the first step only."""
    states = []
    for step in range(round(seconds / DT)):
        supervisor.step(machine, situation._replace(request=0 if step else int(request)), DT)
        if State(machine.state) not in states[-1:]:
            states.append(State(machine.state))
    return states


def machine_in(state):
    machine = supervisor.Supervisor()
    if state == State.FAULT:
        run(machine, AT_REST._replace(faulted=True))
    elif state != State.LANDED:
        run(machine, AT_REST, 0.1 if state == State.LIFTING else 1, Request.LEVITATE)
    if state in (State.SPINNING_DOWN, State.LANDING):
        run(machine, AT_SPEED if state == State.SPINNING_DOWN else AT_REST, 0.2, Request.LAND)
    assert machine.state == state
    return machine


def test_land_at_speed_spins_down_first():
    machine = machine_in(State.LEVITATING)
    assert machine.spin_permit
    assert run(machine, AT_SPEED, 100, Request.LAND) == [State.SPINNING_DOWN]
    assert not machine.spin_permit
    assert run(machine, AT_REST, 1) == [State.SPINNING_DOWN, State.LANDING, State.LANDED]


@pytest.mark.parametrize("state", State)
@pytest.mark.parametrize(
    ("situation", "request_", "end"),
    [
        (AT_REST, Request.LEVITATE, State.LEVITATING),
        (AT_REST, Request.LAND, State.LANDED),
        (AT_REST._replace(stopping=True), Request.LEVITATE, State.LANDED),
        (AT_REST._replace(faulted=True), Request.LEVITATE, State.FAULT),
        (AT_SPEED, Request.LAND, State.SPINNING_DOWN),
        (AT_SPEED._replace(faulted=True), Request.LEVITATE, State.SPINNING_DOWN),
    ],
)
def test_from_every_state_the_outcome_is_the_same(state, situation, request_, end):
    assert run(machine_in(state), situation, 2, request_)[-1] == end


def test_a_reset_does_not_lift_the_rotor():
    assert run(machine_in(State.FAULT), AT_REST, 1, Request.RESET_FAULT) == [State.LANDED]


def test_a_landed_rotor_that_is_spun_is_caught_and_brought_down_again():
    assert run(machine_in(State.LANDED), AT_SPEED, 1) == [State.LIFTING, State.SPINNING_DOWN]


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(Request),
            st.sampled_from(["slow", "between", "spinning"]),
            *[st.booleans()] * 4,
            st.integers(1, 50),
        ),
        max_size=12,
    )
)
def test_no_history_breaks_the_safety_rules(history):
    machine, has_reason_to_lift = machine_in(State.LANDED), False
    for request, speed, stopping, faulted, too_fast, centred, steps in history:
        situation = Situation(int(request), stopping, faulted, speed == "spinning", speed == "slow", too_fast, centred)
        has_reason_to_lift |= situation.spinning or request == Request.LEVITATE
        for _ in range(steps):
            before, progress = machine.state, machine.progress
            supervisor.step(machine, situation, DT)
            assert not (situation.spinning and (is_down(machine.state) or machine.state == State.LANDING))
            assert has_reason_to_lift or is_down(machine.state)
            assert not machine.spin_permit or (
                machine.state == State.LEVITATING and not (stopping or faulted or too_fast)
            )
            assert not is_down(machine.state) or is_down(before) or (before == State.LANDING and progress == 0)
            assert abs(machine.progress - progress) <= DT / supervisor.CATCH_TIME + 1e-12
