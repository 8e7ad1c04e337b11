"""Commissioning the laboratory shaft and the bus flywheel, which are not quite as their files say."""

import numpy as np
import pytest
from test_commission import commission, emulate
from zone_verdict import Machine, measured

from flywheel_control.core.supervisor import Request
from flywheel_control.machine.mounting import body_from_sensor
from flywheel_sim.driving.nudges import nudged
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from flywheel_tools.commissioning import nudge
from flywheel_tools.commissioning.identification import as_written, identify
from flywheel_tools.commissioning.mode_fit import fit_modes
from flywheel_tools.commissioning.verdict import judge
from real_machines import off_its_file
from support import BUS_RIG, LAB_RIG, changed_rig


def assert_recovered(found, true):
    assert found.ki == pytest.approx(true.ki, rel=0.03) and found.kx == pytest.approx(true.kx, rel=0.03)
    for mode, real in zip(found.rotor.bending_modes, true.rotor.bending_modes, strict=True):
        assert mode.frequency_hz == pytest.approx(real.frequency_hz, rel=0.005)
        assert mode.damping_ratio == pytest.approx(real.damping_ratio, rel=0.25)


def test_the_modes_and_bearings_of_a_biased_shaft_with_four_channels_are_fitted():
    measurement = measured(LAB_RIG, Machine(LAB_RIG, true := off_its_file(LAB_RIG)).levitated())
    assert len(judge(LAB_RIG, measurement).peaks) == 4
    assert_recovered(as_written(LAB_RIG, identify(LAB_RIG, measurement).for_design), true)


def test_unequal_bearings_on_soft_mounts_are_fitted_and_a_mode_that_is_not_there_is_not_seen():
    measurement = measured(BUS_RIG, Machine(BUS_RIG, true := off_its_file(BUS_RIG)).levitated())
    found = identify(BUS_RIG, measurement)
    assert judge(BUS_RIG, measurement).zone_a and found.fits
    assert_recovered(written := as_written(BUS_RIG, found.for_design), true)
    assert written.upper.eddy_bandwidth_hz == pytest.approx(true.upper.eddy_bandwidth_hz, rel=0.05)

    modes = written.rotor.model_dump()["bending_modes"]
    rotor = {"bending_modes": [*modes, modes[0] | {"frequency_hz": 3300}], "gyroscopic_matrix": None}
    fitted = fit_modes(changed_rig(written, rotor=rotor), measurement.survey, 1.5)
    assert [mode is not None for mode in fitted] == [True, True, True, False]


def test_the_landed_check_measures_a_biased_shaft_that_lies_on_its_side(bench):
    centres = (30e-6, 0, 0, -20e-6, 0)
    emulate(bench, changed_rig(off_its_file(LAB_RIG), displacement_sensor={"centre_m": centres}))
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
