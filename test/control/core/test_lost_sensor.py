"""A rotor rides through the loss of one radial displacement sensor, on the virtual sensor."""

import dataclasses
import functools

import numpy as np
import pytest

from flywheel_control.core.faults import Fault, latched_channels
from flywheel_control.core.supervisor import Request, State
from flywheel_control.design.assembly import new_control_loop
from flywheel_control.machine.axes import CHANNELS
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from flywheel_tools.offline.variations import off_file
from support import BUS_RIG, FLEXIBLE_RIG, LAB_RIG, LONG_RIG, RIG, changed_rig, driven, unaided

BUMP = {"type": "bump", "at_s": 1.0, "height_m": 0.04, "length_m": 0.335}
LOSSES = ("dead-sensor{}", "frozen-sensor{}", "stuck-sensor{}=6e-4", "stuck-sensor{}=-2e-3", "non-finite{}")


@functools.cache
def over_the_bump(rig, speed_rpm):
    return driven(BUMP, rig=rig, roughness="B", duration_s=2, rotor_speed_rpm=speed_rpm, start_at_speed=True)


def run(*faults, rig=RIG, speed_rpm=3000, error=0.02, seconds=1.5, drive=None, plant=None):
    """The motor coasts, so that the rotor is still at speed on the bump. Displacements count from 0.6 s."""
    plant = off_file(plant or rig, 1.0, (1 + error, 1 - error), (1.0, 1.0))
    bench = SoftwareInLoop(rig, drive or over_the_bump(rig, speed_rpm), "unpowered", *faults, plant=plant)
    bench.loop.ask(Request.LEVITATE)
    bench.run(0.6)
    bench.observed.peak_offset = 0
    bench.run(seconds - 0.6)
    return bench


def assert_rides_through(bench, channel, peak_um):
    assert latched_channels(bench.loop.core.faults) == {"displacement_sensor": [CHANNELS[channel]]}
    assert (bench.state, bench.observed.touchdowns) == (State.SPINNING_DOWN, 0)
    assert bench.loop.core.displacement_check.faulty == 1 << channel  # which the bench's firmware core is told
    assert bench.observed.peak_offset < peak_um * 1e-6


@pytest.mark.parametrize(("speed_rpm", "peak_um"), [(600, 70), (3000, 30), (12000, 45)])
@pytest.mark.parametrize("loss", LOSSES)
def test_any_radial_sensor_can_be_lost_before_or_on_the_bump(loss, speed_rpm, peak_um):
    for channel, (moment, error) in enumerate([(0.8, 0.02), (1.03, -0.02), (1.06, 0.02), (0.8, -0.02)]):
        bench = run(loss.format(f"@{moment}:{channel}"), speed_rpm=speed_rpm, error=error)
        assert_rides_through(bench, channel, peak_um)


@pytest.mark.parametrize(
    ("rig", "peak_um"), [(LONG_RIG, 70), (FLEXIBLE_RIG, 45), (BUS_RIG, 30)], ids=["long", "flexible", "bus"]
)
def test_the_other_rigs_can_spare_a_sensor(rig, peak_um):
    for channel, loss in ((0, "non-finite"), (3, "dead-sensor")):
        bench = run(f"{loss}@0.9:{channel}", rig=rig, speed_rpm=rig.motor.top_speed_rpm / 2)
        assert_rides_through(bench, channel, peak_um)


def test_a_rotor_that_spins_backwards_can_spare_a_sensor():
    drive = over_the_bump(RIG, 6000)
    drive = dataclasses.replace(drive, rotor_speed=-drive.rotor_speed, initial_rotor_speed=-drive.rotor_speed)
    assert_rides_through(run("dead-sensor@0.9:1", drive=drive), 1, 35)


def test_a_rig_that_would_be_unstable_has_no_virtual_sensor():
    assert new_control_loop(LAB_RIG).virtual_sensor.states == 0


@pytest.mark.parametrize("link", ["lossy@0.7", "lost@1.04+0.002"])
def test_frames_may_be_lost_as_well(link):
    assert_rides_through(run("dead-sensor@0.8:2", link), 2, 60)


def test_the_computer_may_stall_as_well():
    bench = run("dead-sensor@0.8:2", seconds=1.04)
    bench.stall(0.004)
    bench.run(0.4)
    assert_rides_through(bench, 2, 100)


def test_without_housing_sensors_a_reading_that_has_stepped_a_little_is_kept():
    assert_rides_through(run("sensor-step@0.8:0=4.5e-5", rig=unaided()), 0, 100)


@pytest.mark.parametrize("loss", ["dead-sensor{}", "stuck-sensor{}=6e-4"])
def test_the_rotor_stays_clear_until_it_lands(loss):
    bench = run(loss.format("@0.8:1"), speed_rpm=1000)
    while bench.state == State.SPINNING_DOWN:
        assert bench.observed.touchdowns == 0
        bench.run(0.1)
    bench.run(0.5)
    assert (bench.state, bench.observed.dropped_time) == (State.FAULT, 0)


def test_the_load_that_an_accelerometers_error_hides_is_learnt_before_the_loss():
    level = over_the_bump(RIG, 0)
    slope = dataclasses.replace(level, motion=np.tile([2.0, 0, 9.6, 0, 0, 0], (len(level.motion), 1)))
    plant = changed_rig(housing_sensors={"scale_error": 0.1})  # 2.2 N on each bearing, or 5.5 µm
    bench = SoftwareInLoop(RIG, slope, plant=plant)
    bench.loop.ask(Request.LEVITATE)
    bench.run(3)
    assert bench.loop.core.virtual_sensor.steady_load == pytest.approx([2.2, 2.2], abs=0.4)


def test_a_sensor_that_returns_is_used_again():
    bench = run("non-finite@0.8+0.005:0")
    core = bench.loop.core
    assert (bench.state, core.faults.latched, core.virtual_sensor.running) == (State.LEVITATING, 0, False)
    assert bench.observed.peak_offset < 15e-6


@pytest.mark.parametrize("error", [-0.2, 0.2])
@pytest.mark.parametrize("noise", [0.02e-6, 0.3e-6, 0.5e-6])
def test_no_sound_sensor_is_isolated(noise, error):
    bench = run(speed_rpm=12000, error=error, plant=changed_rig(displacement_sensor={"noise_m": noise}), seconds=10)
    assert bench.loop.core.faults.counts[Fault.DISPLACEMENT_SENSOR] == 0


@pytest.mark.parametrize("lost_at", [1.0, 1.0052, 1.0208])
def test_the_estimate_takes_over_without_a_step_from_a_sensor_that_has_thrown_the_rotor_off(lost_at):
    """The gyroscopic measurement is made to rock the rotor, so a reading of zero is a jump."""
    drive = driven(rig=BUS_RIG, rotor_speed_rpm=BUS_RIG.motor.top_speed_rpm, start_at_speed=True, duration_s=1.2)
    plant = off_file(BUS_RIG, 1.0, (1.1, 0.9), (1.0, 1.0))
    bench = SoftwareInLoop(BUS_RIG, drive, f"dead-sensor@{lost_at}:0", "unpowered", plant=plant)
    bench.loop.ask(Request.LEVITATE)
    bench.run(0.9)
    bench.observed.peak_offset, probe = 0, bench.loop.core.gyroscopic_speed
    bench.loop.core.speed_bound.unchecked_time, probe.tilt = float("inf"), probe.largest_tilt / 2
    bench.run(0.3)
    assert 30e-6 < bench.observed.peak_offset < 120e-6
