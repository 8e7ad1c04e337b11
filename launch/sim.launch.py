"""The live graph against the simulator. It ends when the scenario does."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction

from flywheel_bringup.health import Health
from flywheel_bringup.launching import (
    bag_options,
    common_arguments,
    launch_actions,
    optional_node_arguments,
    optional_path,
)
from flywheel_bringup.simulation import LOOPS, Simulation


def _start(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    simulation = Simulation.load(
        given["scenario"], given["rig"], optional_path(given["models"]), optional_path(given["controller"])
    )
    graph = simulation.graph(
        given["loop"],
        given["namespace"],
        record=bag_options(given),
        health=Health.parse(given["health"], optional_path(given["health_models"])),
    )
    return launch_actions(graph, given["log_level"], ends_with="vehicle_sim")


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "scenario",
                default_value="tour",
                description="bump, turn, ramp, brake, tour, city, table, or a scenario file.",
            ),
            DeclareLaunchArgument(
                "loop",
                default_value="direct",
                choices=list(LOOPS),
                description="Whether samples travel over the bench link, in real time, or over topics.",
            ),
            *optional_node_arguments(),
            *common_arguments("/sim"),
            OpaqueFunction(function=_start),
        ]
    )
