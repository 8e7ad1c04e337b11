"""Records the graph as a rosbag2. The loop's samples come straight from its ring, so none is lost on a topic."""

import functools
import shutil
import time
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import TwistStamped
from rclpy.serialization import serialize_message
from rclpy.subscription import Subscription
from sensor_msgs.msg import BatteryState, Imu
from std_msgs.msg import Header

from flywheel_control.files.config import InputError
from flywheel_control.link.udp import Address
from flywheel_control.nodes import messages
from flywheel_control.nodes.bag_writer import BagWriter
from flywheel_control.nodes.base import DISCOVERING, ERROR, OK, WARN, Diagnosis, FlywheelNode, run_node
from flywheel_control.nodes.speed_input import SpeedInput
from flywheel_control.recording.budget import BUDGET_RANGE_MB, DEFAULT_BUDGET_MB, START_FOLDER, Budget
from flywheel_control.recording.message_fields import PEAKS_TOPIC, SAMPLED_SPEED_TOPIC
from flywheel_control.recording.thinning import Piece, Thinning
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

_POLL_TIME = 0.05  # s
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
        self._every_sample = self.setting("every_sample", False, "Keep all of the loop's samples, and not stretches.")
        self._budget = Budget(self.setting("budget_mb", DEFAULT_BUDGET_MB, "The disk budget, in MB.", BUDGET_RANGE_MB))
        self._memory: LoopMemory | None = None
        self._thinning: Thinning | None = None
        self._read = self._lost = self._ring_ns = 0
        self._unwritten: list[tuple[str, int, type, bytes]] = []
        self._newest_ns: dict[str, int] = {}
        try:
            self._bag, self._problem = BagWriter(self._folder, self._budget), ""
        except OSError as error:
            raise InputError(f"{self._folder}: cannot record there: {error.strerror}") from error
        if self._bag.is_continued:
            self._mark_restart()
        self._ring_topics = {topic: self._name_in_bag(topic) for topic in (*_LOOP_TOPICS, PEAKS_TOPIC)}
        for topic, message_type in (_TOPICS | ({} if listen else _LOOP_TOPICS)).items():
            self._subscribe(message_type, topic)
        SpeedInput(self, self._subscribe)
        # A simulator waits for the recorder, which must by then hear the others, or the bag would lack its start.
        self._unheard = set(self.setting("wait_for", [""], "Nodes to discover before it reports ready.")) - {""}
        if self._unheard:
            self.inputs.add(DiagnosticArray, "/diagnostics", self._on_diagnostics)

    def _name_in_bag(self, topic: str) -> str:
        return self._prefix + self.resolve_topic_name(topic)

    def _mark_restart(self) -> None:
        """A new file's first message is dated back across the gap, so it should not be a sample."""
        name, text = self.get_fully_qualified_name(), "the recording breaks off here, until the recorder's restart"
        status = DiagnosticStatus(level=WARN, name=name, message=text, hardware_id=self.get_namespace())
        report = DiagnosticArray(header=Header(stamp=messages.from_ns(self._bag.last_ns)), status=[status])
        self._keep(self._name_in_bag("/diagnostics"), DiagnosticArray, self._bag.last_ns, serialize_message(report))

    def _subscribe(self, message_type: type, topic: str) -> Subscription:
        keep = functools.partial(self._keep, self._name_in_bag(topic), message_type)
        return self.inputs.add_serialized(message_type, topic, keep)

    def _on_diagnostics(self, report: DiagnosticArray) -> None:
        self._unheard -= self.ready_neighbours(report)

    def run(self) -> int:
        while True:
            flush_at = time.monotonic() + _FLUSH_PERIOD
            while time.monotonic() < flush_at:
                self.spin_once(_POLL_TIME)
                self._find_loop()
            with self.uninterrupted():
                self._read_ring()
                self._write(last=False)

    def close(self) -> None:
        self.inputs.handle(0)
        self._finish_loop()
        self._write(last=True)

    def _keep(self, topic: str, message_type: type, time_ns: int, data: bytes) -> None:
        """Readers need a bag that lacks its index to be in the order of time, so no time runs back."""
        time_ns = self._newest_ns[topic] = max(time_ns, self._newest_ns.get(topic, 0), self._bag.last_ns)
        self._unwritten.append((topic, time_ns, message_type, data))

    def _read_ring(self) -> None:
        if self._memory:
            end = self._memory.written
            samples = self._memory.samples(self._read, end)
            self._lost += end - self._read - len(samples) if self._read else 0
            first, self._read = end - len(samples), end
            self._keep_pieces(
                self._thinning.add(first, samples) if self._thinning else [Piece(first, end, samples, is_whole=True)]
            )

    def _find_loop(self) -> None:
        is_lost = self._memory is None or not self._memory.loop_is_alive()
        if self._listen and is_lost and (memory := LoopMemory.attach(self._listen)):
            with self.uninterrupted():
                self._finish_loop()
                # All that the ring still holds, unless an earlier file of the bag has it.
                self._read = memory.written if self._bag.is_continued and self._memory is None else 0
                self._memory = memory
                self._thinning = None if self._every_sample else Thinning(self._rig, self._budget.start_bytes)

    def _finish_loop(self) -> None:
        self._read_ring()
        if self._thinning:
            self._keep_pieces(self._thinning.finish())

    def _keep_pieces(self, pieces: list[Piece]) -> None:
        now_ns = time.time_ns()
        for piece in pieces:
            for first in range(0, len(piece.samples), _BLOCK):
                block = piece.samples[first : first + _BLOCK]
                parts = {"rotor/state" if piece.is_whole else PEAKS_TOPIC: messages.rotor_state_message(block["frame"])}
                if piece.is_whole:
                    parts["bearing/command"] = messages.command_message(block)
                    parts["bearing/inputs"] = messages.inputs_message(block, piece.first + first, self._rig)
                age = (self._read - min(piece.first + first + _BLOCK, piece.end)) * self._rig.period
                # One time for all four topics, which keeps the frames in order across them.
                self._ring_ns = max(self._ring_ns, now_ns - round(age * NS_PER_S))
                for topic, message in parts.items():
                    self._keep(self._ring_topics[topic], type(message), self._ring_ns, serialize_message(message))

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
        elif self._bag.has_reached_budget:
            self.get_logger().warning(f"the recording in {self._folder} {self._budget_warning()}", once=True)

    def _budget_warning(self) -> str:
        return (
            f"has reached its budget of {self._budget.megabytes:g} MB: its oldest files are being deleted, "
            f"apart from those in {START_FOLDER}/"
        )

    def diagnose(self) -> Diagnosis:
        values = {"bag": self._folder, "messages": self._bag.messages, "lost_samples": self._lost}
        values |= {"size_mb": f"{self._bag.size / 1e6:.1f}", "budget_mb": f"{self._budget.megabytes:g}"}
        if self._problem:
            return Diagnosis(ERROR, f"stopped: {self._problem}", values)
        if self._bag.has_reached_budget:
            return Diagnosis(WARN, f"recording; the bag {self._budget_warning()}", values)
        if self._lost:
            return Diagnosis(WARN, "recording; the disk has been too slow for some of the loop's samples", values)
        return Diagnosis(OK, DISCOVERING if self._unheard else "recording", values)


def main() -> None:
    run_node(Recorder)


if __name__ == "__main__":
    main()
