"""Which controllers commissioning tries, which modes it adds, and when it measures again. Without sockets."""

from dataclasses import replace

import pytest
from live_commissioning import without_modes
from zone_verdict import Machine, measured, with_bending, with_housing

from flywheel_control.units import RPM
from flywheel_tools.commissioning import findings
from flywheel_tools.commissioning.first_lift import NotHeldError, first_measurement
from flywheel_tools.commissioning.identification import identify
from flywheel_tools.commissioning.rounds import concluded, evaluated
from flywheel_tools.terminal.errors import RunError
from support import BUS_RIG, FLEXIBLE_RIG, RIG, changed_rig

BENDING = with_bending(RIG, 1440)


def first_round(filed, true, speed_rpm=0, seed=0):
    return evaluated(filed, filed, measured(filed, Machine(filed, true, speed_rpm * RPM).levitated(seed)))


def never(*_):
    raise AssertionError("the rotor must stay down")


@pytest.fixture(scope="module")
def with_a_new_mode():
    return first_round(RIG, BENDING)


def test_a_new_mode_is_designed_for_and_measured_again_with_no_spin_permit(with_a_new_mode):
    def lift(rig, may_spin):
        assert not may_spin
        return measured(rig, Machine(rig, BENDING).levitated(1))

    outcome = concluded(replace(with_a_new_mode, direction=True), lift)
    assert [each.verdict.zone_a for each in outcome.rounds] == [False, True]
    assert outcome.rounds[1].direction  # kept from the first, since at rest it cannot be found again
    assert outcome.is_measured and outcome.rig == outcome.rounds[1].rig
    assert [mode.frequency_hz for mode in outcome.rig.rotor.bending_modes] == [pytest.approx(1440, rel=0.005)]
    assert not findings.as_json(RIG, outcome)["problems"] and "gyroscopic" in findings.next_steps(outcome, "new")[0]


def test_a_file_without_a_design_is_not_lifted_with(with_a_new_mode):
    too_stiff = changed_rig(radial={"force_per_displacement_n_per_m": 4e8}, state_feedback=False)
    outcome = concluded(replace(with_a_new_mode, fitted=too_stiff), never)
    assert not outcome.is_measured and "no feasible design" in outcome.problems[0]


def test_a_second_measurement_that_fails_keeps_the_first(with_a_new_mode):
    def lift(*_):
        raise RunError("it fell")

    outcome = concluded(with_a_new_mode, lift)
    assert outcome.rounds == [with_a_new_mode] and not outcome.is_measured and "it fell" in outcome.problems[0]


@pytest.mark.parametrize(("rig", "speed_rpm", "seed"), [(RIG, 0, 1), (RIG, 3000, 2)])
def test_a_healthy_rigid_rotor_with_runout_gets_no_mode_and_no_second_measurement(rig, speed_rpm, seed):
    true = changed_rig(rig, displacement_sensor={"runout_m": (3e-6, 1e-6, 0.5e-6, 0.5e-6)})
    first = first_round(rig, true, speed_rpm, seed)
    assert not (first.fitted.rotor.bending_modes or first.found.mounts_hz)
    assert concluded(first, never).is_measured


@pytest.mark.parametrize(("hertz", "times_rotor", "fits"), [(300, 25, True), (60, 5, False)])
def test_a_resonance_of_the_housing_is_no_bending_mode_and_gives_no_biased_file(hertz, times_rotor, fits):
    found = identify(RIG, measured(RIG, Machine(RIG, with_housing(RIG, hertz, 0.05, times_rotor)).levitated()))
    assert found.mounts_hz == pytest.approx([hertz] * 2, rel=0.01)
    assert not found.rig.rotor.bending_modes and found.fits == fits


@pytest.mark.parametrize(
    ("rig", "is_turning", "cautious_in_turn"),
    [
        (RIG, False, [False, True]),
        (changed_rig(cautious=True), False, [True]),
        (FLEXIBLE_RIG, False, [False]),
        (without_modes(BUS_RIG), False, [True, False]),
        (without_modes(BUS_RIG), True, [False, True]),
    ],
)
def test_the_order_in_which_controllers_are_tried(rig, is_turning, cautious_in_turn):
    tried = []

    def lift(of, may_spin):
        tried.append(of.cautious)
        assert may_spin != of.cautious
        raise NotHeldError("it fell", None)

    with pytest.raises(RunError, match="it fell"):
        first_measurement(rig, lift, lambda: is_turning)
    assert tried == cautious_in_turn
