"""A simulator starts only when the nodes around it are listening, and a player only when the simulator is."""

from diagnostic_msgs.msg import DiagnosticArray

from flywheel_control.nodes.base import DISCOVERING, OK, Diagnosis, FlywheelNode, run_node

GRAPH = ["imu_ingest", "mode_classifier", "gain_scheduler", "bearing_controller"]


def wait_for_graph(node: FlywheelNode, unheard: set[str]) -> None:
    def on_diagnostics(report: DiagnosticArray) -> None:
        unheard.difference_update(node.ready_neighbours(report))

    subscription = node.inputs.add(DiagnosticArray, "/diagnostics", on_diagnostics)
    while not node.spin_until(lambda: not unheard, 30):
        node.get_logger().info(f"waiting for {', '.join(sorted(unheard))}")
    node.inputs.remove(subscription)
    node.spin_until(lambda: False, 0.5)  # for the others to discover each other


class WaitForRotor(FlywheelNode):
    """It ends once rotor_sim takes samples."""

    def __init__(self) -> None:
        super().__init__("graph_wait")

    def run(self) -> int:
        wait_for_graph(self, {"rotor_sim"})
        return 0

    def diagnose(self) -> Diagnosis:
        return Diagnosis(OK, DISCOVERING, {})


if __name__ == "__main__":
    run_node(WaitForRotor)
