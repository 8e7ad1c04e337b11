"""What users stored with release 0.4.0 opens whole. 0.4.0/README.md says how each file was made."""

import dataclasses
import hashlib
import importlib
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from rclpy.serialization import deserialize_message
from rosbags.highlevel import AnyReader
from ruamel.yaml import YAML

from flywheel_control.files.config import InputError, load
from flywheel_control.inference.classifier import ModeClassifier
from flywheel_control.inference.network import SHIPPED_MODELS, Network
from flywheel_control.inference.scheduler import GainScheduler
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.machine.rig_formats import MOUNT_KEYS, MOUNTS
from flywheel_health.battery import BatteryEstimator
from flywheel_health.fatigue import FatigueLife
from flywheel_health.model import SHIPPED_HEALTH_MODELS, HealthModel
from flywheel_health.motor import MotorEstimator
from flywheel_health.stress import StressEstimator
from flywheel_sim.driving.scenario import Scenario
from flywheel_sim.driving.vehicle import Vehicle
from flywheel_tools.nodes.monitor_feed import read_message
from flywheel_tools.policy.closed_loop import SHIPPED_POLICIES
from flywheel_tools.recordings.bag import Bag
from support import in_process

RELEASE = Path(__file__).parent / "0.4.0"
RIG_FILE = RELEASE / "rigs/reference.yaml"
VALUES = json.loads((RELEASE / "values.json").read_text())
STORED = dict(np.load(RELEASE / "model_outputs.npz"))
MODEL_SHA256 = {
    "classifier": "8495b7dd5161c1cca9947b71022c6a09bc2d0f26803349d36ff0f42a3429a182",
    "scheduler": "1d7e97c0ff1f65c3571a1fab3bdbb1074ac3d810d62d25353e0044ea8d6363db",
    "battery": "ecdfed7aecbe08563c4ce16d061e8c5efe74a8532caf63d2cf312622962384d9",
    "fatigue": "ccf213c5d077702957c8ef89b28555639777cc14041f6d3ecb369597bd7ea50c",
    "motor": "f8e71ead0e42a9059e0ed9dfc7a63d15fac5708de4e115881bf120bc4d126fcf",
    "bearing-nominal": "2e5777f0c292f6ffcbf94c03fd4c2c0ea54b9ab0abd97fa472eac56f37d5148c",
    "bearing-robust": "4a37a539b626e1c4c6b1f1f3133cfac9412d03195c652529e4f80db0cff965d7",
    "pendulum-nominal": "2892ef062a5a58a8498944fc5d77c6084736035caeac24116fbbd089d330fe79",
    "pendulum-robust": "199536aababadd80f098f20498647614b9954dbbb1f33b860070792a110a6fc2",
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A user's folder with all of the release's models."""
    folder = tmp_path_factory.mktemp("models")
    places = (RELEASE / "models", SHIPPED_MODELS, SHIPPED_HEALTH_MODELS, SHIPPED_POLICIES)
    for name, digest in MODEL_SHA256.items():
        found = next((path for place in places if (path := place / f"{name}.onnx").exists()), None)
        assert found and hashlib.sha256(found.read_bytes()).hexdigest() == digest, (
            f"{name}.onnx is no longer the release's. Before replacing it, copy the old file into {RELEASE / 'models'}"
        )
        shutil.copy(found, folder)
    return folder


def leaves(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf: each for key, inner in items for leaf, each in leaves(inner, f"{path}/{key}").items()}


def in_rig_format_2(values):
    """The same values, under the keys that they have now."""
    moved = {
        "/rotor/bending_mode/": ["/rotor/bending_modes/0/"],
        **{f"/housing/{key}": [f"/housing/{mount}/{key}" for mount in MOUNTS] for key in MOUNT_KEYS},
    }
    result = {}
    for key, value in values.items():
        old = next((each for each in moved if key.startswith(each)), "")
        result |= {new + key.removeprefix(old): value for new in moved.get(old, [""])}
    return result | {"/format_version": 2}


@pytest.mark.parametrize("name", VALUES)
def test_a_file_has_every_value_that_it_states_and_the_releases_defaults(name):
    kind = {"rigs": Rig, "vehicles": Vehicle, "scenarios": Scenario}[name.partition("/")[0]]
    found = leaves(load(RELEASE / name, kind).model_dump(mode="json"))
    stated = leaves(YAML(typ="safe").load(RELEASE / name))
    for expected in (stated, {key: value for key, value in leaves(VALUES[name]).items() if value is not None}):
        expected = in_rig_format_2(expected) if kind is Rig else expected
        assert {key: found.get(key) for key in expected} == expected


def test_the_classifier_and_the_scheduler_give_the_releases_outputs(models):
    stream, scheduler = (STORED["stamps_ns"], STORED["imu"]), GainScheduler(models)
    classified = ModeClassifier(models).run(*stream)
    assert classified.modes.tolist() == STORED["modes"].tolist()
    assert classified.probabilities == pytest.approx(STORED["probabilities"], abs=1e-4)
    assert scheduler.mismatch(load_rig(RIG_FILE)) is None
    gains = scheduler.run(*stream, STORED["scheduler_modes"], STORED["speeds"])[1]
    assert gains == pytest.approx(STORED["gains"], rel=1e-4)
    standing = np.zeros(len(STORED["speeds"]))
    assert np.array_equal(scheduler.run(*stream, STORED["scheduler_modes"], STORED["speeds"], standing)[1], gains)


def test_the_health_models_give_the_releases_estimates(models):
    stresses = StressEstimator(HealthModel(models, "fatigue")).add(STORED["stamps_ns"], STORED["imu"])
    assert stresses == pytest.approx(STORED["stresses"], abs=1e4, nan_ok=True)  # Pa

    motor = MotorEstimator(HealthModel(models, "motor"))
    for second, inputs in enumerate(STORED["motor_inputs"]):
        motor.add(float(second), inputs)
        assert motor.temperatures == pytest.approx(STORED["temperatures"][second], abs=1e-3)

    battery = BatteryEstimator(HealthModel(models, "battery"), load_rig(RIG_FILE).health.battery)
    for second, inputs in enumerate(STORED["battery_inputs"]):
        battery.add(float(second), inputs)
        assert (battery.soc, battery.predicted_voltage) == pytest.approx(STORED["charge_and_voltage"][second], abs=1e-4)


@pytest.mark.parametrize("name", [name for name in MODEL_SHA256 if "-" in name])
def test_a_policy_gives_the_releases_commands(models, name):
    commands = Network(models / f"{name}.onnx", "policy")(window=STORED[f"{name}-window"])
    assert commands == pytest.approx(STORED[name], abs=1e-3)


def assert_has_every_field(message, recorded):
    if dataclasses.is_dataclass(recorded):
        for name in (field.name for field in dataclasses.fields(recorded)):
            if name.islower() and name != "__msgtype__":  # the others are constants
                assert_has_every_field(getattr(message, name), getattr(recorded, name))
    elif isinstance(recorded, list):
        for pair in zip(message, recorded, strict=True):
            assert_has_every_field(*pair)
    else:  # rclpy gives an octet as bytes
        value = message[0] if isinstance(message, bytes) else message
        assert np.array_equal(value, recorded, equal_nan=not isinstance(recorded, str))


@pytest.mark.parametrize(("name", "messages"), [("short-bump", 1323), ("black-box", 199)])
def test_every_message_of_a_bag_is_read_and_fits_todays_definition(name, messages):
    path, notices, counts = RELEASE / "bags" / name, [], Counter()
    bag = Bag(path, notices)
    read = list(bag.messages(bag.types))
    ours = {topic: iter([message for each, _, message in read if each == topic]) for topic in bag.types}
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            recorded = reader.deserialize(data, connection.msgtype)  # by the definition in the bag
            package, _, type_name = connection.msgtype.split("/")
            todays_type = getattr(importlib.import_module(f"{package}.msg"), type_name)
            assert_has_every_field(next(ours[connection.topic]), recorded)
            if type_name == "BearingStatus":  # these three have grown at their ends
                todays = read_message(bytes(data), todays_type)
                assert np.isnan([todays.stored_energy, todays.permitted_speed]).all()
            elif type_name in ("DrivingMode", "BearingGains"):
                todays = read_message(bytes(data), todays_type)
                assert not todays.has_vehicle_speed
            else:
                todays = deserialize_message(bytes(data), todays_type)
            assert_has_every_field(todays, recorded)
            counts[connection.topic] += 1
    assert (len(read), counts.total(), notices) == (messages, messages, [])


@pytest.mark.parametrize("name", ["short-bump", "black-box"])
def test_an_upgraded_copy_holds_every_message_in_todays_type(name, tmp_path):
    original, copy = RELEASE / "bags" / name, tmp_path / "copy"
    before = {path: path.read_bytes() for path in original.iterdir()}
    result = in_process("replay", original, "--upgrade", copy)
    assert {path: path.read_bytes() for path in original.iterdir()} == before
    with AnyReader([original]) as old, AnyReader([copy]) as new:
        assert (result["status"], result["messages"], result["notices"]) == (0, old.message_count, [])
        for (was, was_ns, recorded), (now, now_ns, data) in zip(old.messages(), new.messages(), strict=True):
            assert (now.topic, now.msgtype, now_ns) == (was.topic, was.msgtype, was_ns)
            package, _, type_name = now.msgtype.split("/")
            todays = deserialize_message(bytes(data), getattr(importlib.import_module(f"{package}.msg"), type_name))
            assert_has_every_field(todays, old.deserialize(recorded, was.msgtype))
            assert_has_every_field(todays, new.deserialize(data, now.msgtype))
            assert np.isnan(getattr(todays, "stored_energy", np.nan)) and not getattr(todays, "has_vehicle_speed", 0)
    for folder, refusal in ((copy, "already exists"), (copy / "inner", "inside the bag")):
        with pytest.raises(InputError, match=refusal):
            in_process("replay", copy, "--upgrade", folder)


def replay(name, models, folder):
    options = ("--rig", RIG_FILE, "--models", models, "--health-models", models, "--report", folder / "report.html")
    return in_process("replay", RELEASE / "bags" / name, *options)


def test_a_recording_replays_as_it_was_recorded(models, tmp_path):
    result = replay("short-bump", models, tmp_path)
    comparison = result["comparison"]
    assert (result["status"], comparison["agrees"], result["notices"]) == (0, True, [])
    assert [comparison[name]["compared"] for name in ("imu", "modes", "gains")] == [200, 50, 69]
    # After lift-off today's loop probes its sensors, and the release's frames hold no response to that.
    currents = comparison["currents"]
    assert currents["compared"] >= 2500 and currents["compared"] + currents["skipped"] == 10_000
    assert [span["mode"] for span in result["modes"]] == ["cruise", "bump"]


def test_a_black_box_bag_replays(models, tmp_path):
    result = replay("black-box", models, tmp_path)
    assert (result["status"], result["samples"], result["rotor_speed_rpm"], result["notices"]) == (0, 79, 3000, [])


def test_the_fatigue_state_carries_on_from_its_damage(models, tmp_path):
    """With the last two stresses of ASTM E1049's example, whose cycles the standard lists."""
    file, unit = Path(shutil.copy(RELEASE / "fatigue.yaml", tmp_path)), 40e6
    arguments = (load_rig(RIG_FILE).health.fatigue, file, HealthModel(models, "fatigue").card.machine)
    life = FatigueLife(*arguments)
    assert (life.damage, life.distance) == (pytest.approx(6.526762239774694e-05), 2500)
    life.add(np.array([4, -2]) * unit)
    life.travel(25.0, 4.0)
    life.save()

    cycles = {3: 0.5, 4: 1.5, 6: 0.5, 8: 1.0, 9: 0.5}  # by range
    damage = sum(count * (size * unit / 71e6) ** 3 / 2e6 for size, count in cycles.items())
    life = FatigueLife(*arguments)
    assert (life.damage, life.distance) == (pytest.approx(damage), 2600)
