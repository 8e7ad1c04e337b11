"""The motor's and the battery's estimators, `flywheel health`, and training on the user's own logs."""

import csv
import json

import numpy as np
import pytest
from scipy.signal import lfilter
from typer.testing import CliRunner

from flywheel_control.files.config import InputError
from flywheel_control.machine.health_settings import BatterySettings, MotorSettings
from flywheel_control.units import RPM
from flywheel_health import battery, motor_features
from flywheel_health.backup import hold_time, spin_down_time
from flywheel_health.battery import BatteryEstimator
from flywheel_health.model import KINDS, SHIPPED_HEALTH_MODELS, HealthModel
from flywheel_health.motor import Heat, HeatWatch, MotorEstimator
from flywheel_sim.driving.auxiliaries import BackupBattery, inverter
from flywheel_tools.cli import app
from flywheel_tools.health.fatigue_training import simulated_run
from support import RIG, changed_rig, write_yaml

MOTOR, BATTERY = HealthModel(None, "motor"), HealthModel(None, "battery")
ONE_CELL = BatterySettings(cells_in_series=1, standby_power_w=0.01)


def run(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(result.stdout) | {"status": result.exit_code}


def write_log(path, names, values, period=1.0):
    table = np.column_stack([np.arange(len(values)) * period, values])
    np.savetxt(path, table, "%.7g", ",", header=",".join(["time_s", *names]), comments="")
    return path


def read_out(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def duty(rpm, torque):
    return np.array([24, 23, *inverter(rpm * RPM, torque), rpm, torque])


def random_duty(seed, seconds):
    steps = np.random.default_rng(seed).uniform([0, 0], [3500, 100], (seconds // 100, 2))
    return np.repeat([duty(*step) for step in steps], 100, axis=0)


def discharge(seed, soc=0.95, seconds=2500, settings=ONE_CELL):
    """[second, (voltage, current, temperature, soc)] of the simulator's cell."""
    cell, powers = BackupBattery(settings, soc), np.random.default_rng(seed).uniform(0, 20, seconds // 5).repeat(5)
    return np.array([(*cell.feed(power, 1), 25, cell.soc) for power in powers])


def temperatures(samples):
    estimator = MotorEstimator(MOTOR)
    for time, inputs in samples:
        estimator.add(time, inputs)
    return estimator.parts()


def test_each_shipped_model_names_its_data_and_only_advises_the_reference_rig():
    for kind in KINDS:
        model = HealthModel(None, kind)
        assert model.card.data and model.card.licence and "retraining" in model.card.caveat
        assert model.only_advises(getattr(RIG.health, kind))
    assert not MOTOR.only_advises(MotorSettings(machine="HUST-IPMSM"))
    assert (SHIPPED_HEALTH_MODELS / "motor.onnx").stat().st_size < 50_000


def test_the_motor_warms_under_load_at_any_sample_rate_and_cools_through_a_gap():
    loaded = [(time, duty(3500, 90)) for time in range(1500)]
    hot, idle = temperatures(loaded), temperatures((time, duty(0, 0)) for time in range(1500))
    assert all(abs(idle[part] - 24) < 3 and hot[part] > idle[part] + 3 for part in hot) and hot["rotor"] > 45
    assert temperatures((time / 5, duty(3500, 90)) for time in range(7500)) == pytest.approx(hot, abs=0.2)
    assert temperatures(loaded[::10]) == pytest.approx(hot, abs=0.5)
    rested = temperatures([*loaded, *((time, duty(0, 0)) for time in range(1500, 3000))])
    assert temperatures(
        [*loaded, (2000, duty(0, 0) * np.nan), (2998, duty(0, 0)), (2999, duty(0, 0))]
    ) == pytest.approx(rested, abs=0.2)
    assert rested["winding"] < hot["winding"] - 15


def test_a_wild_stamp_a_clock_that_goes_back_and_a_failing_thermometer_neither_cool_nor_heat_the_motor():
    samples = [(1e9 + time, duty(3500, 90)) for time in range(900)]
    expected = temperatures(samples)
    samples[400], samples[600:] = (0, samples[400][1]), [(time - 3600, inputs) for time, inputs in samples[600:]]
    samples[890][1][0] = 65_535
    for _, inputs in samples[100:]:
        inputs[1] = np.nan
    assert temperatures(samples) == pytest.approx(expected, abs=0.2)


def test_a_hot_motor_warns_first_and_lands_only_if_it_stays_hot():
    watch, seen = HeatWatch(MotorSettings(rotor={"warn_c": 101})), []
    for time, rotor in enumerate([50, 105, 125, 105, *[125] * 6, 50]):
        watch.add(time, {"rotor": rotor, "winding": 50, "yoke": np.nan, "bearing": 50})
        seen.append(watch.heat)
    assert seen == [Heat.FINE, *[Heat.WARM] * 8, Heat.HOT, Heat.FINE]


def test_after_one_full_charge_the_battery_model_has_learnt_a_foreign_cell():
    settings = ONE_CELL.model_copy(update={"full_cell_voltage_v": 4.05})

    def error(estimator):
        estimator = estimator.afresh()
        seconds = discharge(1, 0.7, 800, settings)
        estimates = [estimator.add(time, second[:3]) and estimator.soc for time, second in enumerate(seconds)]
        return np.abs(estimates - seconds[:, 3])[300:].mean()

    estimator = BatteryEstimator(BATTERY, settings)
    before = error(estimator)
    for time, second in enumerate([*[(4.04, 0, 25, 1)] * 100, *discharge(0, 1.0, 3000, settings)]):
        estimator.add(time, np.array(second[:3]))
    assert error(estimator) < 0.02 < 0.08 < before


def test_the_hold_time_falls_with_charge_and_cold_and_a_spin_down_takes_what_the_braking_says():
    warm, low, cold = (hold_time(RIG, BATTERY.card, *state, 0.2) for state in ((0.6, 25), (0.3, 25), (0.6, -20)))
    assert 0.3 * 28 * 2.9 * 3.4 * 3600 / 30 < warm < 0.6 * 28 * 2.9 * 3.7 * 3600 / 30 and max(low, cold) < 0.8 * warm
    assert hold_time(RIG, BATTERY.card, 0.02, 25, 0) == spin_down_time(RIG, 0) == 0
    assert spin_down_time(RIG, 3300 * RPM) == pytest.approx(0.25 * 3000 * RPM / 5)


@pytest.mark.parametrize(
    ("kind", "names", "values", "period", "column"),
    [
        ("motor", motor_features.INPUTS, random_duty(0, 600), 1, "rotor"),
        ("battery", battery.INPUTS, discharge(0, seconds=400)[:, :3], 1, "soc"),
        (
            "fatigue",
            ["ax", "ay", "az", "gx", "gy", "gz"],
            simulated_run(RIG, 0, 0, held_out=True).samples[:800],
            0.005,
            "stress_mpa",
        ),
    ],
    ids=KINDS,
)
def test_a_log_gives_a_row_for_each_row_from_the_past_alone_with_odd_inputs_flagged(
    tmp_path, kind, names, values, period, column
):
    values, out = values.copy(), tmp_path / "out.csv"
    values[200, 1], values[300, 0] = np.nan, 400
    result = run("health", kind, write_log(tmp_path / "log.csv.gz", names, values, period), "--out", out)
    rows = read_out(out)
    assert (result["rows"], len(rows), result["advisory"]) == (len(values), len(values), True)
    assert (
        names[1] in rows[200]["out_of_range"]
        and names[0] in rows[300]["out_of_range"]
        and not rows[100]["out_of_range"]
    )
    assert all(np.isfinite(float(row[column])) for row in rows[60:])

    run(
        "health",
        kind,
        write_log(tmp_path / "half.csv", [name.upper() for name in names], values[:250], period),
        "--out",
        out,
    )
    assert [float(row[column]) for row in read_out(out)[60:]] == pytest.approx(
        [float(row[column]) for row in rows[60:250]], abs=1e-3
    )


def test_a_measured_stress_is_counted_as_it_is_and_updated_every_minute(tmp_path):
    log = write_log(tmp_path / "gauge.csv", ["stress_mpa", "speed_m_s"], np.tile([[71, 20], [-71, 20]], (100, 1)))
    rig = write_yaml(tmp_path / "rig.yaml", changed_rig(health={"fatigue": {"alarm_damage": 1e-4}}).model_dump())
    result = run("health", "fatigue", log, "--out", tmp_path / "out.csv", "--rig", rig)
    assert (result["status"], result["damage"], result["distance_km"]) == (1, pytest.approx(99.5 * 8 / 2e6), 3.98)
    damages = np.array([float(row["damage"]) for row in read_out(tmp_path / "out.csv")])
    assert (np.flatnonzero(np.diff(damages)) + 1).tolist() == [60, 120, 180, 199]


def test_a_log_that_lacks_a_column_is_refused_and_no_file_is_harmed(tmp_path):
    log, out = write_log(tmp_path / "log.csv", ["voltage_v", "current_a"], np.ones((9, 2))), tmp_path / "out.csv"
    out.write_text(earlier := "time_s,soc,out_of_range\n")
    with pytest.raises(InputError, match="no column cell_temp_c"):
        run("health", "battery", log, "--out", out)
    with pytest.raises(InputError, match="is an input"):
        run("health", "battery", log, "--out", log)
    assert out.read_text() == earlier and sorted(tmp_path.iterdir()) == [log, out]


def test_the_output_replaces_only_earlier_estimates_and_keeps_their_mode(tmp_path):
    log = write_log(tmp_path / "log.csv", battery.INPUTS, discharge(0, seconds=10)[:, :3])
    rig, other_log = write_yaml(tmp_path / "rig.yaml", RIG.model_dump()), write_log(tmp_path / "b.csv", ["a"], [1])
    for file in (rig, other_log):
        before = file.read_bytes()
        with pytest.raises(InputError, match="not replaced"):
            run("health", "battery", log, "--out", file)
        assert file.read_bytes() == before
    run("health", "battery", log, "--out", out := tmp_path / "out.csv")
    out.chmod(0o600)
    assert run("health", "battery", log, "--out", out)["rows"] == 10 and out.stat().st_mode & 0o777 == 0o600


def own_motor(seed):
    inputs = random_duty(seed, 1500)
    rotor = 24 + lfilter([1 / 700], [1, 1 / 700 - 1], 60 * (inputs[:, 6] / 3500) ** 2)
    return [*motor_features.INPUTS, "rotor"], np.column_stack([inputs, rotor]), 1


def own_cell(seed):
    return [*battery.INPUTS, "soc"], discharge(seed), 1


def own_mount(seed):
    driven = simulated_run(RIG, seed, 0, held_out=False)
    return (
        ["ax", "ay", "az", "gx", "gy", "gz", "stress_mpa"],
        np.column_stack([driven.samples, driven.stresses / 5e5])[:4000],
        0.005,
    )


@pytest.mark.parametrize(
    ("kind", "logged", "is_good"),
    [
        ("motor", own_motor, lambda found: found["rotor_rmse_k"] < 1),
        ("battery", own_cell, lambda found: found["soc_mae_percent"] < 5),
        ("fatigue", own_mount, lambda found: found["r2"] > 0.7),
    ],
    ids=KINDS,
)
@pytest.mark.slow
def test_a_model_trained_on_the_users_logs_fits_them_and_speaks_for_that_machine(tmp_path, kind, logged, is_good):
    for seed in range(4):
        log = write_log(tmp_path / f"run{seed}.csv", *logged(seed))
    rig = write_yaml(tmp_path / "rig.yaml", changed_rig(health={kind: {"machine": "mine"}}).model_dump())
    scores = run("train", "--health", kind, "--data", tmp_path, "--rig", rig, "--out", tmp_path / "m", "--effort", 0.03)
    (found,) = scores["held_out"].values()
    assert is_good(found), found
    assert not run(
        "health", kind, log, "--out", tmp_path / "m/out.csv", "--rig", rig, "--health-models", tmp_path / "m"
    )["advisory"]
