"""The live graph against the simulator. It ends when the scenario does."""

from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction

from flywheel_bringup.graph import LOOPS, Simulation
from flywheel_bringup.launching import launch_actions


def _start(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    simulation = Simulation.load(given["scenario"], given["rig"], Path(given["models"]) if given["models"] else None)
    return launch_actions(
        simulation.graph(given["loop"], given["namespace"]), given["log_level"], ends_with="vehicle_sim"
    )


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "scenario", default_value="tour", description="bump, turn, ramp, brake, tour, or a scenario file."
            ),
            DeclareLaunchArgument("rig", default_value="reference", description="A shipped rig's name, or a rig file."),
            DeclareLaunchArgument(
                "models", default_value="", description="A folder from `flywheel train`. Empty for the shipped models."
            ),
            DeclareLaunchArgument(
                "loop",
                default_value="direct",
                choices=list(LOOPS),
                description="Whether samples travel over the bench link, in real time, or over topics.",
            ),
            DeclareLaunchArgument(
                "namespace", default_value="", description="Empty for /sim, or /sim_2 and so on while that is in use."
            ),
            DeclareLaunchArgument(
                "log_level",
                default_value="info",
                choices=["debug", "info", "warn", "error"],
                description="The least severe messages to show.",
            ),
            OpaqueFunction(function=_start),
        ]
    )
