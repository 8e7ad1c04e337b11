"""Drives a scenario: plays its sensors and the bench, in lockstep with the graph and paced to real time."""

import bisect
import os
import time
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import TwistStamped
from sensor_msgs.msg import Imu

from flywheel_control.imu.resampling import IMU_PERIOD_NS
from flywheel_control.inference.mode_features import CLASSIFIER_PERIOD_NS
from flywheel_control.inference.modes import Mode
from flywheel_control.inference.scheduler import SCHEDULER_PERIOD_NS
from flywheel_control.link.udp import open_link
from flywheel_control.machine.mounting import body_from_sensor
from flywheel_control.nodes import messages
from flywheel_control.nodes.base import OK, Diagnosis, FlywheelNode, run_node
from flywheel_control.nodes.imu_bytes import ImuWriter
from flywheel_control.recording.message_fields import SENSOR_FRAME, SPEED_TOPIC, command_frames, gains_array, to_ns
from flywheel_control.records import Array
from flywheel_control.units import MICROMETRE, NS_PER_S
from flywheel_msgs.msg import BearingCommand, BearingStatus, DrivingMode, RotorState, VehicleDisturbance
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.imu_sensor import read_imu
from flywheel_sim.driving.speed_sensor import read_speed
from flywheel_sim.nodes.graph_wait import GRAPH, wait_for_graph
from flywheel_sim.nodes.health_inputs import HealthInputs
from flywheel_sim.plant import trace
from flywheel_sim.runs.lockstep import PATIENCE, LockstepBench, NoCommandError
from flywheel_sim.runs.node_inputs import TOPIC_DELAY_NS
from flywheel_sim.runs.result import RunPiece, RunResult
from flywheel_sim.runs.setup import load_drive

_RESEND_TIME = 1.0  # s
_NODE_PATIENCE = 3.0  # s, after which the run goes on without a network that has fallen silent
_SPEED_LEAD_NS = 3 * SCHEDULER_PERIOD_NS  # a reading waits at the classifier, so no IMU sample can overtake it
_PIECE_NS = NS_PER_S
_PIECE_DELAY_NS = NS_PER_S // 10  # by when a sample's status and mode have arrived


class Follower:
    """How far a node has followed the IMU stream. One that falls silent is not waited for until it speaks again."""

    def __init__(self, period_ns: int) -> None:
        self.awaited = False
        self._period_ns, self._stamp_ns = period_ns, 0

    def heard(self, stamp_ns: int) -> None:
        self.awaited |= stamp_ns > self._stamp_ns
        self._stamp_ns = stamp_ns

    def is_behind(self, imu_stamp_ns: int) -> bool:
        return self.awaited and imu_stamp_ns - self._stamp_ns >= self._period_ns


class VehicleSim(FlywheelNode):
    def __init__(self) -> None:
        super().__init__("vehicle_sim")
        self._rig = self.rig_setting()
        scenario = Path(self.required_setting("scenario", "Path of the scenario file."))
        vehicle = Path(self.required_setting("vehicle", "Path of the vehicle file."))
        self._result_file = self.setting("result", "", "Where to leave the run's data for a report, if anywhere.")
        self._pieces_folder = self.setting("pieces", "", "A folder in which to leave every sample, a second to a file.")
        self._unheard = set(self.setting("wait_for", GRAPH, "Nodes of this namespace that must be up first."))
        self._drive = load_drive(scenario, vehicle, self._rig)
        self._imu_stamps_ns, self._imu_samples = read_imu(self._drive, self._rig.imu)
        self._imu_samples = self._imu_samples @ body_from_sensor(self._rig.imu.axes)  # back into the sensor's axes
        self._imu_sent, self._imu_bytes = 0, ImuWriter(SENSOR_FRAME)
        self._speeds, self._speeds_sent = read_speed(self._drive), 0
        self._bench = LockstepBench(self._rig, self._drive, 2 * _PIECE_NS / NS_PER_S * bool(self._pieces_folder))
        self._handed_over_ns = 0
        self._modes: list[tuple[float, int]] = [(0.0, Mode.CRUISE)]
        self._statuses: list[tuple[float, Array, bool, int]] = []
        self._has_latched = False
        self._classifier, self._scheduler = Follower(CLASSIFIER_PERIOD_NS), Follower(SCHEDULER_PERIOD_NS)
        self._controller = Follower(IMU_PERIOD_NS)

        self._imu = self.output(Imu, "imu/data_raw")
        self._speed = self.output(TwistStamped, SPEED_TOPIC)
        self._rotor_state = self.output(RotorState, "rotor/state")
        self._disturbance = self.output(VehicleDisturbance, "vehicle/disturbance")
        self._health_inputs, self._health_row = HealthInputs(self, self._rig), 0
        self.inputs.add(DrivingMode, "driving_mode", self._on_mode)
        self.inputs.add(BearingStatus, "bearing/status", self._on_status)
        self._link = None
        if self.loop_setting() == "direct":
            listen = self.address_setting("listen", "from which to send frames.")
            peer = self.address_setting("peer", "of the bearing loop.")
            self._link = open_link(listen, peer, _RESEND_TIME)
            if (cpu := self.cpu_setting("to share with the bearing loop")) >= 0:
                os.sched_setaffinity(0, {cpu})
        else:
            self.inputs.add(BearingCommand, "bearing/command", self._on_command)
        self._bench.compile()

    def run(self) -> int:
        self._wait_for_graph()
        start, end_ns = time.monotonic(), round(self._drive.duration * NS_PER_S)
        try:
            for block_end_ns in [*range(TOPIC_DELAY_NS, end_ns, SCHEDULER_PERIOD_NS), end_ns]:
                self._run_block(block_end_ns)
                if block_end_ns >= self._handed_over_ns + _PIECE_NS + _PIECE_DELAY_NS:
                    self._hand_over(self._handed_over_ns + _PIECE_NS)
                time.sleep(max(start + block_end_ns / NS_PER_S - time.monotonic(), 0))
        except NoCommandError as error:
            self.get_logger().error(str(error))
            return 3
        self._hand_over(end_ns)
        return self._finish(time.monotonic() - start)

    def _wait_for_graph(self) -> None:
        wait_for_graph(self, self._unheard)
        self._classifier.awaited = self.count_publishers("driving_mode") > 0
        self._scheduler.awaited = self.count_publishers("bearing/gains") > 0
        self._controller.awaited = self.count_publishers("imu/data") > 0

    def _run_block(self, end_ns: int) -> None:
        """Run up to the time at which the next gains are due, while the other nodes work them out."""
        first_frame = self._exchange_until(self._bench.time_ns + 1)  # the loop takes the gains that are due now
        self._publish_speeds(end_ns + _SPEED_LEAD_NS)
        # What is due during the next block has to be in the loop's mailbox before that starts. It waits there.
        due = int(np.searchsorted(self._imu_stamps_ns, end_ns + SCHEDULER_PERIOD_NS - TOPIC_DELAY_NS))
        for index in range(self._imu_sent, due):
            self._imu.publish(self._imu_bytes(self._imu_stamps_ns[index], self._imu_samples[index].tolist()))
        self._imu_sent = due
        frames = self._exchange_until(end_ns)
        if self._link and self._rotor_state.get_subscription_count():
            self._rotor_state.publish(messages.rotor_state_message(np.concatenate([first_frame, frames])))
        if self._disturbance.get_subscription_count():
            self._publish_truth(end_ns)
        if (row := end_ns // trace.ROW_NS) >= self._health_row + 1 / trace.ROW:
            rows, self._health_row = self._bench.trace[self._health_row : row], row
            self._health_inputs.publish(end_ns, rows)
        if due:
            self._wait_for_nodes(int(self._imu_stamps_ns[due - 1]))

    def _publish_speeds(self, end_ns: int) -> None:
        stamps_ns, speeds = self._speeds
        first, self._speeds_sent = self._speeds_sent, int(np.searchsorted(stamps_ns, end_ns))
        for index in range(first, self._speeds_sent):
            self._speed.publish(messages.speed_bytes(stamps_ns[index], speeds[index]))

    def _exchange_until(self, end_ns: int) -> Array:
        """Gives the frames that went over the link. Those that went over topics have been published already."""
        if self._link:
            return self._bench.exchange_until(end_ns, self._link)
        while (now_ns := self._bench.time_ns) < end_ns:
            for _ in range(round(PATIENCE / _RESEND_TIME)):
                self._rotor_state.publish(messages.rotor_state_message(self._bench.frame))
                if self.spin_until(lambda: self._bench.time_ns > now_ns, _RESEND_TIME):
                    break
            else:
                raise NoCommandError
        return self._bench.frame[:0]

    def _wait_for_nodes(self, imu_stamp_ns: int) -> None:
        """Hold the clock for the other nodes, so that the result does not depend on how busy the machine is."""
        followers = (self._classifier, self._scheduler, self._controller)
        self.spin_once(0)
        if not self.spin_until(lambda: not any(each.is_behind(imu_stamp_ns) for each in followers), _NODE_PATIENCE):
            for follower, what in zip(followers, ("driving modes", "gains", "checked IMU samples"), strict=True):
                if follower.is_behind(imu_stamp_ns):
                    follower.awaited = False
                    self.get_logger().warning(f"going on without {what}, which have stopped arriving")

    def _on_command(self, message: BearingCommand) -> None:
        if list(message.sequence) == self._bench.frame["sequence"].tolist():
            self._bench.apply(command_frames(message)[0])

    def _on_mode(self, message: DrivingMode) -> None:
        stamp_ns = to_ns(message.header.stamp)
        self._classifier.heard(stamp_ns)
        self._modes.append((stamp_ns / NS_PER_S, message.mode))

    def _on_status(self, message: BearingStatus) -> None:
        self._scheduler.heard(to_ns(message.gains_stamp))
        self._controller.heard(to_ns(message.imu_stamp))
        self._has_latched |= bool(message.faults)
        stamp = to_ns(message.header.stamp) / NS_PER_S
        if stamp > (self._statuses[-1][0] if self._statuses else 0):
            self._statuses.append((stamp, gains_array(message.gains), message.fallback, message.feedforward))

    def _publish_truth(self, stamp_ns: int) -> None:
        index, row = round(stamp_ns / NS_PER_S / STEP), stamp_ns // trace.ROW_NS
        motion = self._drive.motion[index].astype(np.float32)
        self._disturbance.publish(
            VehicleDisturbance(
                header=messages.header(stamp_ns),
                specific_force=motion[:3],
                angular_rate=motion[3:],
                speed=float(self._drive.speed[index]),
                mode=int(self._drive.mode[index]),
                offset=float(
                    self._bench.trace["offset"][max(row - SCHEDULER_PERIOD_NS // trace.ROW_NS, 0) : row].max()
                ),
            )
        )

    def _hand_over(self, end_ns: int) -> None:
        start, self._handed_over_ns = self._handed_over_ns / NS_PER_S, end_ns
        if self._pieces_folder:
            samples = self._bench.take_samples(end_ns)
            RunPiece(samples["time_ns"] / NS_PER_S, samples, **self._statuses_and_modes(start)).save(
                Path(self._pieces_folder, f"{end_ns:016}.npz")
            )

    def _statuses_and_modes(self, start: float = 0.0) -> dict[str, Array]:
        """From those in force at a time (s) on."""
        statuses, modes = _from_time(self._statuses, start), _from_time(self._modes, start)
        return {
            "mode_times": np.array([stamp for stamp, _ in modes]),
            "modes": np.array([mode for _, mode in modes]),
            "status_times": np.array([status[0] for status in statuses]),
            "statuses": np.array([status[1:] for status in statuses], trace.ControlStatus.dtype),
        }

    def _finish(self, wall_time: float) -> int:
        peak, touchdowns = trace.peak_offset(self._bench.trace), trace.touchdowns(self._bench.trace)
        if self._result_file:
            RunResult(self._bench.trace, wall_time, **self._statuses_and_modes()).save(Path(self._result_file))
        else:
            result = f"peak displacement {peak / MICROMETRE:.1f} µm (simulated), {touchdowns} touchdowns"
            self.get_logger().info(f"done: {result}")
        return int(peak > self._rig.offset_limit_m or touchdowns > 0 or self._has_latched)

    def diagnose(self) -> Diagnosis:
        so_far = self._bench.trace[: self._bench.time_ns // trace.ROW_NS]
        values = {
            "time_s": self._bench.time_ns / NS_PER_S,
            "detected_mode": Mode(self._modes[-1][1]).label,
            "peak_offset_um": round(trace.peak_offset(so_far) / MICROMETRE, 1),
        }
        return Diagnosis(OK, "driving" if self._bench.time_ns else "waiting for the graph", values)


def _from_time(stamped: list[Any], start: float) -> list[Any]:
    return stamped[max(bisect.bisect_left(stamped, start, key=lambda each: each[0]) - 1, 0) :]


def main() -> None:
    run_node(VehicleSim)


if __name__ == "__main__":
    main()
