"""The panel's node. It is polled from Qt's thread, and subscribes best-effort, so it cannot hold a graph up."""

import contextlib
import os
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.serialization import deserialize_message
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from flywheel_control.nodes.inputs import new_inputs
from flywheel_control.records import Array
from flywheel_msgs.msg import BearingStatus, DrivingMode, RotorState
from flywheel_tools.monitor.readings import Readings

_STATUS = "/bearing/status"
_SET_PARAMETERS = "bearing_controller/set_parameters"


def read_message(data: bytes, message_type: type) -> Any:
    """Also one of release 0.4.0, from a vehicle or a played bag.

    That lacks two fields at its end. A status's become NaN, and those of the vehicle's speed say that there is none.
    """
    return deserialize_message(data + (b"\xff" if message_type is BearingStatus else b"\0") * 8, message_type)


class MonitorFeed:
    def __init__(self) -> None:
        # A context of its own, apart from the node that rqt spins on another thread.
        self._context = rclpy.Context()
        rclpy.init(context=self._context, args=[], signal_handler_options=SignalHandlerOptions.NO)
        self._node = rclpy.create_node(
            f"monitor_{os.getpid()}_{id(self) % 10_000}",
            context=self._context,
            start_parameter_services=False,
            enable_rosout=False,
        )
        self._inputs = new_inputs(self._node)
        self._inputs.add(DiagnosticArray, "/diagnostics", self._on_diagnostics)
        self._subscriptions: list[Any] = []
        self._clients: dict[str, Any] = {}
        self._namespace, self.readings = "", Readings()

    def namespaces(self) -> list[str]:
        if not self._context.ok():
            return []
        topics = (name for name, _ in self._node.get_topic_names_and_types() if name.endswith(_STATUS))
        return sorted(name.removesuffix(_STATUS) or "/" for name in topics if self._node.count_publishers(name))

    def watch(self, namespace: str) -> None:
        for subscription in self._subscriptions:
            self._inputs.remove(subscription)
        for client in self._clients.values():
            self._node.destroy_client(client)
        self._namespace, self.readings, prefix = namespace, Readings(), namespace.rstrip("/")
        self._subscriptions = [
            self._inputs.add_serialized(BearingStatus, prefix + _STATUS, self._on_status),
            self._inputs.add_serialized(DrivingMode, f"{prefix}/driving_mode", self._on_mode),
            self._inputs.add(RotorState, f"{prefix}/rotor/state", self.readings.add_rotor_state),
        ]
        self._clients = {
            name: self._node.create_client(Trigger, f"{prefix}/{name}") for name in ("levitate", "land", "reset_fault")
        }
        self._clients[_SET_PARAMETERS] = self._node.create_client(SetParameters, f"{prefix}/{_SET_PARAMETERS}")

    def poll(self) -> None:
        if not self._context.ok():  # under rqt, a signal shuts every context down
            return
        self._inputs.handle(0)
        for _ in range(3):  # a response takes one turn to arrive, and one to be passed on
            self._inputs.serve()

    def ask(self, service: str) -> None:
        client, readings = self._clients[service], self.readings
        if not client.service_is_ready():
            readings.response = f"{service}: no controller offers it"
            return

        def on_response(future: Any) -> None:
            readings.response = f"{service}{'' if future.result().success else ' refused'}: {future.result().message}"

        readings.response = f"{service}: waiting for a response"
        client.call_async(Trigger.Request()).add_done_callback(on_response)

    def ask_for_gains(self, gains: Array | None) -> None:
        client, readings = self._clients[_SET_PARAMETERS], self.readings
        if not client.service_is_ready():
            readings.gains_response = "Not sent: no controller takes gains"
            return

        def on_response(future: Any) -> None:
            (result,) = future.result().results
            outcome = "Refused" if not result.successful else "Back on the scheduler" if gains is None else "Applied"
            readings.gains_response = ": ".join(filter(None, (outcome, result.reason)))

        readings.gains_response = "Waiting for a response"
        parameter = Parameter("fixed_gains", value=[0.0] * 6 if gains is None else gains.ravel().tolist())
        request = SetParameters.Request(parameters=[parameter.to_parameter_msg()])
        client.call_async(request).add_done_callback(on_response)

    def close(self) -> None:
        self._context.try_shutdown()

    def _on_status(self, _: int, data: bytes) -> None:
        with contextlib.suppress(RuntimeError):  # not a status of any release since 0.4.0
            self.readings.add_status(read_message(data, BearingStatus))

    def _on_mode(self, _: int, data: bytes) -> None:
        with contextlib.suppress(RuntimeError):
            self.readings.add_mode(read_message(data, DrivingMode))

    def _on_diagnostics(self, report: DiagnosticArray) -> None:
        for status in report.status:
            if status.hardware_id == self._namespace:
                node, is_fine = status.name.rpartition("/")[2], status.level == DiagnosticStatus.OK
                self.readings.add_diagnosis(node, status.message, is_fine=is_fine)
                if node == "bearing_controller":
                    self.readings.add_controller_values({each.key: each.value for each in status.values})
