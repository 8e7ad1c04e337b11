"""Which controller a rig gets, and what it is told when none suffices."""

import numpy as np
import pytest

from flywheel_control.core.supervisor import Request, State
from flywheel_control.design.gain_region import admissible_region, as_designed
from flywheel_control.design.speed_limits import permitted_speed, speed_shortfall
from flywheel_control.files.config import InputError
from flywheel_control.link.frames import SPIN_PERMIT
from flywheel_control.units import RPM
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from real_machines import off_its_file, peak_sensitivity
from support import BUS_RIG, LAB_RIG, LONG_RIG, RIG, changed_rig, driven


def on_mounts(rig, hertz, **values):
    mounts = {f"{group}_mount": {"frequency_hz": hertz, "damping_ratio": 0.1} for group in ("radial", "axial", "tilt")}
    inertias = {"mass_kg": 1.4 * rig.rotor.mass_kg, "transverse_inertia_kg_m2": 4 * rig.rotor.transverse_inertia_kg_m2}
    return changed_rig(rig, housing=inertias | mounts, **values)


def test_the_default_notch_is_dropped_where_it_costs_speed():
    mode = {"frequency_hz": 150, "damping_ratio": 0.01, "shape_at_bearings": [0.5, 0.4]}
    rig = changed_rig(rotor={"bending_modes": [mode]})
    assert rig.notches_in_force and not as_designed(rig).notches_in_force and speed_shortfall(rig) is None


def test_a_faster_link_costs_no_speed():
    rig = changed_rig(
        rotor={"mass_kg": 150, "polar_inertia_kg_m2": 4, "transverse_inertia_kg_m2": 3},
        motor={"top_speed_rpm": 20000, "housing_tilt_rate_rad_s": 0.01},
        amplifier={"coil_inductance_h": 0.012},
        displacement_sensor={"sample_rate_hz": 20000},
    )
    assert speed_shortfall(rig) is None and peak_sensitivity(rig, speeds=1) <= 3
    assert permitted_speed(changed_rig(rig, derivative_corner_hz=6000)) < 5000 * RPM


def test_a_mount_that_limits_the_pid_is_named():
    assert "housing.tilt_mount" in speed_shortfall(on_mounts(RIG, 40, state_feedback=False, derivative_corner_hz=3000))


def test_a_nutation_that_falls_on_the_frequency_grid_is_designed_for():
    assert speed_shortfall(on_mounts(LONG_RIG, 25)) is None


def test_a_rig_beyond_zone_a_is_told_what_is_reachable_and_may_accept_zone_b():
    rig = changed_rig(axial={"force_per_displacement_n_per_m": 9e6, "clearance_m": 1e-4}, derivative_corner_hz=3000)
    with pytest.raises(InputError, match=r"of 3\.\d\d at \d+ Hz.*zone: B.*axial.force_per_disp.*axial.eddy"):
        admissible_region(rig)
    assert 3 < peak_sensitivity(changed_rig(rig, sensitivity_zone="b"), speeds=1) <= 4
    assert np.array_equal(
        admissible_region(changed_rig(sensitivity_zone="B")).fallback, admissible_region(RIG).fallback
    )


@pytest.mark.parametrize(
    ("true", "notches"), [(BUS_RIG, None), (LAB_RIG, [{"frequency_hz": 400, "width_hz": 40}])], ids=["bus", "lab"]
)
def test_the_cautious_controller_holds_unknown_modes_and_gives_no_spin_permit(true, notches):
    rig = changed_rig(true, rotor={"bending_modes": [], "gyroscopic_matrix": None}, cautious=True, notches=notches)
    bench = SoftwareInLoop(rig, driven(rig=true, speed_kmh=0), plant=off_its_file(true))
    bench.loop.ask(Request.LEVITATE)
    samples = bench.run(6)
    assert np.abs(samples["frame"]["displacement"][-10000:]).max() < 3e-6 and bench.state == State.LEVITATING
    assert not (samples["command"]["flag_bits"] & SPIN_PERMIT).any()
