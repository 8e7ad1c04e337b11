"""The live graph against the simulator, and rqt with our panel. It ends with the scenario, or when rqt is closed."""

from launch import LaunchDescription

from flywheel_bringup.ros_launch.actions import LaunchGraph


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([LaunchGraph("sim_rqt")])
