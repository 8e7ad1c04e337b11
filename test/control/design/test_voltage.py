"""Whatever design is approved, its amplifiers can follow."""

import numpy as np
import pytest

from flywheel_bringup.shipped import find
from flywheel_bringup.simulation import Simulation
from flywheel_control.core.gain_region import nearest_member, speed_band
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.files.config import InputError
from flywheel_control.machine.axes import GROUP_COUNT
from flywheel_control.machine.rig import load_rig
from flywheel_control.units import NS_PER_S, RPM
from flywheel_sim.plant.bench import expected_speed, spin_up_time
from flywheel_sim.plant.trace import peak_offset
from flywheel_sim.runs.node_inputs import Schedule
from flywheel_sim.runs.offline import simulate
from support import LONG_RIG, RIG, changed_rig, driven, write_yaml

# A heavy rotor on a fast link, whose stiffest linear gains turn sensor noise into hundreds of volts.
HEAVY = changed_rig(
    LONG_RIG,
    rotor={"mass_kg": 70},
    amplifier={"bandwidth_hz": 2500},
    displacement_sensor={"sample_rate_hz": 15000, "bandwidth_hz": 10000},
)


def with_voltage(rig, voltage):
    return changed_rig(rig, amplifier={"max_voltage_v": voltage})


@pytest.mark.parametrize(
    ("rig", "voltage"),
    [
        (HEAVY, 24),
        (HEAVY, 60),
        (changed_rig(HEAVY, amplifier={"coil_inductance_h": 0.05}), 12),
        (RIG, 10),
        (LONG_RIG, 10),
    ],
)
def test_a_rig_with_little_voltage_lifts_and_runs_up_on_its_fallback_and_its_stiffest_gains(rig, voltage):
    rig = with_voltage(rig, voltage)
    region, speed = admissible_region(rig), 0.99 * permitted_speed(rig)
    drive = driven(rig=rig, duration_s=spin_up_time(rig, speed) + 1, rotor_speed_rpm=speed / RPM, speed_kmh=0)
    times = np.arange(0, drive.duration, 0.02)
    bands = [speed_band(region, each) for each in expected_speed(rig, drive, times)]
    stiffest = np.array(
        [[nearest_member(region, band, group, 1e12, 1e12) for group in range(GROUP_COUNT)] for band in bands]
    )
    for schedule in (None, Schedule(times * NS_PER_S, stiffest)):
        rows = simulate(rig, drive, schedule)
        assert peak_offset(rows) < rig.offset_limit_m and rows["speed"][-1] == pytest.approx(speed)


def test_too_little_voltage_for_any_gains_is_refused_by_name():
    with pytest.raises(InputError, match="max_voltage_v: 12 V"):
        admissible_region(changed_rig(HEAVY, amplifier={"max_voltage_v": 12, "coil_inductance_h": 0.5}))


def test_a_speed_at_which_unbalance_takes_the_voltage_is_refused_by_name(tmp_path):
    rig = changed_rig(with_voltage(LONG_RIG, 10), motor={"nominal_speed_rpm": 18000})
    speed = permitted_speed(rig)
    current = 48 * 3e-6 * speed**2 * (0.36 / 0.56) / 170  # in the lower bearing, which holds the rotor centred
    assert 5 < current * speed * 5e-3 < 10
    with pytest.raises(InputError, match="max_voltage_v"):
        Simulation.load("bump", str(write_yaml(tmp_path / "rig.yaml", rig.model_dump())))


@pytest.mark.parametrize("name", ["reference", "long", "flexible", "magnetic-circuit"])
def test_the_voltage_takes_no_gains_from_a_shipped_rig(name):
    rig = load_rig(find("rig", name))
    shipped, unlimited = admissible_region(rig), admissible_region(with_voltage(rig, 1e6))
    assert all(
        np.array_equal(shipped[key], unlimited[key])
        for key in ("p_range", "d_range", "fallback", "unknown_speed_gains")
    )
