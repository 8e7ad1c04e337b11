"""Commissioning the laboratory shaft and the bus flywheel, which are not quite as their files say."""

import numpy as np
import pytest
from live_commissioning import without_modes
from test_commission import commission, emulate
from zone_verdict import Machine, measured

from flywheel_control.core.faults import Fault
from flywheel_control.core.supervisor import Request
from flywheel_control.machine.mounting import body_from_sensor
from flywheel_control.units import RPM
from flywheel_sim.driving.nudges import nudged
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from flywheel_tools.commissioning import nudge
from flywheel_tools.commissioning.first_lift import NotHeldError, first_measurement, ringing_frequency
from flywheel_tools.commissioning.identification import as_written, identify
from flywheel_tools.commissioning.rounds import evaluated
from flywheel_tools.commissioning.verdict import judge
from real_machines import off_its_file
from support import BUS_RIG, LAB_RIG, changed_rig


def assert_recovered(found, true):
    assert found.ki == pytest.approx(true.ki, rel=0.03) and found.kx == pytest.approx(true.kx, rel=0.03)
    for mode, real in zip(found.rotor.bending_modes, true.rotor.bending_modes, strict=True):
        assert mode.frequency_hz == pytest.approx(real.frequency_hz, rel=0.005)
        assert mode.damping_ratio == pytest.approx(real.damping_ratio, rel=0.25)
        assert np.linalg.norm(residue(mode) - residue(real)) < 0.08 * np.linalg.norm(residue(real))


def residue(mode):
    return np.outer(mode.shape_at_sensors, mode.shape_at_bearings)


def with_modes(rig, modes):
    """As many as there are of these changes. One more than the rig has starts as a copy of its last."""
    filed, rows = rig.rotor.model_dump()["bending_modes"], np.array(rig.rotor.gyroscopic_matrix)
    matrix = np.pad(rows, (0, 1))[: len(modes) + 1, : len(modes) + 1].tolist()
    changed = [{**filed[min(place, len(filed) - 1)], **values} for place, values in enumerate(modes)]
    return changed_rig(rig, rotor={"bending_modes": changed, "gyroscopic_matrix": matrix})


@pytest.mark.slow
def test_the_modes_and_bearings_of_a_biased_shaft_with_four_channels_are_fitted():
    measurement = measured(LAB_RIG, Machine(LAB_RIG, true := off_its_file(LAB_RIG)).levitated())
    assert len(judge(LAB_RIG, measurement).peaks) == 4
    assert_recovered(written := as_written(LAB_RIG, identify(LAB_RIG, measurement).for_design), true)
    assert [*map(residue, written.rotor.bending_modes)] == [
        pytest.approx(residue(mode), rel=1e-12) for mode in LAB_RIG.rotor.bending_modes
    ]


@pytest.mark.slow
def test_a_slender_rotor_that_turns_slowly_keeps_its_polar_inertia():
    found = identify(LAB_RIG, measured(LAB_RIG, Machine(LAB_RIG, LAB_RIG, 600 * RPM).levitated())).rig
    assert found.rotor.polar_inertia_kg_m2 == pytest.approx(LAB_RIG.rotor.polar_inertia_kg_m2, rel=0.01)


@pytest.fixture(scope="module")
def bus_measurement():
    return measured(BUS_RIG, Machine(BUS_RIG, off_its_file(BUS_RIG)).levitated())


@pytest.mark.slow
def test_unequal_bearings_on_soft_mounts_are_fitted_and_a_mode_that_is_not_there_is_not_seen(bus_measurement):
    filed, true = with_modes(BUS_RIG, [{}, {}, {}, {"frequency_hz": 3300}]), off_its_file(BUS_RIG)
    found = identify(filed, bus_measurement)
    assert judge(BUS_RIG, bus_measurement).zone_a and found.modes_seen == (True, True, True, False)
    assert found.rig.rotor.bending_modes[3] == filed.rotor.bending_modes[3]
    assert_recovered(written := with_modes(as_written(filed, found.for_design), [{}] * 3), true)
    assert written.upper.eddy_bandwidth_hz == pytest.approx(true.upper.eddy_bandwidth_hz, rel=0.1)


@pytest.mark.slow
def test_a_mode_that_the_file_lacks_is_added_and_a_wrong_shape_is_corrected(bus_measurement):
    filed = with_modes(BUS_RIG, [{}, {"shape_at_sensors": (-3.5, 3.0)}])
    written = as_written(filed, identify(filed, bus_measurement).for_design)
    assert_recovered(written, off_its_file(BUS_RIG))
    assert np.allclose(written.rotor.gyroscopic_matrix, np.pad(filed.rotor.gyroscopic_matrix, (0, 1)))
    assert written.rotor.bending_modes[1].shape_at_bearings[0] > 0  # as the file's gyroscopic terms assume


@pytest.mark.slow
def test_at_speed_the_added_modes_get_their_gyroscopic_terms():
    true, filed = off_its_file(BUS_RIG), without_modes(BUS_RIG)
    measurement = measured(BUS_RIG, Machine(BUS_RIG, true, 6000 * RPM).levitated())
    assert_recovered(written := as_written(filed, identify(filed, measurement).for_design), true)
    assert np.diag(written.rotor.gyroscopic_matrix) == pytest.approx(np.diag(true.rotor.gyroscopic_matrix), abs=0.02)


@pytest.mark.slow
def test_a_shaft_whose_file_has_no_modes_lifts_on_the_cautious_controller_with_a_notch_where_that_rang():
    true, filed = off_its_file(LAB_RIG), without_modes(LAB_RIG)

    def lift(rig, may_spin):
        assert rig.cautious and not may_spin
        bench = Machine(rig, true).lifting()
        samples = bench.run(4)
        if bench.loop.status().faults.counts[Fault.RINGING]:
            raise NotHeldError("it rings", ringing_frequency(rig, samples))
        return measured(rig, bench)

    held, measurement = first_measurement(filed, lift, is_turning=lambda: False)
    assert [notch.frequency_hz for notch in held.notches] == [pytest.approx(1.02 * 400.78, rel=0.01)]
    assert_recovered(fitted := evaluated(filed, held, measurement).fitted, true)
    assert not fitted.cautious and fitted.notches is None


def test_the_landed_check_measures_a_biased_shaft_that_lies_on_its_side(bench):
    centres = (30e-6, 0, 0, -20e-6, 0)
    emulate(bench, changed_rig(off_its_file(LAB_RIG), displacement_sensor={"centre_m": centres}), "--plain")
    result = commission(bench, "--landed", "--rig", "lab-shaft")
    assert [problem.split(" has")[0] for problem in result["problems"]] == ["upper x", "lower y"]
    assert result["centre_um"] == pytest.approx([30, 0, 0, -20], abs=5)
    assert result["clearance_um"] == pytest.approx([200, 200], rel=0.08)


def nudged_recording(rig):
    bench = SoftwareInLoop(rig, nudged(0, rig.axes), plant=off_its_file(rig))
    bench.loop.ask(Request.LEVITATE)
    bench.run(2)
    return nudge.Recording.of(nudge.period_means(rig, bench.run(10)))


def test_a_nudge_takes_the_link_in_the_machines_axes_and_an_imu_in_the_vehicles():
    recording = nudged_recording(LAB_RIG)
    assert [prompt.split()[0] for prompt in nudge.prompts(LAB_RIG).values()] == ["Bounce", "Push", "Twist", "Rock"]
    in_vehicle = recording.housing @ LAB_RIG.machine_from_body
    assert nudge.axes_problem(LAB_RIG, recording, recording.housing, None) is None
    assert nudge.axes_problem(LAB_RIG, recording, in_vehicle, "forward,left,up") is None
    assert "point forward,left,up. The link needs up," in nudge.axes_problem(LAB_RIG, recording, in_vehicle, None)
    turned = in_vehicle @ body_from_sensor("left,back,up")
    assert "point left,back,up" in nudge.axes_problem(LAB_RIG, recording, turned, "forward,left,up")


def test_a_nudge_confirms_housing_sensors_in_a_gimbal():
    recording = nudged_recording(BUS_RIG)
    assert nudge.axes_problem(BUS_RIG, recording, recording.housing, None) is None
    assert nudge.axes_problem(BUS_RIG, recording, recording.housing * np.array([1, 1, 1, 1, -1, 1]), None)
    assert not nudge.moves_with_vehicle(BUS_RIG)
