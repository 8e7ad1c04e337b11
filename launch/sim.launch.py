"""The live graph against the simulator. It ends when the scenario does."""

from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction

from flywheel_bringup.launching import common_arguments, launch_actions, record_argument
from flywheel_bringup.simulation import LOOPS, Simulation


def _start(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    simulation = Simulation.load(given["scenario"], given["rig"], Path(given["models"]) if given["models"] else None)
    graph = simulation.graph(
        given["loop"], given["namespace"], record=Path(given["record"]) if given["record"] else None
    )
    return launch_actions(graph, given["log_level"], ends_with="vehicle_sim")


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "scenario", default_value="tour", description="bump, turn, ramp, brake, tour, or a scenario file."
            ),
            DeclareLaunchArgument(
                "loop",
                default_value="direct",
                choices=list(LOOPS),
                description="Whether samples travel over the bench link, in real time, or over topics.",
            ),
            record_argument(),
            *common_arguments("/sim"),
            OpaqueFunction(function=_start),
        ]
    )
