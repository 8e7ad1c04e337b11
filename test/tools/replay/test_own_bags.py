"""Recording a live graph, working its outputs out again, and playing a recording to a live graph."""

import itertools
import json
import shutil
import signal

import numpy as np
import onnx
import pandas as pd
import pytest
from mcap.reader import make_reader
from mcap.writer import Writer
from nav_msgs.msg import Odometry
from rosbags.highlevel import AnyReader
from std_srvs.srv import Trigger

from flywheel_control.core.supervisor import State
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_control.recording.message_fields import to_ns
from flywheel_msgs.msg import BearingGains, BearingStatus, DrivingMode
from flywheel_tools.signals import names
from probe import probe
from recordings import DRIVE, SAMPLES, TIMES, events, replay, write_csv
from support import FLYWHEEL, PATIENCE, changed_rig, flywheel, private_surroundings, started, wait_until, write_yaml


def scenario(folder, duration, at_s):
    bump = {"type": "bump", "at_s": at_s, "height_m": 0.07}
    contents = {"format_version": 1, "duration_s": duration, "speed_kmh": 20, "rotor_speed_rpm": 1000, "events": [bump]}
    return write_yaml(folder / "scenario.yaml", contents)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    with private_surroundings(folder):
        run = flywheel("sim", scenario(folder, 6, 4.5), "--record", "bag", "--json", folder=folder)
    assert run.returncode == 0, run.stderr
    return folder / "bag", json.loads(run.stdout)


def without(bag, copy, is_left_out):
    with next(bag.glob("*.mcap")).open("rb") as source, copy.open("wb") as target:
        writer, channels, counts = Writer(target), {}, {}
        writer.start("ros2")
        for schema, channel, message in make_reader(source).iter_messages():
            if channel.id not in channels:
                number = writer.register_schema(schema.name, schema.encoding, schema.data)
                channels[channel.id] = writer.register_channel(channel.topic, "cdr", number)
            counts[channel.id] = counts.get(channel.id, -1) + 1
            if not is_left_out(channel.topic.split("/", 2)[-1], counts[channel.id]):
                writer.add_message(channels[channel.id], message.log_time, message.data, message.log_time)
        writer.finish()
    return copy


def test_a_short_recording_holds_every_sample_and_opens_in_another_reader(recorded):
    with AnyReader([recorded[0]]) as reader:
        counts = {name.removeprefix("/sim/"): topic.msgcount for name, topic in reader.topics.items()}
        states = [
            reader.deserialize(data, c.msgtype) for c, _, data in reader.messages() if c.topic.endswith("rotor/state")
        ]
        assert all(reader.deserialize(data, c.msgtype) for c, _, data in reader.messages())
    assert np.concatenate([state.sequence for state in states]).tolist() == list(range(60_000))
    assert [counts[name] for name in ("imu/data_raw", "imu/data", "driving_mode")] == [1200, 1200, 300]
    assert [counts[name] for name in ("vehicle/speed", "vehicle/speed_sampled")] == [300, 1200]
    assert all(counts[name] for name in ("bearing/gains", "bearing/status", "vehicle/disturbance", "/diagnostics"))


def test_the_same_software_agrees_with_its_recording(recorded):
    bag, simulated = recorded
    result = replay(bag)
    comparison = result["comparison"]
    assert (result["status"], comparison["agrees"], result["samples"], result["rotor_speed_rpm"]) == (
        0,
        True,
        1200,
        1000,
    )
    assert (comparison["modes"]["compared"], comparison["currents"]["compared"]) == (300, 60_000)
    assert comparison["gains"]["compared"] > 550 and comparison["currents"]["largest_difference"] < 1e-6
    assert events(result) == events(simulated) == ["bump"]
    assert (
        result["vehicle_speed_from"] == "the topic /sim/vehicle/speed_sampled" and result["vehicle_speed_share"] > 0.3
    )


def test_a_changed_rig_shows_where_it_first_differs(recorded, tmp_path):
    rig = write_yaml(tmp_path / "rig.yaml", changed_rig(rotor={"mass_kg": 22.5}).model_dump())
    result = replay(recorded[0], "--rig", rig)
    modes, gains, currents = (result["comparison"][name] for name in ("modes", "gains", "currents"))
    assert (result["status"], result["touchdowns"], modes["first_difference"]) == (1, 0, None)
    assert "another rig" in gains["first_difference"]
    assert currents["first_difference_s"] < 0.4 and " A, and is now " in currents["first_difference"]


@pytest.mark.parametrize(("model", "signal_name"), [("classifier", "modes"), ("scheduler", "gains")])
def test_a_changed_model_shows_where_it_first_differs(recorded, tmp_path, model, signal_name):
    models = shutil.copytree(SHIPPED_MODELS, tmp_path / "models")
    network = onnx.load(models / f"{model}.onnx")
    for weights in (each for each in network.graph.initializer if each.name.endswith("0.weight")):
        weights.CopyFrom(
            onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weights) * np.float32(0.9), weights.name)
        )
    onnx.save(network, models / f"{model}.onnx")
    result = replay(recorded[0], "--models", models)
    differing = [name for name in ("modes", "gains", "currents") if result["comparison"][name]["first_difference"]]
    assert (result["status"], differing) == (1, [signal_name])


def test_messages_that_a_bag_lacks_are_not_taken_for_differences(recorded, tmp_path):
    def is_left_out(topic, number):
        lost = {("imu/data", 250), ("vehicle/speed_sampled", 330), ("rotor/state", 50)}
        return (topic == "imu/data" and number < 30) or (topic, number) in lost

    comparison = replay(without(recorded[0], tmp_path / "holes.mcap", is_left_out))["comparison"]
    assert comparison["agrees"] and "samples are missing" in comparison["currents"]["note"]
    assert all(comparison[name]["compared"] and comparison[name]["skipped"] for name in ("modes", "gains", "currents"))


def test_a_compact_recording_over_its_budget_says_so_keeps_its_peaks_and_finds_a_changed_rig(tmp_path):
    run = flywheel("sim", scenario(tmp_path, 7, 1.5), "--record", "bag", "--record-mb", 2, folder=tmp_path)
    bag, export = tmp_path / "bag", tmp_path / "signals.parquet"
    assert "reached its budget of 2 MB" in run.stderr and "reached its budget" in run.stdout
    assert sum(path.stat().st_size for path in bag.rglob("*.*")) < 2e6
    with AnyReader([bag]) as reader:
        read = [(c.topic, reader.deserialize(data, c.msgtype)) for c, _, data in reader.messages()]
    statuses = (status for topic, report in read if topic == "/diagnostics" for status in report.status)
    assert [each.level for each in statuses if each.name == "/sim/recorder"][-1] == 1  # a warning

    result = replay(bag, "--export", export)
    comparison, signals = result["comparison"], pd.read_parquet(export)
    assert (result["status"], result["unjudged_s"], comparison["agrees"]) == (0, 0, True)
    assert all(comparison[name]["compared"] > 50 for name in ("imu", "gains", "currents"))
    assert all(text in " ".join(result["notices"]) for text in ("reached its budget", "is compact"))
    assert signals.time_s.is_monotonic_increasing and signals.time_s.diff().max() < 0.2
    assert signals.thinned.any() and (signals.command_axial_a.isna() == signals.thinned)[1000:].all()
    # The controller's statuses saw every sample.
    peaks = [(to_ns(each.header.stamp), each.peak_current) for topic, each in read if topic == "/sim/bearing/status"]
    first_ns = next(int(each.time_ns[0]) for topic, each in read if topic.startswith("/sim/rotor/"))
    largest = max(peak for stamp_ns, peak in peaks if stamp_ns > first_ns + 2e8)
    assert signals[list(names.CURRENT)].abs().max(axis=None) >= largest > 0

    rig = write_yaml(tmp_path / "rig.yaml", changed_rig(rotor={"mass_kg": 22.5}).model_dump())
    assert replay(bag, "--rig", rig)["comparison"]["currents"]["first_difference_s"] < 0.4


def test_an_earlier_recording_is_never_written_over(recorded):
    run = flywheel("sim", "bump", "--record", recorded[0], folder=recorded[0].parent)
    assert run.returncode == 2 and "already exists" in run.stderr


def test_a_benchs_recording_survives_a_kill_and_repeats_its_faults_and_requests(bench):
    def recorded_samples():
        with AnyReader([bench.folder / "bag"]) as reader:
            commands = [(data, c.msgtype) for c, _, data in reader.messages() if c.topic.endswith("bearing/command")]
            return sum(len(reader.deserialize(*command).sequence) for command in commands)

    bench.run_graph("--imu", "link", "--record", "bag", "--record-all", "--speed-topic", "/odom")
    wait_until((bench.folder / "bag/metadata.yaml").exists, "the recorder")
    bench.emulate("--fault", "lost@2+0.002", "--fault", "spike@2.1", "--fault", "repeated@2.2+0.001")
    with probe("/flywheel") as ros:
        assert ros.call(Trigger, "levitate").success
        modes = ros.collect(DrivingMode, "driving_mode")
        odometry, standing = ros.publisher(Odometry, "/odom"), Odometry()

        def has_driven():
            standing.header.stamp = ros.node.get_clock().now().to_msg()  # the IMU is in bench time
            odometry.publish(standing)
            return sum(mode.has_vehicle_speed for mode in modes) > 200 and bench.memory.status().speed > 313

        ros.wait_until(has_driven)
        assert ros.call(Trigger, "land").success
    wait_until(lambda: bench.state == State.LANDED)
    landed_at, metadata = bench.memory.written, bench.folder / "bag/metadata.yaml"
    for _ in range(2):  # the second flush from now began after the landing
        flushed = metadata.stat().st_mtime_ns
        wait_until(lambda flushed=flushed: metadata.stat().st_mtime_ns != flushed)
    bench.graph.suspend()
    bench.node("recorder").kill()
    assert recorded_samples() >= landed_at
    with AnyReader([bench.folder / "bag"]) as reader:
        assert reader.topics["/recorded/odom"].msgtype == "nav_msgs/msg/Odometry"
    result = replay(bench.folder / "bag")
    comparison = result["comparison"]
    assert result["vehicle_speed_share"] > 0
    assert comparison["agrees"] and comparison["currents"]["compared"] >= landed_at
    assert comparison["modes"]["compared"] > 50 and comparison["gains"]["compared"] > 50


def test_a_live_replay_loops_with_the_offline_modes_and_a_levitated_rotor(tmp_path):
    rows = np.c_[SAMPLES, 3.6 * np.interp(TIMES, DRIVE.time, DRIVE.speed)]
    path = write_csv(tmp_path / "drive.csv", "time,ax,ay,az,gx,gy,gz,speed_kmh", TIMES, rows)
    (expected,) = (span["start_s"] for span in replay(path)["modes"] if span["mode"] == "bump")
    with (
        probe("/replay") as ros,
        started([FLYWHEEL, "replay", path, "--live", "--loop", "--rate", 2], cwd=tmp_path) as run,
    ):
        modes, statuses = ros.collect(DrivingMode, "driving_mode"), ros.collect(BearingStatus, "bearing/status")
        gains = ros.collect(BearingGains, "bearing/gains")

        def onsets():
            return [b.header.stamp for a, b in itertools.pairwise(modes) if (a.name, b.name) == ("cruise", "bump")]

        ros.wait_until(lambda: len(onsets()) >= 2 and gains)
        run.send_signal(signal.SIGINT)
        assert run.wait(PATIENCE) == 130
    assert [stamp.sec + stamp.nanosec / 1e9 - 1 for stamp in onsets()[:2]] == pytest.approx([expected] * 2)
    assert (statuses[-1].state_name, round(statuses[-1].rotor_speed)) == ("levitating", 314)
    speeds = [request.vehicle_speed for request in gains if request.has_vehicle_speed]
    assert speeds and speeds == pytest.approx([DRIVE.speed[0]] * len(speeds), rel=0.02)
