"""The launcher's side of a launch, against the real planner. None of this needs launch."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from mcap.writer import Writer

import flywheel_bringup
from flywheel_bringup.playable_bag import playable_bag, start_offset
from flywheel_bringup.replay import player_command, published_topic, recorded_imu_topic, recorded_speed_topic
from flywheel_bringup.ros_launch.claim import Claim, RefusedError
from flywheel_control.files.config import InputError
from flywheel_control.machine.rig import load_rig
from flywheel_control.runtime.layout import Published
from flywheel_control.runtime.locks import claim, free_loopback_addresses
from flywheel_control.runtime.loop_memory import LAYOUT_DIGEST, LoopMemory, memory_path
from recordings import SAMPLES, STAMPS_NS, write_bag
from support import PATIENCE, write_yaml

PLANNER = [sys.executable, "-m", "flywheel_bringup.ros_launch.planner"]


def test_the_launcher_holds_a_bench_and_can_stop_its_loop(tmp_path):
    listen, peer = free_loopback_addresses(2)
    values = {"listen": str(listen), "peer": str(peer), "levitate": True, "gains_delay_s": 0.25}
    file = write_yaml(tmp_path / "p.yaml", {"/**/bearing_controller": {"ros__parameters": values}})
    with contextlib.ExitStack() as stack:
        held = Claim(PLANNER, "bench", {"params_file": str(file), "imu": "link"}, "/car")
        stack.callback(held.release)
        nodes = {process.name: process.parameters for process in held.plan.processes}
        assert held.plan.namespace == "/car/flywheel" and nodes["bearing_controller"]["gains_delay_s"] == 0.25
        assert {each["listen"] for each in nodes.values() if "listen" in each} == {str(listen)}
        assert {load_rig(Path(each["rig"])).name for each in nodes.values() if "rig" in each} == {"reference"}
        assert claim(f"launcher-{listen}") is None and Path(held.plan.loop.ticket).exists()
        assert not held.bench.find()

        memory = LoopMemory.create(listen, Published(layout=LAYOUT_DIGEST))
        assert held.bench.find()
        memory_path(listen).unlink()  # as a logout does
        held.bench.request_stop()
        assert memory.mailbox.stop and not memory.mailbox.quit and not Path(held.plan.loop.ticket).exists()
        memory.file.close()
    assert claim(f"launcher-{listen}")


def test_a_refusal_and_a_broken_install_say_what_is_wrong():
    with pytest.raises(RefusedError, match=r"^nowhere: expected a scenario file"):
        Claim(PLANNER, "sim", {"scenario": "nowhere"}, "")
    with pytest.raises(RefusedError, match="python -m colcon build"):
        Claim([sys.executable, "-c", "import a_missing_library"], "sim", {}, "")


LAUNCHER = """
import signal, sys
from flywheel_bringup.ros_launch.ending import hold_until_exit

class Bench:
    def __init__(self, name):
        self.bench = self
        for step in ("request_stop", "begin_landing", "wait", "release"):
            setattr(self, step, lambda step=step: print(name, step) or self)

signal.signal(signal.SIGTERM, lambda *_: print("parent"))
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGUSR1, lambda *_: print("parent"))
for name in "ab":
    hold_until_exit(Bench(name), lambda: print("shut down"))
signal.raise_signal(int(sys.argv[1]))
"""


@pytest.mark.parametrize(
    ("number", "at_once"),
    [
        (signal.SIGTERM, ["b request_stop", "a request_stop", "parent"]),
        (signal.SIGHUP, ["shut down"]),
        (signal.SIGUSR1, ["parent"]),
    ],
)
def test_two_benches_stop_together_on_a_bare_interpreter_and_the_parent_keeps_its_handlers(number, at_once):
    environment = {"PYTHONPATH": str(Path(flywheel_bringup.__file__).parents[1])}
    command = [sys.executable, "-S", "-c", LAUNCHER, str(int(number))]
    output = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=PATIENCE, check=True)
    at_exit = [f"{name} {step}" for step in ("request_stop", "begin_landing", "wait") for name in "ab"]
    assert output.stdout.splitlines() == [*at_once, *at_exit, "b release", "a release"]


@pytest.fixture
def bag(tmp_path, monkeypatch):
    """With a stand-in for `ros2 bag reindex`, which is C++."""
    bag = write_bag(tmp_path / "bag", topics=["/imu/data"], stamps_ns=STAMPS_NS[:3], samples=SAMPLES[:3])
    (tmp_path / "index.yaml").write_bytes((bag / "metadata.yaml").read_bytes())
    (tmp_path / "ros2").write_text('#!/bin/sh\ncp "$(dirname "$0")/index.yaml" "$5/metadata.yaml"\n')
    (tmp_path / "ros2").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return bag


def test_a_lone_file_is_played_with_its_own_spelling_of_the_topic(bag):
    (file,) = bag.glob("*.mcap")
    playable, types = playable_bag(file)
    assert playable == file and playable_bag(bag) == (bag, types)
    assert [recorded_imu_topic(file, asked, types) for asked in ("", "imu/data")] == ["/imu/data"] * 2
    with pytest.raises(InputError, match="has no IMU on imu/raw"):
        recorded_imu_topic(file, "imu/raw", types)
    with pytest.raises(InputError, match="has no TwistStamped or Odometry on odom"):
        recorded_speed_topic(file, "odom", types)


def test_a_folder_without_metadata_is_played_in_order_without_its_empty_files_and_is_not_changed(bag):
    (file,) = bag.glob("*.mcap")
    contents = file.read_bytes()
    for each in list(bag.iterdir()):
        each.unlink()
    for name, size in {"a_10.mcap": None, "a_2.mcap": None, "a_3.mcap": 0, "a_4.mcap": 40}.items():
        (bag / name).write_bytes(contents[:size])
    view, types = playable_bag(bag)
    assert [link.resolve().name for link in sorted(view.glob("*.mcap"))] == ["a_2.mcap", "a_10.mcap"]
    assert list(types) == ["/imu/data"] and len(list(bag.iterdir())) == 4


def test_the_wait_before_the_imu_began_is_skipped(tmp_path):
    with (file := tmp_path / "x.mcap").open("wb") as stream:
        writer = Writer(stream)
        writer.start()
        for topic, second in (("/diagnostics", 5), ("/odom", 5.5), ("/imu", 205)):
            writer.add_message(writer.register_channel(topic, "cdr", 0), int(second * 1e9), b"", 0)
        writer.finish()
    assert [start_offset(file, topic) for topic in ("/imu", "/odom", "/absent")] == [199, 0, 0]
    command = player_command(file, "/imu", "", "/replay", 1.0, loop=False, paused=False, skip=199)
    assert command[command.index("--start-offset") + 1] == "199.000"


def test_a_relative_topic_is_never_expanded_in_our_namespace(tmp_path):
    lone = tmp_path / "x.mcap"
    assert (recorded_imu_topic(lone, "imu/data", {}), recorded_speed_topic(lone, "odom", {})) == ("/imu/data", "/odom")
    assert [published_topic("topic", asked) for asked in ("imu/data", "None", "")] == ["/imu/data", "", ""]
    command = player_command(lone, "imu/data", "/odom", "/replay", 1.0, loop=False, paused=False)
    assert "--topics" not in command and command[command.index("--regex") + 1] == "^(imu/data|/odom)$"


def test_what_is_no_ros_2_bag_is_refused(tmp_path):
    (tmp_path / "drive.csv").write_text("time,ax\n")
    for path in (tmp_path, tmp_path / "drive.csv"):
        with pytest.raises(InputError, match="flywheel replay --live"):
            playable_bag(path)
