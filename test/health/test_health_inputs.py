"""Health inputs that physics contradicts: wrong signs and units, spikes, and signals that stick or end."""

import numpy as np
import pytest
from std_msgs.msg import Header
from test_health import ONE_CELL, discharge, duty, run, temperatures, write_log

from flywheel_control.files.config import InputError
from flywheel_control.imu.resampling import AT_REST, IMU_PERIOD, resample
from flywheel_control.units import RPM
from flywheel_health import battery, motor_features, stress
from flywheel_health.battery_check import BatteryCheck
from flywheel_health.imu_rate import interpolated_period
from flywheel_sim.driving.auxiliaries import BackupBattery
from flywheel_sim.nodes.health_inputs import battery_state
from flywheel_tools.replay.mount_wear import MountWear
from support import RIG

NAMES = {"motor": motor_features.INPUTS, "battery": battery.INPUTS, "fatigue": [*stress.INPUTS, "speed_m_s"]}
LOADED = np.tile(duty(3000, 100), (200, 1))
VARYING = discharge(0, seconds=300)[:, :3]


@pytest.fixture(scope="module")
def health(tmp_path_factory):
    folder, results = tmp_path_factory.mktemp("health"), {}

    def estimate(kind, values, period=1.0, names=None):
        if (key := values.tobytes()) not in results:
            log = write_log(folder / "log.csv", names or NAMES[kind], values, period)
            results[key] = run("health", kind, log, "--out", folder / "out.csv")
        return results[key]

    return estimate


def changed(values, rows, column, value):
    values = values.copy()
    values[rows, column] = value
    return values


def steady_discharge():
    cell = BackupBattery(ONE_CELL, 0.95)
    return np.array([(*cell.feed(10, 1), 25) for _ in range(1000)])


@pytest.mark.parametrize(
    ("rows", "column", "value"),
    [
        (100, 0, 199),
        (100, 0, 85),
        (0, 0, 127),
        (0, 0, 199),
        (slice(50, None), 0, -40),
        (slice(50, 150), 1, 100),
        (100, 3, 5000),
        (100, 6, 65535),
        (slice(150, None), 6, 0),
    ],
)
def test_a_spiking_or_stuck_motor_signal_is_not_used(health, rows, column, value):
    clean, found = health("motor", LOADED), health("motor", changed(LOADED, rows, column, value))
    assert not clean["out_of_range"] and found["status"] == 0
    assert NAMES["motor"][column] in found["out_of_range"]
    assert all(found[key] == pytest.approx(clean[key], abs=1) for key in clean if key.startswith("hottest"))


@pytest.mark.parametrize(
    ("columns", "factor"), [(6, RPM), (6, 4), (6, 0), (7, 1e-3), (7, 0), ([2, 3], 1e3), ([2, 3], 0), ([4, 5], 1e-3)]
)
def test_a_motor_log_whose_powers_do_not_balance_is_refused(health, columns, factor):
    values = np.vstack([LOADED[:60], np.tile(duty(0, 0), (200, 1))])
    values[:, columns] *= factor
    with pytest.raises(InputError, match="powers do not balance"):
        health("motor", values)


def test_a_failed_torque_signal_does_not_hide_a_winding_that_heats():
    idle = [(time, duty(3000, 0)) for time in range(20)]
    loaded = [(time, duty(3000, 140)) for time in range(20, 300)]
    failed = [(time, changed(inputs, ..., 7, 0)) for time, inputs in loaded]
    assert temperatures(idle + failed)["winding"] == pytest.approx(temperatures(idle + loaded)["winding"], abs=5)


def test_any_convention_of_signs_an_overload_and_a_warming_coolant_are_used(health):
    clean = health("motor", LOADED)["hottest_endwind_1_c"]
    assert health("motor", LOADED * [1, 1, -1, 1, 1, 1, -1, 1])["hottest_endwind_1_c"] == clean
    overloaded = health("motor", np.tile(duty(3000, 220), (200, 1)))
    warming = health("motor", changed(LOADED, slice(None), 0, np.linspace(24, 70, 200)))
    for found in (overloaded, warming):
        assert found["hottest_endwind_1_c"] > clean + 5 and found["out_of_range"] and not found["implausible"]


@pytest.mark.parametrize(
    ("values", "factors", "named"),
    [
        (VARYING, [1, -1, 1], "sign"),
        (steady_discharge(), [1, -1, 1], "sign"),
        (steady_discharge()[::-1], [1, 1, 1], "sign"),
        (steady_discharge(), [1, 0, 1], "draws no charge"),
        (VARYING, [1, 1000, 1], "unit"),
        (VARYING, [1000, 1, 1], "not a cell's voltage"),
        (VARYING, [28, 1, 1], "not a cell's voltage"),
    ],
    ids=["reversed", "reversed, steady", "reversed, charging", "no current", "mA", "mV", "a pack"],
)
def test_a_battery_log_whose_charge_contradicts_its_voltage_is_refused(health, values, factors, named):
    with pytest.raises(InputError, match=named):
        health("battery", values * factors)


@pytest.mark.parametrize(
    ("rows", "column", "value"), [(280, 0, 0), (280, 0, 2.6), (280, 1, -90), (280, 2, 90), (slice(200, None), 0, 4.0)]
)
def test_a_spiking_or_stuck_battery_signal_is_not_used(health, rows, column, value):
    clean, found = health("battery", VARYING), health("battery", changed(VARYING, rows, column, value))
    assert not clean["out_of_range"] and list(found["implausible"]) == [NAMES["battery"][column]]
    assert found["last_soc"] == pytest.approx(clean["last_soc"], abs=0.004)


def test_a_current_is_trusted_again_once_the_voltage_follows_it():
    check, problems = BatteryCheck(ONE_CELL), []
    for time, second in enumerate(discharge(0, seconds=600)[:, :3]):
        check.add(time, second * [1, -1 if time < 100 else 1, 1])
        problems.append(check.current_problem)
    assert "sign" in problems[40] and not problems[-1]


@pytest.mark.parametrize("afterwards", [np.nan, 0, 37])
def test_distance_counts_only_while_a_gauge_does(health, afterwards):
    values = np.column_stack([50 * np.sin(np.arange(3000)), np.full(3000, 20)])
    found = health("fatigue", changed(values, slice(1000, None), 0, afterwards), 0.01, ["stress_mpa", "speed_m_s"])
    assert found["distance_km"] == pytest.approx(0.2, rel=0.03)


def shaking(rate, seconds=12):
    """Wheel hop and body bounce, at 20 m/s."""
    times = np.arange(rate * seconds) / rate
    values = np.tile([*AT_REST, 20], (len(times), 1))
    values[:, 2] += sum(np.sin(2 * np.pi * hz * times) for hz in (1.3, 9.7, 11.1, 12.3))
    return values


@pytest.mark.parametrize("afterwards", [np.nan, 0, [0.1, 0.2, 9.7, 0, 0, 0]], ids=["empty", "zero", "frozen"])
def test_distance_counts_only_while_the_imu_does_even_with_a_speed_once_a_second(health, afterwards):
    values = changed(shaking(200), slice(1200, None), slice(6), afterwards)
    values[np.flatnonzero(np.arange(1200) % 200), 6] = np.nan
    assert health("fatigue", values, IMU_PERIOD)["distance_km"] == pytest.approx(0.12, rel=0.05)


@pytest.mark.parametrize(("rows", "column", "value"), [(900, 2, 320), (slice(900, 902), slice(6), 0), (900, 4, 34)])
def test_an_imu_spike_or_dropout_does_no_damage(health, rows, column, value):
    clean = health("fatigue", shaking(200), IMU_PERIOD)["damage"]
    found = health("fatigue", changed(shaking(200), rows, column, value), IMU_PERIOD)
    assert found["damage"] == pytest.approx(clean, rel=0.02) and found["implausible"]


@pytest.mark.parametrize("rate", [50, 64, 100, 400])
def test_the_damage_does_not_depend_on_the_imus_rate(health, rate):
    clean, values = health("fatigue", shaking(200), IMU_PERIOD)["damage"], shaking(rate)
    assert health("fatigue", values, 1 / rate)["damage"] == pytest.approx(clean, rel=0.1)
    wear, even = MountWear(RIG, None), resample(1_700_000 + np.arange(len(values)) * 10**9 // rate, values[:, :6])
    wear.add(even)
    assert wear.life.damage == pytest.approx(clean, rel=0.1)
    # The node sees only the resampled stream.
    assert interpolated_period(even.samples[:200]) == pytest.approx(
        1 / rate if rate < 100 else np.nan, 0.03, nan_ok=True
    )


def test_an_imu_too_slow_to_correct_is_refused(health):
    with pytest.raises(InputError, match=r"at most 0\.021"):
        health("fatigue", shaking(25), 1 / 25)


def test_the_simulated_battery_leaves_unmeasured_fields_nan():
    message = battery_state(Header(), 110.0, -0.3)
    assert np.isnan([message.charge, message.capacity, message.design_capacity, message.percentage]).all()
