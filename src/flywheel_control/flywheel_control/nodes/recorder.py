"""Records the graph as a rosbag2. The loop's samples come straight from its ring, so none is lost on a topic."""

import functools
import shutil
import time
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistStamped
from rclpy.serialization import serialize_message
from rclpy.subscription import Subscription
from sensor_msgs.msg import BatteryState, Imu

from flywheel_control.files.config import InputError
from flywheel_control.link.udp import Address
from flywheel_control.nodes import messages
from flywheel_control.nodes.bag_writer import BagWriter
from flywheel_control.nodes.base import DISCOVERING, ERROR, OK, WARN, Diagnosis, FlywheelNode, run_node
from flywheel_control.nodes.speed_input import SpeedInput
from flywheel_control.recording.message_fields import SAMPLED_SPEED_TOPIC
from flywheel_control.records import Array
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_control.runtime.loop_options import LEAST_FREE_BYTES
from flywheel_control.units import NS_PER_S
from flywheel_msgs.msg import (
    BatteryHealth,
    BearingCommand,
    BearingGains,
    BearingInputs,
    BearingStatus,
    DrivingMode,
    FatigueHealth,
    MotorHealth,
    MotorTelemetry,
    RotorState,
    VehicleDisturbance,
)

_TOPICS = {
    "bearing/status": BearingStatus,
    "bearing/gains": BearingGains,
    "driving_mode": DrivingMode,
    "imu/data": Imu,
    "imu/data_raw": Imu,
    "vehicle/disturbance": VehicleDisturbance,
    "motor/telemetry": MotorTelemetry,
    "battery/state": BatteryState,
    SAMPLED_SPEED_TOPIC: TwistStamped,
    "health/motor": MotorHealth,
    "health/battery": BatteryHealth,
    "health/fatigue": FatigueHealth,
    "/diagnostics": DiagnosticArray,
}
_LOOP_TOPICS = {"rotor/state": RotorState, "bearing/command": BearingCommand, "bearing/inputs": BearingInputs}

_POLL_TIME = 0.02  # s
_FLUSH_PERIOD = 0.5  # s
_BLOCK = 400  # samples in a message, at the most


class Recorder(FlywheelNode):
    def __init__(self) -> None:
        super().__init__("recorder")
        self._rig = self.rig_setting()
        self._folder = Path(self.required_setting("bag", "The bag's folder. A restarted recorder adds a file to it."))
        listen = self.setting("listen", "", "HOST:PORT of the loop whose ring to read. Empty for the topics loop.")
        self._listen = Address.parse(listen) if listen else None
        self._prefix = self.setting("prefix", "", "Put before each topic's name in the bag.")
        self._memory: LoopMemory | None = None
        self._read = self._lost = 0
        self._unwritten: list[tuple[str, int, type, bytes]] = []
        self._newest_ns: dict[str, int] = {}
        try:
            self._bag, self._problem = BagWriter(self._folder), ""
        except OSError as error:
            raise InputError(f"{self._folder}: cannot record there: {error.strerror}") from error
        self._loop_topics = [self._prefix + self.resolve_topic_name(topic) for topic in _LOOP_TOPICS]
        for topic, message_type in (_TOPICS | ({} if listen else _LOOP_TOPICS)).items():
            self._subscribe(message_type, topic)
        SpeedInput(self, self._subscribe)
        # A simulator waits for the recorder, which must by then hear the others, or the bag would lack its start.
        self._unheard = set(self.setting("wait_for", [""], "Nodes to discover before it reports ready.")) - {""}
        if self._unheard:
            self.inputs.add(DiagnosticArray, "/diagnostics", self._on_diagnostics)

    def _subscribe(self, message_type: type, topic: str) -> Subscription:
        keep = functools.partial(self._keep, self._prefix + self.resolve_topic_name(topic), message_type)
        return self.inputs.add_serialized(message_type, topic, keep)

    def _on_diagnostics(self, report: DiagnosticArray) -> None:
        self._unheard -= self.ready_neighbours(report)

    def run(self) -> int:
        while True:
            flush_at = time.monotonic() + _FLUSH_PERIOD
            while time.monotonic() < flush_at:
                self.spin_once(_POLL_TIME)
                self._read_ring()
            with self.uninterrupted():
                self._write(last=False)

    def close(self) -> None:
        self.inputs.handle(0)
        self._read_ring()
        self._write(last=True)

    def _keep(self, topic: str, message_type: type, time_ns: int, data: bytes) -> None:
        """Readers need a bag that lacks its index to be in the order of time, so no time runs back."""
        time_ns = self._newest_ns[topic] = max(time_ns, self._newest_ns.get(topic, 0), self._bag.last_ns)
        self._unwritten.append((topic, time_ns, message_type, data))

    def _read_ring(self) -> None:
        if self._memory:
            with self.uninterrupted():
                end = self._memory.written
                samples = self._memory.samples(self._read, end)
                self._lost += end - self._read - len(samples) if self._read else 0
                self._keep_samples(samples, end)
                self._read = end
        is_lost = self._memory is None or not self._memory.loop_is_alive()
        if self._listen and is_lost and (memory := LoopMemory.attach(self._listen)):
            # All that the ring still holds, unless an earlier file of the bag has it.
            self._read = memory.written if self._bag.is_continued and self._memory is None else 0
            self._memory = memory

    def _keep_samples(self, samples: Array, end: int) -> None:
        now_ns = time.time_ns()
        for first in range(0, len(samples), _BLOCK):
            block, later = samples[first : first + _BLOCK], max(len(samples) - first - _BLOCK, 0)
            parts = (
                messages.rotor_state_message(block["frame"]),
                messages.command_message(block),
                messages.inputs_message(block, end - len(samples) + first, self._rig),
            )
            time_ns = now_ns - round(later * self._rig.period * NS_PER_S)
            for topic, message in zip(self._loop_topics, parts, strict=True):
                self._keep(topic, type(message), time_ns, serialize_message(message))

    def _write(self, *, last: bool) -> None:
        unwritten, self._unwritten = self._unwritten, []
        if self._problem:
            return
        try:
            for entry in sorted(unwritten, key=lambda entry: entry[1]):
                self._bag.add(*entry)
            is_full = shutil.disk_usage(self._folder).free < LEAST_FREE_BYTES
            self._bag.close() if last or is_full else self._bag.flush()
            self._problem = "the disk is nearly full" if is_full else ""
        except OSError as error:
            self._problem = error.strerror or str(error)
        if self._problem:
            self.get_logger().error(f"the recording in {self._folder} has stopped: {self._problem}")

    def diagnose(self) -> Diagnosis:
        values = {"bag": self._folder, "messages": self._bag.messages, "lost_samples": self._lost}
        if self._problem:
            return Diagnosis(ERROR, f"stopped: {self._problem}", values)
        if self._lost:
            return Diagnosis(WARN, "recording; the disk has been too slow for some of the loop's samples", values)
        return Diagnosis(OK, DISCOVERING if self._unheard else "recording", values)


def main() -> None:
    run_node(Recorder)


if __name__ == "__main__":
    main()
