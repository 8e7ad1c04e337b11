"""The live graph against hardware. However the launch is ended, short of SIGKILL, the rotor spins down and lands."""

from launch import LaunchDescription

from flywheel_bringup.ros_launch.actions import LaunchGraph


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([LaunchGraph("bench")])
