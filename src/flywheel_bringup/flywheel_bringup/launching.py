"""What the launch files share: common arguments, and a graph as actions for `ros2 launch`."""

import sys
from collections.abc import Mapping
from pathlib import Path

from launch.actions import DeclareLaunchArgument, Shutdown
from launch.events.process import ProcessExited
from launch.launch_context import LaunchContext
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from flywheel_bringup.graph import Graph, environment
from flywheel_bringup.recording import BagOptions
from flywheel_control.runtime.processes import Lifetime

BOOLEANS = ["true", "false", "True", "False"]


def optional_node_arguments() -> list[DeclareLaunchArgument]:
    return [
        DeclareLaunchArgument("record", default_value="", description="A new folder, to record a rosbag2 into."),
        DeclareLaunchArgument("record_mb", default_value="", description="Its disk budget. Empty for the default."),
        DeclareLaunchArgument(
            "record_all", default_value="false", choices=BOOLEANS, description="Record every one of the loop's samples."
        ),
        DeclareLaunchArgument(
            "health", default_value="none", description="all, none, or some of motor,battery,fatigue."
        ),
        DeclareLaunchArgument(
            "health_models", default_value="", description="A folder from `flywheel train --health`."
        ),
    ]


def bag_options(given: Mapping[str, str]) -> BagOptions:
    budget_mb = float(given["record_mb"]) if given["record_mb"] else None
    return BagOptions(optional_path(given["record"]), budget_mb, given["record_all"].lower() == "true")


def optional_path(text: str) -> Path | None:
    return Path(text) if text else None


def common_arguments(default_namespace: str) -> list[DeclareLaunchArgument]:
    return [
        DeclareLaunchArgument("rig", default_value="reference", description="A shipped rig's name, or a rig file."),
        DeclareLaunchArgument(
            "controller", default_value="", description="A state-space controller of your own, as .npz or .mat."
        ),
        DeclareLaunchArgument(
            "models", default_value="", description="A folder from `flywheel train`. Empty for the shipped models."
        ),
        DeclareLaunchArgument(
            "namespace",
            default_value="",
            description=f"Empty for {default_namespace}, or {default_namespace}_2 and so on while that is in use.",
        ),
        DeclareLaunchArgument(
            "log_level",
            default_value="info",
            choices=["debug", "info", "warn", "error"],
            description="The least severe messages to show.",
        ),
    ]


def end_launch(event: ProcessExited, context: LaunchContext) -> Shutdown:
    """Only an exception gives `ros2 launch` an exit status other than 0."""
    if event.returncode and not context.is_shutdown:
        raise RuntimeError(f"{event.process_name} has ended with status {event.returncode}")
    return Shutdown(reason=f"{event.process_name} has ended")


def launch_actions(
    graph: Graph, log_level: str, *, ends_with: str | None = None, restart_pause: float | None = None
) -> list[Node]:
    """The end of the node `ends_with` ends the launch. That of any other leaves the rest running."""
    return [
        Node(
            executable=sys.executable,
            arguments=["-m", node.module],
            prefix=" ".join(Lifetime.ENDS_WITH_OWNER.value),
            exec_name=node.name,
            name=node.name,
            namespace=graph.namespace,
            parameters=[
                {
                    name: value if isinstance(value, list) else ParameterValue(value, value_type=type(value))
                    for name, value in node.parameters.items()
                }
            ],
            remappings=list(node.remappings.items()),
            ros_arguments=["--log-level", log_level],
            additional_env=environment(graph.discovery),
            output="screen",
            respawn=restart_pause is not None,
            respawn_delay=restart_pause,
            on_exit=end_launch if node.name == ends_with else None,
        )
        for node in graph.nodes
    ]
