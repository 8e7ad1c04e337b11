"""A simulator starts only when the nodes around it are listening."""

from diagnostic_msgs.msg import DiagnosticArray

from flywheel_control.nodes.base import FlywheelNode

GRAPH = ["imu_ingest", "mode_classifier", "gain_scheduler", "bearing_controller"]


def wait_for_graph(node: FlywheelNode, unheard: set[str]) -> None:
    def on_diagnostics(report: DiagnosticArray) -> None:
        unheard.difference_update(node.ready_neighbours(report))

    subscription = node.inputs.add(DiagnosticArray, "/diagnostics", on_diagnostics)
    while not node.spin_until(lambda: not unheard, 30):
        node.get_logger().info(f"waiting for {', '.join(sorted(unheard))}")
    node.inputs.remove(subscription)
    node.spin_until(lambda: False, 0.5)  # for the others to discover each other
