"""The nodes under `ros2 bag play`, in a namespace of their own, with a simulated rotor that the recording shakes."""

import math
from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, RegisterEventHandler
from launch.event_handlers import OnProcessExit
from launch.events.process import ProcessExited

from flywheel_bringup.graph import Graph, NodeSpec, environment
from flywheel_bringup.launching import BOOLEANS, common_arguments, end_launch, launch_actions, optional_path
from flywheel_bringup.replay import (
    REPLAY_NAMESPACE,
    player_command,
    recorded_imu_topic,
    recorded_speed_topic,
    replay_graph,
)
from flywheel_control.files.config import InputError
from flywheel_control.runtime.processes import Lifetime


def _start(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    bag, rate = given["bag"], float(given["rate"])
    if not 0 < rate < math.inf:
        raise InputError(f"rate: expected a number above 0, found {given['rate']}")
    topic = recorded_imu_topic(Path(bag), given["imu_topic"]) if bag else given["imu_topic"]
    speed_topic = recorded_speed_topic(Path(bag), given["speed_topic"]) if bag else given["speed_topic"]
    models, controller = optional_path(given["models"]), optional_path(given["controller"])
    speed_rpm = float(given["speed_rpm"]) if given["speed_rpm"] else None
    graph = replay_graph(
        given["rig"],
        models,
        given["namespace"],
        given["axes"],
        "" if bag else topic,
        speed_rpm,
        controller,
        speed_topic="" if bag else speed_topic,
    )
    nodes = launch_actions(graph, given["log_level"], ends_with="rotor_sim")
    if not bag:
        return nodes

    switches = {name: given[name].lower() == "true" for name in ("loop", "paused")}
    player = ExecuteProcess(
        cmd=player_command(Path(bag), topic, speed_topic, graph.namespace, rate, **switches),
        prefix=" ".join(Lifetime.ENDS_WITH_OWNER.value),
        name="player",
        additional_env=environment(),
        output="screen",
        on_exit=end_launch,
    )

    def play(event: ProcessExited, context: LaunchContext) -> Action:
        return end_launch(event, context) if event.returncode or context.is_shutdown else player

    (wait,) = launch_actions(Graph(graph.namespace, (NodeSpec("graph_wait", {}, "flywheel_sim"),)), given["log_level"])
    return [RegisterEventHandler(OnProcessExit(target_action=wait, on_exit=play)), wait, *nodes]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", default_value="", description="The bag to play. Empty to play it yourself."),
            DeclareLaunchArgument(
                "imu_topic", default_value="", description="The recorded IMU's topic. Empty to find it by its type."
            ),
            DeclareLaunchArgument(
                "speed_topic", default_value="", description="The vehicle's speed, or none. Empty to find it."
            ),
            DeclareLaunchArgument(
                "axes", default_value="", description="Where the IMU's x, y and z point. Empty for the rig file's."
            ),
            DeclareLaunchArgument(
                "rate", default_value="1.0", description="How many times faster than it was recorded."
            ),
            DeclareLaunchArgument("loop", default_value="false", choices=BOOLEANS, description="Play again and again."),
            DeclareLaunchArgument(
                "paused", default_value="false", choices=BOOLEANS, description="Wait for rosbag2_player/resume."
            ),
            DeclareLaunchArgument("speed_rpm", default_value="", description="The rotor's. Empty for the nominal."),
            *common_arguments(REPLAY_NAMESPACE),
            OpaqueFunction(function=_start),
        ]
    )
