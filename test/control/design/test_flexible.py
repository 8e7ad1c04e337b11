"""Unbalance, runout, resonances and notches."""

import numpy as np
import pytest

import linear_reference
from flywheel_control.core.controller import notches
from flywheel_control.core.controller.cross_feedback import factors
from flywheel_control.core.faults import Fault
from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.core.supervisor import Request
from flywheel_control.design.assembly import new_control_loop
from flywheel_control.design.feedforward_loop import feedforward_design
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.design.law_response import law_response
from flywheel_control.design.linear_loop import linear_controller, linear_plant
from flywheel_control.files.config import InputError
from flywheel_control.machine.axes import AXIS_COUNT
from flywheel_control.machine.identity import fingerprint
from flywheel_control.machine.responses import plant_response
from flywheel_control.runtime.operator_requests import troubles
from flywheel_control.units import RPM
from flywheel_sim.plant.trace import peak_offset
from flywheel_sim.runs.offline import simulate
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from flywheel_tools.analysis.loop import loop_at
from flywheel_tools.analysis.operation import peaks_in_operation
from flywheel_tools.analysis.poles import whirl_poles
from flywheel_tools.evaluation.hard_cases import high_bump
from flywheel_tools.offline.variations import flexible, on_mount
from support import FLEXIBLE_RIG, LONG_RIG, RIG, changed_rig, driven, shaken, unaided

BUMP = high_bump(RIG, "car1", 3000)[0]


@pytest.mark.parametrize("speed_rpm", [1500, 6000, 9000, -9000])
def test_the_unbalance_is_learnt_until_its_orbit_is_gone(speed_rpm):
    plant = changed_rig(displacement_sensor={"noise_m": 0}, rotor={"eccentricity_m": 3e-6})
    rows = simulate(unaided(), shaken(7, speed_rpm * RPM, lambda t: np.zeros(6)), plant=plant)
    assert rows["offset"][-20:].max() < 0.035e-6  # of which the response check's probe is 0.025
    assert rows["peak_current"][-20:].max() == pytest.approx(
        22 * 3e-6 * (speed_rpm * RPM) ** 2 / 240, rel=0.06, abs=0.006
    )


@pytest.mark.parametrize("speed_rpm", [12000, -12000])
def test_above_its_rigid_body_speeds_the_rotor_spins_about_its_inertia_axis(speed_rpm):
    plant = changed_rig(displacement_sensor={"noise_m": 0}, rotor={"eccentricity_m": 3e-6})
    rows = simulate(unaided(), shaken(7, speed_rpm * RPM, lambda t: np.zeros(6)), plant=plant)[-20:]
    assert rows["offset"].max() == pytest.approx(3e-6, rel=0.05)
    assert rows["peak_current"].max() < 0.1 * 22 * 3e-6 * (speed_rpm * RPM) ** 2 / 240


@pytest.mark.parametrize("source", [Source.HOUSING, Source.IMU])
@pytest.mark.parametrize("hertz", [50, 133, 220, 300])
def test_feedforward_does_not_amplify_a_vibration(source, hertz):
    drive = shaken(2, 0, lambda t: np.eye(6)[0] * 9.81 * np.sin(2 * np.pi * hertz * t) * np.clip(10 * t - 10, 0, 1))
    fed, unfed = (peak_offset(simulate(with_only(RIG, each), drive)) for each in (source, Source.NONE))
    assert fed < 1.1 * unfed + 2e-6  # a motion sensor that is contradicted raises the probe to 5 µm for a moment


def test_runout_at_top_speed_is_not_chased():
    plant = changed_rig(displacement_sensor={"runout_m": [15e-6]})
    rows = simulate(RIG, driven(speed_kmh=0, rotor_speed_rpm=12000, duration_s=7), plant=plant)[-100:]
    assert rows["offset"].max() < 4e-6 and rows["peak_current"].max() < 2


def test_a_notch_has_its_gain_at_its_frequency_and_only_on_its_groups():
    rig = changed_rig(notches=[{"frequency_hz": 700, "width_hz": 200, "gain": 0.1, "groups": ["Tilt"]}])
    bank, wave = notches.new_notches(rig), np.sin(2 * np.pi * 700 * np.arange(3000) * rig.period)
    gains = [
        np.std([notches.apply(bank, axis, value) for value in wave][2000:]) / wave.std() for axis in range(AXIS_COUNT)
    ]
    assert gains == pytest.approx([1, 1, 1, 0.1, 0.1], rel=0.01)


def test_the_bending_mode_needs_its_notch():
    assert fingerprint(flexible(RIG, 30 / 22)) == fingerprint(FLEXIBLE_RIG)
    assert peak_offset(simulate(FLEXIBLE_RIG, BUMP)) < 25e-6
    with pytest.raises(InputError, match=r"at \d+ Hz.*rotor.bending_modes\[0\]"):
        admissible_region(changed_rig(FLEXIBLE_RIG, notches=[], state_feedback=False, derivative_corner_hz=3000))


@pytest.mark.parametrize("mass_kg", [30, 60])
def test_feedforward_that_is_not_filtered_would_be_unstable_on_the_mount_and_ours_is_not(mass_kg):
    plant, frequency = on_mount(RIG, mass_kg / 22), 2 * np.pi * np.arange(400, 600)
    shake = linear_reference.plant(plant, 0)[linear_reference.SHAKE.start + 2, 4].frequency_response(frequency)
    sensed = np.exp(-1j * frequency * (0.3e-3 + RIG.period)) / (1 + 1j * frequency / (2 * np.pi * 1000))
    naive_loop = shake.complex * sensed * 22 / 160
    assert naive_loop.real.max() > 1 or np.abs(naive_loop).max() > 1.5
    for rig in (RIG, plant):  # whether or not the file describes the mount
        rows = simulate(rig, BUMP, plant=plant)
        assert peak_offset(rows) < 12e-6 and rows["loss"][300:360].mean() < 0.5


def test_a_resonance_that_the_file_omits_is_calmed_and_named():
    bench = SoftwareInLoop(unaided(), driven(roughness="B"), plant=on_mount(RIG, 30 / 22, damping_ratio=0.02))
    bench.loop.ask(Request.LEVITATE)
    bench.run(6)
    assert bench.loop.core.faults.counts[Fault.RINGING] > 0 and bench.observed.peak_offset < 25e-6
    assert "resonance" in troubles(bench.loop.status())[0]


@pytest.mark.parametrize("rig", [LONG_RIG, FLEXIBLE_RIG], ids=lambda rig: rig.name)
def test_the_sensitivity_that_evaluate_reports_is_python_controls(rig):
    region, speed, frequency = admissible_region(rig), 900.0, np.geomspace(30, 7000, 80)
    frequency, gains = frequency[np.abs(frequency - speed) > 300], region.fallback[30]  # away from the unbalance
    loop = law_response(rig, gains, speed, frequency) @ plant_response(rig, frequency, speed)
    ours = np.diagonal(np.linalg.inv(np.eye(5) + loop), axis1=1, axis2=2)
    theirs = linear_reference.sensitivity(rig, speed, gains, factors(region.cross, speed))
    assert ours == pytest.approx(np.diagonal(theirs.frequency_response(frequency).complex), abs=0.06)


@pytest.mark.parametrize(("frequency_hz", "damping_ratio"), [(80, 0.1), (150, 0.05)])
def test_feedforward_through_a_low_mount_keeps_the_loop_in_its_zone(frequency_hz, damping_ratio):
    mount = {"frequency_hz": frequency_hz, "damping_ratio": damping_ratio}
    mounts = dict.fromkeys(("radial_mount", "axial_mount", "tilt_mount"), mount)
    rig = changed_rig(housing={"mass_kg": 60, "transverse_inertia_kg_m2": 1.2, **mounts}, state_feedback=False)
    plant, law = linear_plant(rig, 0.0), linear_controller(rig, 0.0)
    assert peaks_in_operation(rig, loop_at(plant, law, whirl_poles(plant, law, 0.0))).max() < 3.02
    assert feedforward_design(rig).is_fed.any()
    assert new_control_loop(rig).feedforward.housing.is_fed.tolist() == feedforward_design(rig).is_fed.tolist()
