"""Closes the bearing loop, through the bearing_loop process or over topics; passes requests to it and reports on it."""

import functools
import os
import time
from pathlib import Path

import numpy as np
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from flywheel_control.core.faults import Fault
from flywheel_control.core.feedforward.selection import Source
from flywheel_control.core.gain_guard import is_acceptable
from flywheel_control.core.gain_region import describe_ranges, describe_trimming, speed_band, trimmed
from flywheel_control.core.status import Status
from flywheel_control.core.supervisor import Request, is_down
from flywheel_control.design.own_controller import with_controller
from flywheel_control.files.config import InputError
from flywheel_control.imu.pairing import Vector
from flywheel_control.imu.resampling import IMU_PERIOD, SAME_CLOCK
from flywheel_control.inference.scheduler import SCHEDULER_PERIOD_NS
from flywheel_control.inference.window import is_due
from flywheel_control.machine.axes import AXIAL_BEARING, FIRST_CHANNEL, GAINS_SHAPE
from flywheel_control.machine.system_file import read_system
from flywheel_control.nodes import messages
from flywheel_control.nodes.base import ERROR, OK, WARN, Diagnosis, FlywheelNode, run_node
from flywheel_control.nodes.cdr import Reader, stamp_fields
from flywheel_control.nodes.imu_bytes import imu_reader
from flywheel_control.nodes.status_message import StatusWriter
from flywheel_control.recording.message_fields import REQUEST_FIELDS, request_array, sensor_frames
from flywheel_control.records import Array
from flywheel_control.runtime.clients import DirectLoop, LoopClient, TopicsLoop
from flywheel_control.runtime.loop_options import DEFAULT_BLACK_BOX, DEFAULT_BLACK_BOX_MB, LoopOptions
from flywheel_control.runtime.operator_requests import describe, refusal, start_must_wait, start_refusal, troubles
from flywheel_control.runtime.state_keeper import STATE_LOST, saving_problem
from flywheel_control.units import NS_PER_S
from flywheel_msgs.msg import BearingCommand, BearingGains, BearingInputs, BearingStatus, RotorState

_STATUS_PERIOD = 0.02  # s
_STATUS_GRACE = 0.012  # s, for which a status waits for the next gains, so that one wake-up serves both
_REQUEST_PATIENCE = 0.2  # s
_USUAL_IMU_AGE = 0.003  # s, for a stamp on a clock of its own
_FIXED_GAINS = "Radial, axial and tilt P and D, to use instead of bearing/gains. Six zeros for the scheduler's."


class BearingController(FlywheelNode):
    request_period = 0.05

    def __init__(self) -> None:
        super().__init__("bearing_controller")
        self._rig = self.rig_setting()
        if controller := self.setting("controller", "", "A state-space controller of your own, as .npz or .mat."):
            self._rig = with_controller(self._rig, read_system(Path(controller)))
        self._gains_delay = self.setting(
            "gains_delay_s",
            0.0,
            "0: gains and IMU samples apply on arrival. Otherwise this long after their stamp, which makes a run "
            "repeatable. That needs an IMU that is stamped in bench time.",
            within=(0.0, 1.0),
        )
        self._status = StatusWriter(self._rig)
        self._frames_arriving, self._next_report, self._next_request = False, 0.0, 0.0
        self._told: set[str] = set()
        self._statuses = self.output(BearingStatus, "bearing/status")
        self._commands = self.output(BearingCommand, "bearing/command")
        self._loop = self._open_loop()
        self._is_simulated = not (isinstance(self._loop, DirectLoop) and self._loop.options.on_bench)
        self._lift_at_start = self._is_asked_to_levitate()
        self._lift_if_due()

        self._fixed_gains: Array | None = None
        self._trimming = ""  # of the last parameters set
        self.add_on_set_parameters_callback(self._on_parameters)
        ranges = describe_ranges(self._loop.gain_region)
        descriptor = ParameterDescriptor(description=_FIXED_GAINS, additional_constraints=ranges, dynamic_typing=True)
        self.declare_parameter("fixed_gains", [0.0] * 6, descriptor)
        self.inputs.add_fields(Reader(BearingGains, *REQUEST_FIELDS), "bearing/gains", self._on_gains)
        if self.setting(
            "imu_feedforward", True, "Hand imu/data to the loop, which uses it if the rig file confirms it."
        ):
            self.inputs.add_fields(imu_reader(), "imu/data", self._on_imu)
        for request in (Request.LEVITATE, Request.LAND, Request.RESET_FAULT):
            self.create_service(Trigger, request.name.lower(), functools.partial(self._on_request, request))

    def _open_loop(self) -> LoopClient:
        kind = self.loop_setting()
        if kind == "topics":
            self._taken, self._steps = self.output(BearingInputs, "bearing/inputs"), 0
            self.inputs.add(RotorState, "rotor/state", self._on_rotor_state)
            return TopicsLoop(self._rig)
        simulated = self.setting("simulated", False, "The loop ends with the run, and has no standby or black box.")
        black_box = Path(self.setting("black_box", str(DEFAULT_BLACK_BOX), "Folder of the event log and fault bags."))
        options = LoopOptions(
            listen=self.address_setting("listen", "on which the loop takes frames."),
            peer=self.address_setting("peer", "from which the bench sends."),
            rig=self._rig,
            cpu=self.cpu_setting("on which the loop runs"),
            owner_pid=os.getppid() if simulated else None,
            black_box=None if simulated else black_box.resolve(),
            black_box_mb=self.setting(
                "black_box_mb", DEFAULT_BLACK_BOX_MB, "The black box's disk budget, in MB.", within=(1.0, 1e6)
            ),
        )
        return DirectLoop(options.check())

    def _is_asked_to_levitate(self) -> bool:
        always = self.setting("levitate", False, "Lift the rotor off as soon as frames arrive.")
        ticket = self.setting(
            "levitate_ticket", "", "A file that asks for it once, so that a restart does not ask again."
        )
        if ticket and Path(ticket).is_file() and not Path(ticket).stat().st_size:
            Path(ticket).unlink()
            return True
        return bool(always)

    def _lift_if_due(self) -> None:
        loop, period = self._loop, self._rig.period
        memory = loop.memory if isinstance(loop, DirectLoop) and loop.options.on_bench else None
        if not self._lift_at_start or (memory and start_must_wait(memory, period)):
            return
        self._lift_at_start = False
        if memory and (reason := start_refusal(memory, period)):
            self.get_logger().error(f"not levitating as asked at the start: {reason}")
        else:
            loop.ask(Request.LEVITATE)

    def run(self) -> int:
        while True:
            self.spin_once(max(self._next_report + _STATUS_GRACE - time.monotonic(), 0))
            if self._fixed_gains is not None and time.monotonic() >= self._next_request:  # the scheduler is silent
                self._next_request = time.monotonic() + _STATUS_PERIOD
                self._loop.ask_for_gains(self._fixed_gains)
            if time.monotonic() >= self._next_report:
                if isinstance(self._loop, DirectLoop) and self._loop.restart_if_dead():
                    self.get_logger().error("the bearing loop and its standby had died; a new loop is running")
                self._lift_if_due()
                self._report()

    def _on_gains(self, stamp_ns: int, *by_source: tuple[float, ...]) -> None:
        gains = request_array(by_source) if self._fixed_gains is None else self._fixed_gains
        self._loop.ask_for_gains(gains, self._due_ns(stamp_ns))
        self._status.set(gains_stamp=stamp_fields(stamp_ns))
        self._next_request = time.monotonic() + _STATUS_PERIOD
        if self._is_simulated:  # a simulator is waiting to hear of it
            self._report()

    def _on_imu(self, stamp_ns: int, force: Vector, rate: Vector) -> None:
        age = (time.time_ns() - stamp_ns) / NS_PER_S
        age = max(age, 0.0) if -IMU_PERIOD < age < SAME_CLOCK else _USUAL_IMU_AGE
        self._loop.pass_imu(np.array(force + rate), stamp_ns, age, self._due_ns(stamp_ns))
        self._status.set(imu_stamp=stamp_fields(stamp_ns))
        if self._gains_delay > 0 and not is_due(stamp_ns, SCHEDULER_PERIOD_NS):  # a simulator is waiting to hear of it
            self._report()

    def _due_ns(self, stamp_ns: int) -> int:
        return max(stamp_ns, 0) + round(self._gains_delay * NS_PER_S) if self._gains_delay > 0 else 0

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            self._trimming = "".join(self._fix_gains(each) for each in parameters if each.name == "fixed_gains")
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def set_parameters_atomically(self, parameter_list: list[Parameter]) -> SetParametersResult:
        """The parameter services call this. rclpy drops the reason that a callback gives for a success."""
        result = super().set_parameters_atomically(parameter_list)
        if result.successful:
            result.reason = self._trimming
        return result

    def _fix_gains(self, parameter: Parameter) -> str:
        """Says how they were trimmed, if they were."""
        is_numbers = parameter.type_ in (Parameter.Type.DOUBLE_ARRAY, Parameter.Type.INTEGER_ARRAY)
        if not is_numbers or len(parameter.value) != 6:
            raise InputError(f"expected six numbers. {_FIXED_GAINS}")
        gains, region = np.array(parameter.value, float).reshape(GAINS_SHAPE), self._loop.gain_region
        if not gains.any():
            self._fixed_gains = None
            return ""
        if self._rig.controller:
            raise InputError("the loop runs your own controller, which has no such gains")
        if not is_acceptable(region, gains, speed := float(self._loop.status().speed)):
            raise InputError(f"outside the admissible gain region for this rig and speed. {describe_ranges(region)}")
        self._fixed_gains = gains
        changes = describe_trimming(gains, trimmed(region, speed_band(region, speed), gains))
        return changes and f"trimmed into the admissible gain region at this speed: {changes}"

    def _on_request(self, request: Request, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        loop, deadline = self._loop, time.monotonic() + _REQUEST_PATIENCE
        reason = refusal(loop.status(), request)
        if request == Request.RESET_FAULT and loop.request_is_pending:  # it must not take the place of a `land`
            reason = "an earlier request is still waiting for a sensor frame"
        if reason:
            response.message = reason
            return response
        self._lift_at_start = False
        loop.ask(request)
        while loop.request_is_pending and time.monotonic() < deadline:
            self.inputs.handle(0.002)
        response.success = True
        response.message = "takes effect with the next frame" if loop.request_is_pending else describe(loop.status())
        return response

    def _on_rotor_state(self, message: RotorState) -> None:
        assert isinstance(self._loop, TopicsLoop)
        try:
            frames = sensor_frames(message)
        except ValueError as error:
            self.get_logger().error(f"rotor/state: {error}", throttle_duration_sec=5)
            return
        if not len(frames):
            return
        samples = self._loop.step(frames)
        if self._taken.get_subscription_count():
            self._taken.publish(messages.inputs_message(samples, self._steps, self._rig))
        self._commands.publish(messages.command_message(samples))
        self._steps += len(samples)

    def _report(self) -> None:
        now = time.monotonic()
        self._next_report = min(max(self._next_report + _STATUS_PERIOD, now), now + _STATUS_PERIOD)
        samples = self._loop.new_samples()
        if len(samples):
            self._frames_arriving = True
            self._status.describe(samples)
        status = self._loop.status()
        counts = status.faults.counts.tolist()
        rejected, lost, late = counts[Fault.REJECTED_GAINS], counts[Fault.LOST_FRAME], counts[Fault.LATE_FRAME]
        self._status.set(
            coil_heat=max(status.coil_heat.tolist()),
            permitted_speed=status.permitted_speed,
            rejected_gains=rejected,
            lost_frames=lost,
            late_frames=late,
            other_faults=sum(counts) - rejected - lost - late,
        )
        self._statuses.publish(self._status.serialized(self._status.stamp_ns))
        if len(samples) and isinstance(self._loop, DirectLoop) and self._commands.get_subscription_count():
            self._commands.publish(messages.command_message(samples))

    def diagnose(self) -> Diagnosis:
        status, arriving, self._frames_arriving = self._loop.status(), self._frames_arriving, False
        values: dict[str, object] = {fault.label: status.faults.counts[fault] for fault in Fault}
        values["feedforward"], values["axes"] = Source(status.feedforward).label, self._rig.axes
        unfixed = "own controller" if self._rig.controller else "from the rig" if self._rig.gains else "scheduled"
        values["gains"] = unfixed if self._fixed_gains is None else "your own"
        clearances = self._rig.clearances[list(FIRST_CHANNEL)][: None if self._rig.axial else AXIAL_BEARING]
        values["clearances_m"] = " ".join(f"{each:g}" for each in clearances)  # so that a monitor needs no rig file
        if isinstance(self._loop, DirectLoop):
            values |= self._check_loop_process(self._loop, status)
        if status.faults.latched:
            return Diagnosis(ERROR, describe(status), values)
        if not arriving:
            return Diagnosis(WARN, f"no sensor frames; last {describe(status)}", values)
        if trouble := troubles(status):
            return Diagnosis(WARN, f"{describe(status)}; {'; '.join(trouble)}", values)
        if self._status.fallback and not is_down(int(status.state)):
            return Diagnosis(WARN, f"{describe(status)}; on fallback gains", values)
        return Diagnosis(OK, describe(status), values)

    def _check_loop_process(self, loop: DirectLoop, status: Status) -> dict[str, object]:
        """Logs its shortcomings, and gives its diagnostic values."""
        published, black_box_failing = loop.memory.published, loop.memory.mailbox.black_box_failing
        unsaved = saving_problem(loop.options.listen) if loop.options.on_bench else None
        for granted, what in ((published.real_time, "real-time priority"), (published.memory_locked, "locked memory")):
            if published.rights_known and not granted and what not in self._told:
                self._told.add(what)
                self.get_logger().warning(f"the loop runs WITHOUT {what}, which is not permitted; see docs/deploy.md")
        if black_box_failing:
            self.get_logger().warning("the black box cannot write; the loop is not affected", throttle_duration_sec=600)
        if unsaved:
            self.get_logger().error(f"a reboot would forget latched faults: {unsaved}", throttle_duration_sec=600)
        if status.faults.latched & STATE_LOST:
            self.get_logger().error(
                "a state file was unreadable, and may have held faults; inspect, then reset_fault", once=True
            )
        values = {name: getattr(published, name) for name in ("real_time", "memory_locked", "loop_pid", "standby_pid")}
        return values | {"state_file_failing": unsaved is not None, "black_box_failing": black_box_failing}

    def close(self) -> None:
        if isinstance(self._loop, DirectLoop):
            self._loop.close()
            memory = self._loop.memory
            if not (memory.mailbox.quit or memory.mailbox.stop):
                self.get_logger().warning(
                    f"the bearing loop goes on without this node: {describe(memory.status())}. "
                    f"`kill {memory.published.loop_pid}` spins it down, lands and ends it"
                )


def main() -> None:
    run_node(BearingController)


if __name__ == "__main__":
    main()
