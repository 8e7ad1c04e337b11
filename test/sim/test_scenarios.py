"""Scenarios that start at speed, charge and discharge, or have no vehicle, on rigs of each kind."""

import numpy as np
import pytest

from flywheel_bringup.simulation import Simulation
from flywheel_control.core.supervisor import State
from flywheel_control.imu.resampling import AT_REST
from flywheel_control.units import NS_PER_S, RPM
from flywheel_sim.plant.bench import expected_speed
from flywheel_sim.plant.trace import ROW, peak_offset
from flywheel_sim.runs.node_inputs import node_inputs_for
from flywheel_sim.runs.offline import OfflineRun, simulate
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from support import BUS_RIG, LAB_RIG, RIG, driven

RIGS = pytest.mark.parametrize("rig", [RIG, LAB_RIG, BUS_RIG], ids=lambda rig: rig.name)


def on_table(*events, rig=RIG, **settings):
    return driven(*events, rig=rig, on_table=True, speed_kmh=0, **settings)


def test_a_table_does_not_move_whatever_the_road():
    assert (on_table(roughness="E").motion == AT_REST).all()
    with pytest.raises(ValueError, match=r"events\[0\].type: expected charge or discharge"):
        on_table({"type": "bump", "at_s": 3, "height_m": 0.05})


def test_the_motor_follows_each_change_of_speed_with_its_full_torque():
    drive = on_table(
        {"type": "charge", "at_s": 2.5, "to_speed_rpm": 4000},
        {"type": "discharge", "at_s": 2, "to_fraction": 0},  # cut short by the charge
        duration_s=4,
    )
    speed = simulate(RIG, drive)["speed"]
    lost = 0.5 * RIG.motor.torque_n_m / RIG.rotor.polar_inertia_kg_m2
    assert (speed[round(2 / ROW) :].min(), speed[-1]) == pytest.approx((3000 * RPM - lost, 4000 * RPM), abs=0.5)
    assert expected_speed(RIG, drive, np.arange(1, len(speed) + 1) * ROW) == pytest.approx(speed, abs=1)


@RIGS
def test_an_emulated_rotor_that_starts_at_speed_is_caught_unasked_and_then_discharged(rig):
    drive = on_table({"type": "discharge", "at_s": 1, "to_fraction": 0.99}, rig=rig, start_at_speed=True)
    bench = SoftwareInLoop(rig, drive)
    samples = bench.run(2)
    assert (bench.state, samples["latched_faults"].max()) == (State.LEVITATING, 0)
    assert (bench.observed.touchdowns, bench.observed.dropped_time) == (0, 0)
    assert bench.observed.peak_offset < rig.offset_limit_m
    assert bench.rotor.speed == pytest.approx(0.99 * drive.rotor_speed)


@pytest.mark.parametrize(("scenario", "rig"), [("city", "bus"), ("table", "lab-shaft"), ("bump", "bus")])
def test_a_shipped_scenario_is_held_from_its_first_sample(scenario, rig):
    simulation = Simulation.load(scenario, rig)
    rig, drive = simulation.rig, simulation.drive
    run = OfflineRun(rig, drive)
    trace, _ = run.advance(drive.motion, 0, node_inputs_for(rig, drive, None), round(drive.duration * NS_PER_S))
    assert not trace["contact"].any() and not run.status().faults.latched
    assert peak_offset(trace) < rig.offset_limit_m
    assert trace["speed"][-1] == pytest.approx(drive.rotor_speed)
