"""Turns a graph into actions for `ros2 launch`."""

from launch.actions import Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from flywheel_bringup.graph import Graph, environment


def launch_actions(graph: Graph, log_level: str, ends_with: str) -> list[Node]:
    """The end of the node `ends_with` ends the launch. That of any other leaves the rest running."""
    return [
        Node(
            executable=node.program[0],
            arguments=node.program[1:],
            exec_name=node.name,
            name=node.name,
            namespace=graph.namespace,
            parameters=[
                {name: ParameterValue(value, value_type=type(value)) for name, value in node.parameters.items()}
            ],
            ros_arguments=["--log-level", log_level],
            additional_env=environment(),
            output="screen",
            on_exit=Shutdown(reason=f"{node.name} has ended") if node.name == ends_with else None,
        )
        for node in graph.nodes
    ]
