"""The real bearing_controller on each of its loops, given the same samples and gains."""

import socket
import subprocess

import numpy as np

from flywheel_bringup.graph import NodeSpec
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.link.frames import COMMAND_DTYPE
from flywheel_control.nodes import messages
from flywheel_control.recording.message_fields import command_frames, to_ns
from flywheel_control.runtime.locks import free_loopback_addresses
from flywheel_msgs.msg import BearingCommand, BearingGains, BearingStatus, RotorState
from probe import probe, running_node
from support import PATIENCE, RIG, RIG_FILE, frames

FRAMES = frames(3000, displacement=np.random.default_rng(0).normal(0, 1e-6, (3000, 5)))
FRAMES["displacement"][1500] = np.nan
FALLBACK = admissible_region(RIG).fallback[0]
REQUESTS = [FALLBACK * factor for factor in (0.7, 1.1, np.nan, 100, 0.8, 1.0)]


def controller(**parameters):
    return NodeSpec("bearing_controller", {"rig": str(RIG_FILE), "levitate": True, "simulated": True, **parameters})


def run_requests(ros, exchange):
    statuses, requests = ros.collect(BearingStatus, "bearing/status"), ros.publisher(BearingGains, "bearing/gains")
    ros.wait_until(lambda: statuses)
    commands = []
    for number, (gains, block) in enumerate(zip(REQUESTS, np.split(FRAMES, len(REQUESTS)), strict=True), 1):
        request = BearingGains(header=messages.header(number), gains=messages.gains_message(gains))
        ros.wait_until(
            lambda request=request: requests.publish(request) or statuses[-1].gains_stamp == request.header.stamp
        )
        # Repeats of the request may still be on their way; a last, different one shows when they have all arrived.
        request.header = messages.header(number + 100)
        requests.publish(request)
        ros.wait_until(lambda request=request: statuses[-1].gains_stamp == request.header.stamp)
        commands.append(exchange(block))
    ros.wait_until(lambda: to_ns(statuses[-1].header.stamp) == FRAMES["time_ns"][-1])
    assert (statuses[-1].rejected_gains, statuses[-1].late_frames) == (2, 0)
    return np.concatenate(commands)


def over_the_link():
    bench, loop = free_loopback_addresses(2)
    with (
        running_node(controller(listen=str(loop), peer=str(bench)), "/direct"),
        probe("/direct") as ros,
        socket.socket(type=socket.SOCK_DGRAM) as connection,
    ):
        connection.bind(bench)
        connection.settimeout(PATIENCE)

        def exchange(block):
            answers = [connection.sendto(frame.tobytes(), loop) and connection.recv(100) for frame in block]
            return np.frombuffer(b"".join(answers), COMMAND_DTYPE)

        return run_requests(ros, exchange)


def over_topics():
    with running_node(controller(loop="topics"), "/topics"), probe("/topics") as ros:
        answers, states = ros.collect(BearingCommand, "bearing/command"), ros.publisher(RotorState, "rotor/state")

        def exchange(block):
            states.publish(messages.rotor_state_message(block))
            ros.wait_until(lambda: answers)
            return command_frames(answers.pop())

        return run_requests(ros, exchange)


def test_both_loops_command_the_same_currents():
    direct = over_the_link()
    assert direct["current"].std() > 0.1
    assert direct.tobytes() == over_topics().tobytes()


def test_a_node_without_its_rig_says_what_it_needs():
    run = subprocess.run(
        NodeSpec("bearing_controller", {}).program("/x").command, capture_output=True, text=True, check=False
    )
    assert run.returncode == 2
    assert "the parameter 'rig' is required" in run.stderr
