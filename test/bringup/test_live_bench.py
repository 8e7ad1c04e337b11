import fcntl
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import termios
from pathlib import Path

import numpy as np
import psutil
import pytest
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import Imu
from std_srvs.srv import Trigger

from flywheel_control.core.faults import Fault
from flywheel_control.core.supervisor import State
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.nodes import messages
from flywheel_control.runtime.discovery import discovery_environment
from flywheel_control.runtime.locks import private_folder
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_control.runtime.state_file import state_path
from flywheel_msgs.msg import BearingGains, BearingStatus, RotorState
from probe import imu_message, probe
from support import (
    FLYWHEEL,
    PATIENCE,
    RIG,
    RIG_FILE,
    changed_rig,
    flywheel,
    frames,
    is_running,
    short_bump,
    wait_until,
    write_yaml,
)

NODES = ("imu_ingest", "mode_classifier", "gain_scheduler", "bench_driver", "bearing_controller")
# Ours with another name and other ports, so that a node that takes it is found out, yet stays on loopback.
OTHER_PROFILE = (
    Path(discovery_environment("localhost")["FASTRTPS_DEFAULT_PROFILES_FILE"])
    .read_text()
    .replace("loopback", "other")
    .replace("</rtps>", "<port><portBase>33000</portBase></port></rtps>")
)


def spinning(bench, imu="link", **streams):
    bench.emulate()
    bench.run_graph("--imu", imu, "--levitate", **streams)
    bench.wait_until_at_speed()


def wait_for_scheduled_gains(bench, scheduled=True):
    wait_until(lambda: bench.newest()["fallback"] != scheduled, "a change between scheduled and fallback gains")


def test_services_lift_land_and_reset_with_a_serial_imu_and_the_black_box_running(bench):
    bench.emulate("--imu", bench.folder / "imu", "--fault", "amplifier-flag@0.6+0.05")
    bench.run_graph("--imu", bench.folder / "imu", "--black-box", "box", "--json", stdout=subprocess.PIPE)
    with probe("/flywheel") as ros:
        wait_until(lambda: list((bench.folder / "box").glob("*/events.jsonl")), "the black box")
        bench.wait_for(0.5)
        assert not bench.memory.samples(0, bench.memory.written)["command"]["flag_bits"].any()
        assert ros.call(Trigger, "levitate").success
        wait_until(lambda: bench.state == State.FAULT)
        refused = ros.call(Trigger, "levitate")
        assert not refused.success and "amplifier" in refused.message
        assert ros.call(Trigger, "reset_fault").success
        wait_until(lambda: bench.state == State.LANDED)
        assert ros.call(Trigger, "levitate").success
        bench.wait_until_at_speed()
        wait_for_scheduled_gains(bench)

        statuses, states = ros.collect(BearingStatus, "bearing/status"), ros.collect(RotorState, "rotor/state")
        ros.wait_until(lambda: statuses and states)
        assert statuses[-1].state_name == "levitating" and states[-1].speed[-1] == pytest.approx(314.16, abs=0.1)
        assert ros.call(Trigger, "land").success
        wait_until(lambda: bench.state == State.LANDED)

    bench.assert_no_process_carries_the_compiler()
    bench.graph.send_signal(signal.SIGINT)
    assert json.loads(bench.graph.communicate(timeout=PATIENCE)[0])["latched_faults"] == ["amplifier"]
    assert bench.graph.returncode == 1
    bench.assert_landed_unharmed()
    (log,) = (bench.folder / "box").glob("*/events.jsonl")
    wait_until(lambda: "loop ended" in log.read_text())
    assert "spinning down" in log.read_text() and list(log.parent.glob("*-latched-amplifier/metadata.yaml"))


def test_no_node_and_not_even_the_loop_is_needed_to_keep_the_rotor_spinning(bench):
    spinning(bench)
    for name in NODES:
        wait_for_scheduled_gains(bench)
        node = bench.node(name)
        node.suspend()
        if name != "mode_classifier":  # without modes, the scheduler carries on
            wait_for_scheduled_gains(bench, False)
        node.kill()
        wait_until(lambda node=node: not is_running(node))
    wait_for_scheduled_gains(bench)

    bench.node("bearing_controller").terminate()
    for restarts in (1, 2):
        published = bench.memory.published
        standby = wait_until(
            lambda published=published: published.standby_pid not in (0, published.loop_pid) and published.standby_pid
        )
        loop = psutil.Process(int(published.loop_pid))
        wait_until(lambda loop=loop: "bearing_loop" in " ".join(loop.cmdline()))
        loop.kill() if restarts == 1 else loop.suspend()
        wait_until(lambda published=published, standby=standby: published.loop_pid == standby)
        bench.wait_for(0.1)
    assert bench.memory.status().faults.counts[Fault.LOOP_RESTART] == 2
    wait_for_scheduled_gains(bench)
    bench.assert_spinning()

    bench.graph.send_signal(signal.SIGTERM)
    assert bench.graph.wait(PATIENCE) == 0
    assert bench.log.count("has taken over") == 2
    assert "stays levitated" in bench.log and "has landed" in bench.log and "Traceback" not in bench.log
    bench.assert_landed_unharmed()


def test_a_loop_whose_controller_cannot_start_is_ended_again(bench, monkeypatch):
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_missing")
    run = flywheel("bench", *bench.addresses, "--imu", "link", "--levitate", folder=bench.folder)
    assert run.returncode == 3 and "bearing_controller could not start" in run.stderr
    assert "The loop is process" in run.stderr and LoopMemory.attach(bench.listen) is None


def test_a_killed_launcher_is_no_stop_but_ctrl_c_is_one_even_when_sigkill_follows(bench):
    spinning(bench, "topic")
    nodes = bench.graph.children()
    bench.graph.kill()
    wait_until(lambda: not any(map(is_running, nodes)))
    bench.wait_for(0.3)
    bench.assert_spinning()

    heavier = write_yaml(bench.folder / "heavier.yaml", changed_rig(rotor={"mass_kg": 23}).model_dump())
    refusal = flywheel("bench", *bench.addresses, "--imu", "link", "--rig", heavier, folder=bench.folder).stderr
    assert "another rig" in refusal and f"`kill {bench.memory.published.loop_pid}`" in refusal
    bench.run_graph("--imu", "link", "--rig", re.search("`--rig (.*)`", refusal)[1])
    wait_for_scheduled_gains(bench)
    second = flywheel("bench", *bench.addresses, "--imu", "link", folder=bench.folder)
    assert second.returncode == 2 and "already running" in second.stderr
    bench.assert_spinning()

    bench.graph.send_signal(signal.SIGINT)
    wait_until(lambda: bench.memory.mailbox.stop)
    for process in [*bench.graph.children(), bench.graph]:
        process.kill()
    bench.assert_landed_unharmed()


def test_a_loop_that_dies_with_its_standby_is_replaced_and_a_closed_terminal_lands_the_rotor(bench):
    master, terminal = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    spinning(bench, "topic", **streams, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    os.close(terminal)
    bench.kill_loop_and_standby()
    bench.attach()
    bench.wait_for(0.5)
    bench.wait_until_at_speed()

    os.close(master)
    assert bench.graph.wait(PATIENCE) in (0, 120)  # 120 is Python's own, for output that had nowhere to go
    bench.assert_landed_unharmed()


def test_a_latched_fault_outlasts_every_process_and_a_stop_until_it_is_reset(bench):
    def assert_refused(times):
        wait_until(lambda: bench.log.count("at the start: call reset_fault first: amplifier") == times, "the refusal")
        bench.wait_for(0.3)
        assert bench.state == State.FAULT
        assert not bench.memory.samples(0, bench.memory.written)["command"]["flag_bits"].any()

    bench.emulate("--speed-rpm", "0", "--fault", "amplifier-flag@0.4+0.05")
    bench.run_graph("--imu", "topic", "--levitate")
    wait_until(lambda: bench.state == State.FAULT)
    for process in [bench.graph, *bench.graph.children()]:
        process.kill()
    bench.kill_loop_and_standby()
    bench.run_graph("--imu", "topic", "--levitate")
    assert_refused(1)

    bench.graph.terminate()  # after which only the file is left, as after a reboot
    assert bench.graph.wait(PATIENCE) == 1 and "Latched until reset_fault" in bench.log
    bench.run_graph("--imu", "topic", "--levitate")
    assert_refused(2)
    with probe("/flywheel") as ros:
        assert ros.call(Trigger, "reset_fault").success
    wait_until(lambda: bench.state == State.LANDED)

    bench.graph.terminate()
    bench.graph.wait(PATIENCE)
    bench.run_graph("--imu", "topic", "--levitate")
    wait_until(lambda: bench.state == State.LEVITATING)


def test_land_outlasts_a_broken_rig_file_and_a_loop_that_dies_before_it_takes_the_request(bench):
    rig = shutil.copy(RIG_FILE, bench.folder / "rig.yaml")
    bench.emulate()
    bench.run_graph("--imu", "link", "--levitate", "--rig", rig)
    bench.wait_until_at_speed()
    rig.write_text("rotor: [")
    nodes = [bench.node(name) for name in NODES]
    for node in nodes:
        node.kill()
    wait_until(lambda: not any(map(is_running, nodes)))
    wait_for_scheduled_gains(bench, False)
    wait_for_scheduled_gains(bench)

    bench.emulator.suspend()
    with probe("/flywheel") as ros:
        assert ros.call(Trigger, "land").message == "takes effect with the next frame"
    bench.node("bearing_controller").kill()
    bench.kill_loop_and_standby()
    bench.attach()
    bench.emulator.resume()
    wait_until(lambda: bench.state == State.SPINNING_DOWN)
    wait_until(lambda: bench.state == State.LANDED)
    bench.graph.terminate()
    assert bench.graph.wait(PATIENCE) == 0
    bench.assert_landed_unharmed()


def test_without_frames_nothing_is_said_to_have_landed_and_a_damaged_state_file_is_named(bench):
    state_path(bench.listen).parent.mkdir(parents=True)
    state_path(bench.listen).write_text("{")
    bench.run_graph("--imu", "topic", "--json", stdout=subprocess.PIPE)
    wait_until(lambda: "state file was unreadable" in bench.log)
    bench.graph.send_signal(signal.SIGINT)
    result = json.loads(bench.graph.communicate(timeout=PATIENCE)[0])
    assert (result["state"], result["latched_faults"]) == ("unknown", ["loop_restart"])
    assert "No frame ever reached it" in bench.log and "landed" not in bench.log


def test_ctrl_c_during_start_up_lifts_nothing(bench):
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.bind(bench.listen)
        link.settimeout(PATIENCE)
        bench.emulate()
        link.recv(1)  # so the emulator is ready
    graph = bench.start([FLYWHEEL, "bench", *bench.addresses, "--imu", "link", "--levitate"], stderr=subprocess.PIPE)
    assert "Starting the graph" in graph.stderr.readline()
    wait_until(lambda: (private_folder() / f"loop-{bench.listen}").exists(), "a loop that is starting")
    graph.send_signal(signal.SIGINT)
    assert graph.wait(PATIENCE) == 0
    wait_until(lambda: LoopMemory.attach(bench.listen) is None, "the loop's end")
    assert bench.verdict()["drive_s"] == 0


def test_a_stop_ends_in_a_landing_without_rights_or_disk_and_though_loop_and_standby_die(bench):
    log = bench.folder / "box" / f"{bench.listen.host}-{bench.listen.port}" / "events.jsonl"
    log.parent.mkdir(parents=True)
    log.symlink_to("/dev/full")
    as_root = ["setpriv", "--bounding-set=-sys_nice,-ipc_lock"] * (os.geteuid() == 0)
    bench.emulate()
    bench.run_graph("--imu", "topic", "--levitate", "--black-box", "box", prefix=["prlimit", "--rtprio=0", *as_root])
    bench.wait_until_at_speed()
    wait_until(lambda: "WITHOUT real-time priority" in bench.log and "the black box cannot write" in bench.log)

    bench.emulator.suspend()
    bench.graph.send_signal(signal.SIGINT)
    wait_until(lambda: bench.memory.mailbox.stop)
    bench.kill_loop_and_standby()
    bench.attach()
    bench.emulator.resume()
    assert bench.graph.wait(PATIENCE) == 0
    assert "died during the stop" in bench.log and "Traceback" not in bench.log
    bench.assert_landed_unharmed()


def test_nothing_from_outside_has_an_effect_on_a_levitating_bench(bench, monkeypatch):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "OFF")  # the launcher sets its own, whatever it inherits
    monkeypatch.delenv("SKIP_DEFAULT_XML_FILE")
    (bench.folder / "DEFAULT_FASTRTPS_PROFILES.xml").write_text(OTHER_PROFILE)
    bench.emulate()
    bench.run_graph("--imu", "topic", "--imu-topic", "/other/imu", "--levitate")
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    bench.wait_until_at_speed()
    controller = bench.node("bearing_controller")
    assert controller.environ()["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
    first_port = 7400 + 250 * int(os.environ["ROS_DOMAIN_ID"])  # of those on which DDS listens
    sockets = [each.laddr for each in controller.net_connections("udp")]
    assert {host for host, port in sockets if 0 <= port - first_port < 250} == {"127.0.0.1"}

    with probe("/flywheel") as ros, socket.socket(type=socket.SOCK_DGRAM) as stranger:
        statuses = ros.collect(BearingStatus, "bearing/status")
        stranger.bind(("127.0.0.1", 0))
        stranger.setblocking(False)
        replayed = [
            ros.node.create_publisher(RotorState, f"{name}/rotor/state", 10) for name in ("/replay", "/flywheel")
        ]
        gains = ros.node.create_publisher(BearingGains, "/replay/bearing/gains", 10)
        simulation = bench.start(
            [FLYWHEEL, "sim", short_bump(bench.folder)], stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        )

        def replay():
            wild = frames(10, 10**6, 240e-6)
            stranger.sendto(wild[0].tobytes(), bench.listen)
            for publisher in replayed:
                publisher.publish(messages.rotor_state_message(wild))
            gains.publish(BearingGains(gains=messages.gains_message(admissible_region(RIG).fallback[12])))
            return simulation.poll() is not None

        ros.wait_until(replay)
        assert simulation.returncode == 0
        with pytest.raises(BlockingIOError):
            stranger.recv(100)
        assert all(status.fallback and status.spin_permit and status.offset < 10e-6 for status in statuses)
        assert statuses[-1].other_faults == statuses[-1].rejected_gains == 0

        # What is meant for the bench does arrive: another driver's IMU, and checked parameters.
        imu, rng, stamps = ros.publisher(Imu, "/other/imu"), np.random.default_rng(0), iter(range(10**9, 10**18, 10**7))
        ros.wait_until(
            lambda: (
                imu.publish(imu_message(next(stamps), rng.normal([0, 0, 9.81, 0, 0, 0], 0.01)))
                or not statuses[-1].fallback
            )
        )

        def set_gains(value):
            request = SetParameters.Request(parameters=[Parameter("fixed_gains", value=value).to_parameter_msg()])
            return ros.call(SetParameters, "bearing_controller/set_parameters", request).results[0]

        wanted = (0.9 * admissible_region(RIG).fallback[12]).astype(int).ravel().tolist()
        assert not any(set_gains(value).successful for value in ([1e9] * 6, [float("nan")] * 6, [1.0], "stiff"))
        beyond = set_gains(
            [int(1.1 * admissible_region(RIG).p_range[:, 0, 1].max()), *(int(1.4 * wanted[1]), *wanted[2:])]
        )
        assert beyond.successful and beyond.reason.startswith("trimmed") and "radial_p" in beyond.reason
        assert set_gains(wanted).successful
        ros.wait_until(lambda: statuses[-1].gains.radial_p == wanted[0])

    os.kill(bench.memory.published.loop_pid, signal.SIGTERM)
    assert bench.graph.wait(PATIENCE) == 0
    bench.assert_landed_unharmed()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_ending_the_launch_file_lands_the_rotor(bench, number):
    pytest.importorskip("launch_ros", reason="launch_ros is not on PyPI; it comes with a system ROS 2")
    bench.emulate()
    arguments = [f"listen:={bench.listen}", f"peer:={bench.peer}", "imu:=link", "levitate:=true"]
    bench.graph = bench.start([shutil.which("ros2"), "launch", "flywheel_bringup", "bench.launch.py", *arguments])
    bench.attach()
    bench.wait_until_at_speed()
    controller = bench.node("bearing_controller")
    controller.kill()
    wait_for_scheduled_gains(bench, False)
    wait_for_scheduled_gains(bench)
    bench.assert_spinning()

    nodes = bench.graph.children()
    os.killpg(bench.graph.pid, number) if number != signal.SIGTERM else bench.graph.terminate()
    bench.graph.wait(PATIENCE)
    bench.assert_landed_unharmed()
    wait_until(lambda: not any(map(is_running, nodes)), "the nodes' end")
