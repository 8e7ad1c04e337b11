"""What all our nodes share: described parameters, diagnostics, quality of service, and a clean start and end."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.signals import SignalHandlerOptions

from flywheel_control.files.config import InputError
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_control.link.udp import Address
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.nodes.inputs import QUEUE_DEPTH, new_inputs
from flywheel_control.runtime.discovery import discovery_environment
from flywheel_control.runtime.library import use_library

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
DISCOVERING = "discovering the other nodes"
_DIAGNOSTICS_PERIOD = 0.5  # s
_TEARDOWN_TIME = 8  # s
_IDLE_TIME = 0.04  # s, for which a node waits for messages

_interrupted, _holding_interrupts = threading.Event(), threading.Event()


class Diagnosis(NamedTuple):
    level: bytes
    message: str
    values: dict[str, Any]


class FlywheelNode(Node):
    request_period = 0.25  # s between looks at the services, which in most nodes are only those of the parameters

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._diagnostics = self.output(DiagnosticArray, "/diagnostics")
        self.inputs = new_inputs(self)
        self.periodic: list[Callable[[], None]] = []  # called before each diagnosis
        self._next_requests = self._next_diagnostics = 0.0

    def output(self, message_type: type, topic: str) -> Publisher:
        return self.create_publisher(message_type, topic, QUEUE_DEPTH)

    def ready_neighbours(self, report: DiagnosticArray) -> set[str]:
        """The nodes of this namespace that speak in a report, unless they are still waiting for others."""
        ours = (status for status in report.status if status.hardware_id == self.get_namespace())
        return {status.name.rpartition("/")[2] for status in ours if status.message != DISCOVERING}

    def setting(self, name: str, default: Any, description: str, within: tuple[Any, Any] | None = None) -> Any:
        """Declare a parameter that is fixed at start-up, and give its value."""
        is_real = isinstance(default, float)  # then 2 and 25e-6 will do, which ROS reads as an integer and as text
        descriptor = ParameterDescriptor(description=description, read_only=True, dynamic_typing=is_real)
        if within and is_real:
            descriptor.floating_point_range = [FloatingPointRange(from_value=within[0], to_value=within[1])]
        elif within:
            descriptor.integer_range = [IntegerRange(from_value=within[0], to_value=within[1])]
        expected = f"{within[0]:g} to {within[1]:g}" if within else f"a value like {default!r}"
        refusal = InputError(f"the parameter '{name}': expected {expected}. {description}")
        try:
            value = self.declare_parameter(name, default, descriptor).value
            value = float(value) if is_real else value
        except (ParameterException, ValueError, TypeError) as error:
            raise refusal from error
        if within and not within[0] <= value <= within[1]:
            raise refusal
        return value

    def loop_setting(self) -> str:
        loop = self.setting("loop", "direct", "direct: over the bench link. topics: over rotor/state.")
        if loop not in ("direct", "topics"):
            raise InputError(f"loop: expected direct or topics, found {loop!r}")
        return str(loop)

    def cpu_setting(self, description: str) -> int:
        return int(self.setting("cpu", -1, f"The core {description}, or -1 for any.", (-1, (os.cpu_count() or 1) - 1)))

    def required_setting(self, name: str, description: str) -> str:
        if not (value := self.setting(name, "", description)):
            raise InputError(f"the parameter '{name}' is required. {description}")
        return str(value)

    def rig_setting(self) -> Rig:
        return load_rig(Path(self.required_setting("rig", "Path of the rig file.")))

    def address_setting(self, name: str, description: str) -> Address:
        return Address.parse(self.required_setting(name, f"HOST:PORT {description}"))

    def models_setting(self) -> Path:
        return Path(self.setting("models", str(SHIPPED_MODELS), "Folder of the trained models."))

    def diagnose(self) -> Diagnosis:
        raise NotImplementedError

    def run(self) -> int:
        """The node's life. Returns the process's exit status."""
        while True:
            self.spin_once()

    def spin_once(self, timeout: float = _IDLE_TIME) -> None:
        if _interrupted.is_set():  # the exception was held back, or lost in a library
            raise KeyboardInterrupt
        self.inputs.handle(timeout)
        if (now := time.monotonic()) >= self._next_requests:
            self._next_requests = now + self.request_period
            self.inputs.serve_requests()
        if now >= self._next_diagnostics:
            self._next_diagnostics = now + _DIAGNOSTICS_PERIOD
            self.inputs.serve()
            for call in self.periodic:
                call()
            self._publish_diagnostics()

    def spin_until(self, done: Callable[[], bool], patience: float) -> bool:
        deadline = time.monotonic() + patience
        while not done() and time.monotonic() < deadline:
            self.spin_once()
        return done()

    @contextmanager
    def uninterrupted(self) -> Iterator[None]:
        """Ctrl-C waits for the end of this block."""
        _holding_interrupts.set()
        try:
            yield
        finally:
            _holding_interrupts.clear()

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
    _interrupted.set()
    if not _holding_interrupts.is_set():
        raise KeyboardInterrupt


def run_node(node_type: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    discovery = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE", "localhost").lower()
    os.environ.update(discovery_environment(discovery) | os.environ)  # defaults, for a node that is started by hand
    node, status = None, 0
    try:
        use_library()
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = node_type()
        gc.freeze()  # or each full collection goes through every module, and holds the node up
        status = node.run()
    except KeyboardInterrupt:
        pass
    except InputError as error:
        print(error, file=sys.stderr)
        status = 2
    except Exception:
        if not _interrupted.is_set():  # inside rclpy's bindings, an interrupt turns into another error
            raise
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        if node:
            node.close()
            # The middleware's teardown has been seen to spin without end. SIGALRM then ends the process.
            signal.alarm(_TEARDOWN_TIME)
            node.destroy_node()
        rclpy.try_shutdown()
    sys.exit(status)
