"""Flexible, biased and gimballed machines: their model, their design, and the loop on a plant that differs."""

import numpy as np
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st

from flywheel_control.core.bearing_force import current_for, force_of
from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.core.parameters import new_parameters
from flywheel_control.core.supervisor import Request, State
from flywheel_control.design import lqg
from flywheel_control.design.lateral_plant import lateral_plant
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.machine.modal_model import modal_model
from flywheel_control.units import RPM
from flywheel_sim.plant.trace import peak_offset
from flywheel_sim.runs.offline import simulate
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from real_machines import Run, off_its_file, peak_sensitivity, shock_recovery
from support import BUS_RIG, LAB_RIG, RIG, changed_rig, driven

BOTH = pytest.mark.parametrize("rig", [LAB_RIG, BUS_RIG], ids=lambda rig: rig.name)


def test_the_modal_model_is_the_rig_files_equation():
    rotor, housing, speed, s = BUS_RIG.rotor, BUS_RIG.housing, 2000, np.array([-7000j, 40j, 9000j])[:, None, None]
    m, modes = rotor.mass_kg, rotor.bending_modes

    def shapes(heights, of_modes):  # of unit mass: the rotor's translation, tilt and bending, then the housing's two
        return np.array(
            [
                [
                    m**-0.5,
                    h / rotor.transverse_inertia_kg_m2**0.5,
                    *(each[plane] / m**0.5 for each in of_modes),
                    -(housing.mass_kg**-0.5),
                    -h / housing.transverse_inertia_kg_m2**0.5,
                ]
                for plane, h in enumerate(heights)
            ]
        )

    pushed = shapes([rotor.upper_plane_m, rotor.lower_plane_m], [mode.shape_at_bearings for mode in modes])
    sensed = shapes(BUS_RIG.sensor_planes, [mode.shape_at_sensors for mode in modes])
    resonances = [*modes, housing.radial_mount, housing.tilt_mount]
    natural = 2 * np.pi * np.array([0, 0, *(each.frequency_hz for each in resonances)])
    damping = np.diag(2 * natural * [0, 0, *(each.damping_ratio for each in resonances)])
    drag = damping - 1j * speed * np.pad(rotor.gyroscopic_matrix, (1, 2))
    expected = sensed @ np.linalg.inv(s**2 * np.eye(7) + s * drag + np.diag(natural**2)) @ pushed.T
    model = modal_model(BUS_RIG)
    found = model.at_sensors @ model.receptance(s.ravel().imag, speed) @ model.at_bearings.T
    assert found[:, :2, :2] == pytest.approx(expected, rel=2e-3, abs=0)


@given(st.floats(-200e-6, 200e-6), st.floats(-2, 2))
def test_force_linearisation_inverts_the_two_magnets(displacement, current):
    parameters, gap = new_parameters(LAB_RIG), 100 / 2.2e5
    force = (
        100
        * gap**2
        / 4
        * (max(1 + current, 0) ** 2 / (gap - displacement) ** 2 - max(1 - current, 0) ** 2 / (gap + displacement) ** 2)
    )
    assert force_of(parameters, 0, displacement, current) == pytest.approx(force, abs=1e-9)
    assert current_for(parameters, 0, displacement, force) == pytest.approx(current, abs=1e-9)


def test_doubling_solves_the_riccati_equation_as_scipy_does():
    a, b, c = lateral_plant(LAB_RIG, 800).allocated
    expected = scipy.linalg.solve_discrete_are(a, b, c.conj().T @ c, np.eye(2))
    assert lqg._riccati(a, b, c.conj().T @ c) == pytest.approx(expected, abs=1e-6 * np.abs(expected).max())


@BOTH
def test_the_compiled_law_is_in_zone_a_up_to_the_top_speed(rig):
    assert permitted_speed(rig) >= rig.motor.top_speed_rpm * RPM
    assert 2 < peak_sensitivity(rig, speeds=3) <= 3


@BOTH
def test_a_machine_off_its_file_lifts_off_rides_at_top_speed_and_lands(rig):
    run = Run(rig, off_its_file(rig))
    assert run.peak(run.run_up_time) < 0.3 * rig.radial_clearance
    assert run.bench.rotor.speed == pytest.approx(rig.motor.top_speed_rpm * RPM)
    assert run.peak(9) < 25e-6
    assert run.land() < 0.3 * rig.radial_clearance
    assert (run.faults, run.bench.state, run.bench.observed.touchdowns) == ([], State.LANDED, 0)


@pytest.mark.parametrize(("part", "factor"), [("rotor", 1.15), ("housing", 0.85)])
def test_the_bus_is_held_with_a_heavier_rotor_or_a_lighter_housing(part, factor):
    values = {
        key: factor * value
        for key, value in getattr(BUS_RIG, part)
        if key == "mass_kg" or key.endswith("inertia_kg_m2")
    }
    run = Run(BUS_RIG, changed_rig(BUS_RIG, **{part: values}))
    assert run.peak(run.run_up_time + 9) < 25e-6 and not run.faults


def test_the_bus_spins_about_its_inertia_axis():
    rejected, followed = Run(BUS_RIG, BUS_RIG), Run(BUS_RIG, BUS_RIG)
    followed.bench.loop.core.notch.gains[:] = 0
    for run in (rejected, followed):
        run.peak(run.run_up_time)
    assert rejected.synchronous_current() < followed.synchronous_current() / 10


@BOTH
def test_a_shock_onto_rough_backup_bearings_leaves_no_whirl(rig):
    recovery, run = shock_recovery(rig, 0.3, 0.01)
    assert run.bench.observed.touchdowns and recovery < 0.1


@BOTH
def test_a_lost_encoder_at_top_speed_ends_in_a_landing(rig):
    run = Run(rig, off_its_file(rig), "angle-frozen@")
    assert run.peak(2 * run.run_up_time + 30) < rig.offset_limit_m
    assert (run.faults, run.bench.state, run.bench.observed.dropped_time) == (["speed_signal"], State.FAULT, 0)


def test_coils_carry_a_horizontal_shaft_by_the_lever_rule_and_the_fifth_channel_is_ignored():
    bench = SoftwareInLoop(LAB_RIG, driven(rig=LAB_RIG, speed_kmh=0, rotor_speed_rpm=0), "non-finite@0.1:4")
    bench.loop.ask(Request.LEVITATE)
    currents = bench.run(1)["command"]["current"]
    weight, span = 5.936 * 9.81, 0.2293 + 0.1846
    assert currents[-2000:].mean(axis=0) == pytest.approx(
        np.array([0.1846, 0, 0.2293, 0, 0]) * weight / span / 100, abs=0.03
    )
    assert not currents[:, 4].any() and not bench.loop.status().faults.counts.any()


def test_a_pid_rig_on_its_side_is_fed_forward_from_the_vehicles_imu():
    rig = changed_rig(RIG, axes="up,right,forward", housing_sensors=None)
    drive = driven({"type": "bump", "at_s": 2.5, "height_m": 0.07}, rig=rig, duration_s=4)
    aided, unaided = (peak_offset(simulate(each, drive)) for each in (rig, with_only(rig, Source.NONE)))
    assert aided < 0.9 * unaided


def test_before_commissioning_the_rotor_may_turn_fast_enough_to_show_its_direction():
    unconfirmed = changed_rig(LAB_RIG, motor={"direction_confirmed": False})
    assert permitted_speed(unconfirmed) > 1.5 * LAB_RIG.motor.landing_speed_rpm * RPM
