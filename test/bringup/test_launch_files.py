"""The launch files under the real `ros2 launch`: included in a vehicle's own, and with the real `ros2 bag play`."""

import re
import shutil
import socket
import subprocess

import pytest
from sensor_msgs.msg import Imu

from flywheel_control.runtime.locks import free_loopback_addresses
from probe import probe
from recordings import SAMPLES, STAMPS_NS, write_bag
from support import PATIENCE, short_bump, started, wait_until

pytest.importorskip("launch_ros", reason="launch_ros is not on PyPI; it comes with a system ROS 2")

VEHICLE = """
<launch>
  <arg name="namespace" default="car"/>
  <arg name="params_file" default="the_vehicles.yaml"/>
  <arg name="log_level" default="fatal"/>
  <push_ros_namespace namespace="$(var namespace)"/>
  <set_parameter name="controller" value="the_vehicles"/>
  <include file="$(find-pkg-share flywheel_bringup)/launch/sim.launch.py"><arg name="loop" value="direct"/></include>
  <include file="$(find-pkg-share flywheel_bringup)/launch/sim.launch.py"/>
  <log message="seen: $(var namespace) $(var log_level) $(var rig no_rig)"/>
  <executable cmd="sleep 1000" name="the_vehicles"/>
</launch>
"""


def launch(*arguments, **options):
    return started(
        [shutil.which("ros2"), "launch", *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
    )


def read_until(run, pattern, count=1):
    output = ""
    while len(re.findall(pattern, output)) < count:
        line = run.stdout.readline()
        assert line, output
        output += line
    return output


def test_a_vehicle_includes_two_graphs_and_outlasts_them(tmp_path):
    (tmp_path / "vehicle.launch.xml").write_text(VEHICLE)
    with launch(tmp_path / "vehicle.launch.xml", f"scenario:={short_bump(tmp_path)}", "namespace:=bus") as run:
        output = read_until(run, "has (finished|died)", count=10)
        assert "seen: bus fatal no_rig" in output and "has died" not in output
        assert sorted(re.findall(r"([\w.]+)\.vehicle_sim: done", output)) == ["bus.sim", "bus.sim_2"]
        wait_until(lambda: [each.name() for each in run.children()] == ["sleep"], "the vehicle's process alone")


@pytest.mark.parametrize(("spelling", "lone_file"), [("/imu/data", True), ("imu/data", False)])
def test_a_bag_without_metadata_plays_lap_after_lap(tmp_path, spelling, lone_file):
    pytest.importorskip("rosbag2_py")
    bag = write_bag(tmp_path / "bag", topics=[spelling, "/other"], stamps_ns=STAMPS_NS[:100], samples=SAMPLES[:100])
    (bag / "metadata.yaml").unlink()
    arguments = [f"bag:={next(bag.iterdir()) if lone_file else bag}", "imu_topic:=imu/data", "rate:=2", "loop:=true"]
    with probe("/replay") as listener, launch("flywheel_bringup", "replay.launch.py", *arguments) as run:
        samples = listener.collect(Imu, "imu/data_raw")
        listener.wait_until(lambda: len(samples) > 100 or run.poll() is not None)
        assert run.poll() is None, run.stdout.read()


def refusal(*arguments):
    with launch(*arguments) as run:
        output = run.communicate(timeout=PATIENCE)[0]
    assert run.returncode == 1, output
    return output


def test_a_delayed_include_takes_nothing_from_the_command_line(tmp_path):
    include = '<include file="$(find-pkg-share flywheel_bringup)/launch/bench.launch.py"/>'
    (tmp_path / "a.launch.xml").write_text(
        f'<launch><arg name="listen"/><timer period="0.1">{include}</timer></launch>'
    )
    output = refusal(tmp_path / "a.launch.xml", "listen:=the_vehicles")
    assert "does not use listen" in output and "listen:= is missing" in output and "Traceback" not in output


def test_a_busy_address_ends_the_launch():
    listen, peer = free_loopback_addresses(2)
    with socket.socket(type=socket.SOCK_DGRAM) as busy:
        busy.bind(listen)
        output = refusal("flywheel_bringup", "bench.launch.py", f"listen:={listen}", f"peer:={peer}", "imu:=link")
    assert "bearing_controller could not start" in output
