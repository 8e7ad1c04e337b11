"""The ringing monitor tells a resonance from current that is locked to the rotor."""

from dataclasses import replace

import numpy as np
import pytest

from flywheel_control.core.faults import Fault
from flywheel_control.core.gain_region import nearest_member, speed_band
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.units import NS_PER_S, RPM
from flywheel_sim.plant.bench import spin_up_time
from flywheel_sim.plant.trace import peak_offset
from flywheel_sim.runs.node_inputs import Schedule, node_inputs_for
from flywheel_sim.runs.offline import OfflineRun
from flywheel_tools.offline.variations import off_file, on_mount
from support import FLEXIBLE_RIG, LONG_RIG, RIG, changed_rig, driven, unaided


def run(rig, drive, plant, schedule=None):
    offline = OfflineRun(rig, drive, plant)
    rows, _ = offline.advance(drive.motion, 0, node_inputs_for(rig, drive, schedule), round(drive.duration * NS_PER_S))
    return offline.core, rows


def at_speed(rig, speed_rpm):
    drive = driven(rig=rig, duration_s=3, roughness="B", rotor_speed_rpm=abs(speed_rpm))
    return replace(drive, rotor_speed=speed_rpm * RPM, initial_rotor_speed=speed_rpm * RPM)


def stepping(rig, drive, fraction_at):
    """Requests for a fraction of the range of P that depends on the time, with the least D."""
    region = admissible_region(rig)
    band, stamps_ns = speed_band(region, drive.rotor_speed), np.arange(0, drive.duration * NS_PER_S, 2e7)

    def gains(fraction):
        stiffness = [np.interp(fraction, [0, 1], each) for each in region.p_range[band]]
        return [nearest_member(region, band, group, p, 0.0) for group, p in enumerate(stiffness)]

    return Schedule(stamps_ns, np.array([gains(fraction_at(stamp / NS_PER_S)) for stamp in stamps_ns]))


def assert_no_ringing(controller):
    assert controller.faults.counts[Fault.RINGING] == 0 and np.isinf(controller.ringing.ceiling).all()


@pytest.mark.parametrize("rig", [RIG, LONG_RIG, FLEXIBLE_RIG], ids=lambda rig: rig.name)
@pytest.mark.parametrize("factors", [(0.8, 1.2), (1.2, 0.8)])
def test_unbalance_is_no_resonance_in_a_run_up_over_bumps(rig, factors):
    plant = changed_rig(off_file(rig, 1, factors, factors), rotor={"eccentricity_m": 10e-6})
    top = rig.motor.top_speed_rpm
    duration = spin_up_time(rig, top * RPM) + 1
    bumps = [{"type": "bump", "at_s": at, "height_m": 0.05} for at in (2, duration - 1)]
    controller, rows = run(rig, driven(*bumps, rig=rig, duration_s=duration, rotor_speed_rpm=top, roughness="C"), plant)
    assert rows["speed"][-1] == pytest.approx(top * RPM)
    assert_no_ringing(controller)


@pytest.mark.parametrize("speed_rpm", [9000, -12000])
@pytest.mark.parametrize("runout", [[0, 6e-6], [0, 0, 4e-6], [3e-6] * 2 + [1e-6] * 6])
def test_runout_is_no_resonance(speed_rpm, runout):
    plant = changed_rig(displacement_sensor={"runout_m": runout})
    drive = driven(duration_s=6, roughness="B", rotor_speed_rpm=abs(speed_rpm))
    assert_no_ringing(run(RIG, replace(drive, rotor_speed=speed_rpm * RPM), plant)[0])


def test_unbalance_is_no_resonance_while_the_gains_step():
    plant, drive = changed_rig(LONG_RIG, rotor={"eccentricity_m": 10e-6}), at_speed(LONG_RIG, 15000)
    assert_no_ringing(run(LONG_RIG, drive, plant, stepping(LONG_RIG, drive, lambda time: time % 0.7 < 0.3))[0])


@pytest.mark.parametrize("speed_rpm", [4200, 7500, 10000, 10300, 12000])
def test_a_resonance_that_begins_at_speed_is_calmed_even_on_a_multiple_of_that_speed(speed_rpm):
    drive = at_speed(RIG, speed_rpm)
    schedule = stepping(RIG, drive, lambda time: 0.7 * (time > 2))
    controller, rows = run(unaided(), drive, on_mount(RIG, 30 / 22, damping_ratio=0.035), schedule)
    assert controller.faults.counts[Fault.RINGING] > 0
    assert peak_offset(rows) < 25e-6 and rows["loss"][-50:].mean() < 1.5
