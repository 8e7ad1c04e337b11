"""The user's own gains and state-space controller in the loop, and in the firmware core."""

from dataclasses import replace

import control
import numpy as np
import pytest

from flywheel_bringup.own_control import check_control, chosen_rig, own_control_notices
from flywheel_control.core.faults import Fault
from flywheel_control.core.gain_region import speed_band
from flywheel_control.core.supervisor import Request, State
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.design.law_response import law_response
from flywheel_control.design.linear_loop import closed_loop_poles, linear_controller, linear_plant, peak_sensitivity
from flywheel_control.design.own_controller import UnstableControllerError, with_controller
from flywheel_control.design.own_gains import running_gains
from flywheel_control.design.own_tables import own_matrices
from flywheel_control.design.speed_limits import permitted_speed, speed_shortfall
from flywheel_control.files.config import InputError
from flywheel_control.machine.axes import GAIN_NAMES, RADIAL, P
from flywheel_control.machine.responses import plant_response
from flywheel_control.machine.scheduled_system import ScheduledSystem
from flywheel_control.units import RPM
from flywheel_sim.driving.scenario import Bump
from flywheel_sim.plant.trace import peak_offset, touchdowns
from flywheel_sim.runs.offline import simulate
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from support import BUS_RIG, LAB_RIG, RIG, changed_rig, driven, exported, shaken, unaided

REGION = admissible_region(RIG)
BUMP = Bump(at_s=1.0, height_m=0.01)


def on_each_channel(transfer, rig=RIG):
    """A decentralised controller: a net stiffness (N/m) that is the same for each bearing, of half the rotor's mass."""
    one = control.c2d(control.ss(transfer), rig.period, "tustin")
    to_currents = -np.diag([1, 1, 1, 1, 2] / rig.ki)
    a, b, c, d = (np.kron(np.eye(5), each) for each in (one.A, one.B, one.C, one.D))
    arrays = (a, b, to_currents @ c, to_currents @ d - np.diag(rig.kx / rig.ki))
    return with_controller(rig, ScheduledSystem(*(each[None] for each in arrays), rig.period, np.zeros(1)))


def lead(frequency=300.0, integral=40.0):
    s = control.tf("s")
    stiffness = RIG.rotor.mass_kg / 2 * frequency**2 * (1 + 1.4 * s / frequency) / (1 + s / 8000)
    return stiffness * (1 + integral / s) if integral else stiffness


def levitated(rig, *events, faults=(), seconds=0.9, plant=None, **settings):
    bench = SoftwareInLoop(rig, driven(*events, rig=rig, **{"rotor_speed_rpm": 600, **settings}), *faults, plant=plant)
    bench.loop.ask(Request.LEVITATE)
    bench.run(seconds)
    return bench


def fallbacks(bench):
    return bench.loop.status().faults.counts[Fault.CONTROLLER_FALLBACK]


@pytest.mark.parametrize("rig", [RIG, LAB_RIG, BUS_RIG], ids=lambda rig: rig.name)
def test_the_linear_systems_are_the_design_s_plant_and_law(rig):
    speed, frequency, present = 0.6 * permitted_speed(rig), np.geomspace(10, 2000, 30), slice(rig.channel_count)
    plant, law = (
        plant_response(rig, frequency, speed),
        law_response(rig, running_gains(rig, speed), speed, frequency, adapts=False),
    )
    for system, response, tolerance in ((linear_plant, plant, 5e-3), (linear_controller, -law, 1e-7)):
        error = np.abs(system(rig, speed).response(frequency) - response[:, present, present])
        assert (error.max(axis=(1, 2)) < tolerance * np.abs(response[:, present, present]).max(axis=(1, 2))).all()
    assert np.abs(closed_loop_poles(rig, speed)).max() < 1


@pytest.mark.parametrize("rig", [RIG, LAB_RIG, BUS_RIG], ids=lambda rig: rig.name)
def test_our_controller_as_a_file_holds_a_bump_as_it_does_itself(rig):
    top = rig.motor.top_speed_rpm
    own = with_controller(unaided(rig), exported(rig, np.linspace(0, top, 25)))
    assert permitted_speed(own) == permitted_speed(rig)
    settings = {"rotor_speed_rpm": 0.9 * top, "start_at_speed": True, "speed_kmh": 10}
    ours, theirs = (
        levitated(each, Bump(at_s=2.0, height_m=0.02), seconds=1.9, **settings) for each in (unaided(rig), own)
    )
    peaks = [np.abs(bench.run(0.5)["frame"]["displacement"]).max() for bench in (ours, theirs)]
    assert peaks[1] == pytest.approx(peaks[0], rel=0.1)
    assert theirs.loop.core.choice.uses_own
    assert theirs.loop.status().faults.counts.tolist() == ours.loop.status().faults.counts.tolist()


def test_the_loop_commands_what_the_file_says():
    rig = on_each_channel(lead(), unaided())
    bench = levitated(rig, BUMP, rotor_speed_rpm=0)
    bench.loop.core.parameters.has_model = False  # no probes
    bench.run(0.05)
    samples = bench.run(0.3)
    system = control.ss(*rig.controller.at(0.0), rig.period)
    expected = control.forced_response(system, U=samples["frame"]["displacement"].T.astype(float)).outputs.T
    difference = (samples["command"]["current"] - expected)[100:]  # but for its state at the start
    assert np.ptp(difference, axis=0).max() < 0.01 * np.ptp(expected)
    assert not samples["fallback"].any()


def test_a_softer_controller_moves_more_and_one_without_an_integrator_keeps_its_static_stiffness():
    drive = driven(BUMP, duration_s=2, rotor_speed_rpm=600)
    stiff, soft = (simulate(on_each_channel(lead(each), unaided()), drive) for each in (400, 280))
    assert 1.4 < peak_offset(soft) / peak_offset(stiff) < 2.5
    assert touchdowns(soft) == 0

    pushed = shaken(10, 0.0, lambda time: [min(time, 1.0), 0, 0, 0, 0, 0])
    trace = simulate(on_each_channel(lead(integral=0)), pushed)
    assert trace["displacement"][-20:, [0, 2]].mean() == pytest.approx(-1 / 300**2, rel=0.1)


def test_an_unstable_controller_is_refused_and_a_wrong_sign_is_named():
    system = on_each_channel(lead()).controller
    with pytest.raises(UnstableControllerError, match=r"at 0 r/min.*opposite sign"):
        check_control(with_controller(RIG, replace(system, c=-system.c, d=-system.d)))
    with pytest.raises(UnstableControllerError, match="unstable"):
        check_control(on_each_channel(lead(3000)))
    with pytest.raises(InputError, match=r"dt is 0\.001"):
        with_controller(RIG, replace(system, period=1e-3))
    with pytest.raises(InputError, match="needs 4"):
        with_controller(LAB_RIG, system)


def test_the_permitted_speed_ends_where_the_controller_loses_its_margin():
    rig = on_each_channel(lead(integral=150))
    assert RIG.motor.nominal_speed_rpm * RPM < permitted_speed(rig) < 0.9 * permitted_speed(RIG)
    assert np.abs(closed_loop_poles(rig, permitted_speed(rig))).max() < 1
    assert peak_sensitivity(rig, permitted_speed(rig)) < 5 < peak_sensitivity(rig, permitted_speed(rig) + 500 * RPM)
    assert "zone D" in speed_shortfall(rig)
    assert own_control_notices(rig, [])[0].startswith("No spin permit above")


def test_gyroscopic_terms_wait_for_the_direction_and_are_mirrored_backwards():
    system = exported(RIG, [0, 6000, 12000])
    unconfirmed = changed_rig(motor={"direction_confirmed": False})
    assert permitted_speed(with_controller(unconfirmed, system)) < permitted_speed(unconfirmed)
    bench = levitated(with_controller(RIG, system), rotor_speed_rpm=11000, start_at_speed=True, seconds=0)
    bench.rotor.speed = bench.emulator.bench.target_speed = bench.emulator.drive_speed = -11000 * RPM
    bench.run(1.5)
    assert bench.loop.core.own_controller.is_mirrored and bench.loop.core.choice.uses_own
    assert fallbacks(bench) == bench.observed.touchdowns == 0


def test_the_designed_controller_catches_one_that_is_unstable_on_the_real_machine():
    weak = changed_rig(radial={"force_per_current_n_per_a": 0.75 * RIG.ki[0]})
    bench = levitated(on_each_channel(lead(50, integral=0), unaided()), plant=weak, seconds=8, rotor_speed_rpm=0)
    assert 2 <= fallbacks(bench) <= 4  # ever more seldom
    assert not bench.loop.status().faults.latched
    assert bench.observed.touchdowns == 0


@pytest.mark.parametrize("fault", ["speed-zero@1", "dead-sensor@1:0"])
def test_a_fault_hands_over_to_the_designed_controller(fault):
    bench = levitated(on_each_channel(lead()), faults=[fault], seconds=0.99)
    assert bench.loop.core.choice.uses_own
    assert bench.run(0.5)["fallback"][-1]
    bench.run(1)
    assert (bench.observed.touchdowns, fallbacks(bench)) == (0, 1)
    assert bench.loop.status().faults.latched and bench.state != State.LEVITATING


def test_anti_windup_makes_a_controller_with_unstable_poles_stable_while_it_is_cut_off():
    s = control.tf("s")
    rig = on_each_channel(lead(integral=0) * (s + 20) / (s - 20))
    check_control(rig)
    (matrix,), states = own_matrices(rig), rig.controller.a.shape[1]
    a, c, minus_l = matrix[:states, :states], matrix[states : states + 5, :states], matrix[states + 5 :, states:]
    assert np.abs(np.linalg.eigvals(a)).max() > 1 > np.abs(np.linalg.eigvals(a + minus_l @ c)).max()
    bench = levitated(rig, seconds=2)
    bench.stall(0.5)  # on the firmware core, whose copy has been tracking all along
    bench.run(0.5)
    assert bench.observed.peak_offset < 10e-6 and fallbacks(bench) == 0


@pytest.mark.parametrize("rig", [RIG, LAB_RIG], ids=lambda rig: rig.name)
def test_the_firmware_core_rides_a_bump_on_the_user_s_controller(rig):
    own = with_controller(unaided(rig), exported(rig, np.linspace(0, rig.motor.top_speed_rpm, 25)))
    peaks = []
    for each in (unaided(rig), own):
        bench = levitated(each, Bump(at_s=2, height_m=0.02), seconds=1.9, rotor_speed_rpm=3000, start_at_speed=True)
        bench.observed.peak_offset = 0
        bench.stall(0.5)
        peaks.append(float(bench.observed.peak_offset))
    assert peaks[1] == pytest.approx(peaks[0], rel=0.1)


def test_own_gains_run_until_there_is_trouble_and_a_request_comes_first():
    band = speed_band(REGION, 600 * RPM)
    soft = 0.8 * REGION.fallback[band, RADIAL, P]
    bench = levitated(chosen_rig("reference", gains=f"radial_p={soft}"), faults=["speed-zero@1.2"])
    sample = bench.run(0.01)[-1]
    assert sample["gains"][RADIAL, P] == pytest.approx(soft) and not sample["fallback"]
    assert np.allclose(sample["gains"][1:], REGION.fallback[band, 1:])
    bench.loop.ask_for_gains(REGION.fallback[band])
    assert np.allclose(bench.run(0.05)[-1]["gains"], REGION.fallback[band])
    sample = bench.run(0.8)[-1]
    assert sample["gains"][RADIAL, P] == pytest.approx(REGION.fallback[band, RADIAL, P]) and sample["fallback"]


def test_own_gains_are_trimmed_with_a_notice_or_refused():
    highest = REGION.p_range[0, RADIAL, 1]
    gains = REGION.fallback[0].copy()
    gains[RADIAL] = 1.1 * highest, REGION.d_range[0, RADIAL, -1].mean()
    by_name = " ".join(f"{name.upper()} = {value}" for name, value in zip(GAIN_NAMES, gains.flat, strict=True))
    rig = chosen_rig("reference", gains=", ".join(map(str, gains.flat)))
    assert rig == chosen_rig("reference", gains=by_name)
    assert running_gains(rig, 0)[RADIAL, P] == highest
    (notice,) = own_control_notices(rig, [0.0])
    assert (
        f"trimmed into the admissible gain region: at 0 r/min, radial_p {1.1 * highest:.4g} to {highest:.4g}." in notice
    )
    assert not own_control_notices(chosen_rig("reference", gains=",".join(map(str, REGION.fallback[0].flat))), [0.0])
    for text, message in (("radial_p=1e9", "outside"), ("1,2,3", "six"), ("radial_k=1", "unknown"), ("tilt_d=-1", "0")):
        with pytest.raises(InputError, match=message):
            check_control(chosen_rig("reference", gains=text))
