"""The motor's heat and what is learnt of the battery, across restarts."""

from types import SimpleNamespace

import numpy as np
import pytest
from test_health import BATTERY, MOTOR, ONE_CELL, discharge, duty

from flywheel_control.files.config import InputError
from flywheel_health.battery import BatteryEstimator
from flywheel_health.kept_state import Moment, StateFile, downtime
from flywheel_health.motor import MotorEstimator
from flywheel_health.nodes.keeper import Keeper
from support import RIG

THEN = Moment(stamp_s=1.8e9, system_time_s=1.8e9, is_synchronised=True, boot="a", uptime_s=500)


def hot_motor():
    estimator = MotorEstimator(MOTOR)
    for time in range(0, 1500, 10):
        estimator.add(time, duty(3500, 90))
    return estimator


def keeper(path, state):
    log = SimpleNamespace(warning=lambda _: None)
    node = SimpleNamespace(setting=lambda *_: path, rig=RIG, model=MOTOR, get_logger=lambda: log, state_problem="")
    return node, Keeper(node, state, 15.0)


@pytest.mark.parametrize("away", [3, 600, 3600, 30_000])
def test_a_restarted_motor_estimator_reads_as_one_that_ran_on(tmp_path, away):
    unbroken, restarted, file = hot_motor(), MotorEstimator(MOTOR), StateFile(tmp_path / "a/m.yaml", RIG, MOTOR)
    file.write(unbroken.state(), THEN)
    restarted.resume(file.read()[0], away)
    for time in range(3):
        unbroken.add(1490 + away + time, duty(0, 0))
        restarted.add(time, duty(0, 0))
    assert restarted.parts() == pytest.approx(unbroken.parts(), abs=0.1)
    assert (restarted.parts()["rotor"] > 30) == (away < 30_000)


@pytest.mark.parametrize(
    ("boot", "uptime", "is_synchronised", "system_step", "stamp_step", "expected"),
    [
        ("a", 800, True, 300, 300, 300),
        ("a", 800, True, 9000, 9000, 300),  # the clock was set meanwhile
        ("b", 40, True, 9000, 9000, 9000),
        ("b", 40, False, 9000, 9000, 40),
        ("b", 40, True, -9000, -9000, 40),
        ("b", 40, False, 0, 3600, 3600),  # the driver has a clock of its own
        ("b", 40, False, 0, 1e8, 40),
        ("b", 40, False, 0, -1.7e9, 40),
    ],
)
def test_only_time_that_has_surely_passed_cools_it(boot, uptime, is_synchronised, system_step, stamp_step, expected):
    times = {"stamp_s": 1.8e9 + stamp_step, "system_time_s": 1.8e9 + system_step, "uptime_s": uptime}
    assert downtime(THEN, Moment(boot=boot, is_synchronised=is_synchronised, **times)) == expected


def test_a_restarted_battery_estimator_knows_the_cell_as_before(tmp_path):
    taught, restarted, new = (BatteryEstimator(BATTERY, ONE_CELL) for _ in range(3))
    for time in range(70):
        taught.add(time, np.array([4.19, 0, 25]))
    for time, second in enumerate(discharge(0, 1.0, 200), 70):
        taught.add(time, second[:3])
    (file := StateFile(tmp_path / "b.yaml", RIG, BATTERY)).write(taught.state(), THEN)
    restarted.resume(file.read()[0])
    estimators = taught.afresh(), restarted, new
    for time, second in enumerate(discharge(1, 0.9, 30)):
        for estimator in estimators:
            estimator.add(time, second[:3])
    assert estimators[0].soc == restarted.soc != new.soc


def test_a_state_is_for_one_rig_and_one_model(tmp_path):
    StateFile(path := tmp_path / "m.yaml", RIG, MOTOR).write(hot_motor().state(), THEN)
    retrained = SimpleNamespace(kind="motor", digest="another")
    for rig, model in ((RIG.model_copy(update={"name": "another"}), MOTOR), (RIG, retrained), (RIG, BATTERY)):
        with pytest.raises(InputError, match="kept for the"):
            StateFile(path, rig, model).read()


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[: len(text) // 2],
        lambda text: text.replace("24.0", "14.0", 1),
        lambda text: text.replace("format_version: 1", "format_version: 2"),
    ],
)
def test_a_damaged_state_is_named_and_neither_used_nor_replaced(tmp_path, damage):
    StateFile(path := tmp_path / "m.yaml", RIG, MOTOR).write((state := hot_motor().state)(), THEN)
    path.write_text(text := damage(path.read_text()))
    node, kept = keeper(str(path), state)
    kept.estimated(0.0)
    assert kept.kept is None and "NOT RESTORED" in node.state_problem and path.read_text() == text


def test_one_node_at_a_time_keeps_a_state_and_saves_it_with_its_first_estimate(tmp_path):
    path, state = str(tmp_path / "m.yaml"), hot_motor().state
    _, first = keeper(path, state)
    first.estimated(7.0)
    assert "another graph" in keeper(path, state)[0].state_problem
    del first, _
    assert keeper(path, state)[1].kept[1].stamp_s == 7
