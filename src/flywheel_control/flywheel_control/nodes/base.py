"""What all our nodes share: described parameters, diagnostics, quality of service, and a clean start and end."""

import signal
import sys
from pathlib import Path
from typing import Any, NamedTuple

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from flywheel_control.config import InputError
from flywheel_control.network import SHIPPED_MODELS
from flywheel_control.rig import Rig, load_rig

# Deep enough for a node that is held up for a second.
RELIABLE = QoSProfile(depth=200)
# A best-effort subscriber hears both kinds of publisher; a reliable one hears nothing from a typical sensor driver.
SENSOR_INPUT = QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT)

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
_DIAGNOSTICS_PERIOD = 0.5  # s


class Diagnosis(NamedTuple):
    level: bytes
    message: str
    values: dict[str, Any]


class FlywheelNode(Node):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_timer(_DIAGNOSTICS_PERIOD, self._publish_diagnostics)

    def setting(self, name: str, default: Any, description: str) -> Any:
        """Declare a parameter that is fixed at start-up, and give its value."""
        return self.declare_parameter(name, default, ParameterDescriptor(description=description, read_only=True)).value

    def required_setting(self, name: str, description: str) -> str:
        if not (value := self.setting(name, "", description)):
            raise InputError(f"the parameter '{name}' is required. {description}")
        return str(value)

    def rig_setting(self) -> tuple[Rig, Path]:
        path = Path(self.required_setting("rig", "Path of the rig file."))
        return load_rig(path), path

    def models_setting(self) -> Path:
        return Path(self.setting("models", str(SHIPPED_MODELS), "Folder of the trained models."))

    def diagnose(self) -> Diagnosis:
        raise NotImplementedError

    def run(self, executor: SingleThreadedExecutor) -> int:
        """The node's life. Returns the process's exit status."""
        while True:
            executor.spin_once(timeout_sec=0.1)  # a signal is handled only between waits

    def close(self) -> None:
        """Release what the process's end would not."""

    def _publish_diagnostics(self) -> None:
        level, message, values = self.diagnose()
        status = DiagnosticStatus(
            level=level,
            name=self.get_fully_qualified_name(),
            message=message,
            hardware_id=self.get_namespace(),
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)


def _interrupt(*_: object) -> None:
    # Under `ros2 launch`, Ctrl-C arrives twice: from the terminal and from the launcher.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def run_node(node_type: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    node, status = None, 0
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = node_type()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        status = node.run(executor)
    except KeyboardInterrupt:
        pass
    except InputError as error:
        print(error, file=sys.stderr)
        status = 2
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        if node:
            node.close()
            node.destroy_node()
        rclpy.try_shutdown()
    sys.exit(status)
