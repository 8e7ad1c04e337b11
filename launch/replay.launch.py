"""The nodes under `ros2 bag play`, in a namespace of their own, with a simulated rotor that the recording shakes."""

from launch import LaunchDescription

from flywheel_bringup.ros_launch.actions import LaunchGraph


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([LaunchGraph("replay")])
