"""The live graph against the simulator. It ends when the scenario does."""

from launch import LaunchDescription

from flywheel_bringup.ros_launch.actions import LaunchGraph


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([LaunchGraph("sim")])
