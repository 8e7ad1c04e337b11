"""Closes the bearing loop, through the bearing_loop process or over topics, and reports on it."""

import math
import time

import numpy as np

from flywheel_control import link
from flywheel_control.compiled import Array
from flywheel_control.config import InputError
from flywheel_control.loops import DirectLoop, TopicsLoop
from flywheel_control.nodes import messages
from flywheel_control.nodes.base import OK, WARN, Diagnosis, FlywheelNode, run_node
from flywheel_control.supervisor import State
from flywheel_control.udp import Address
from flywheel_control.units import NS_PER_S
from flywheel_msgs.msg import BearingCommand, BearingGains, BearingStatus, RotorState

_STATUS_PERIOD = 0.02  # s, at the longest


class BearingController(FlywheelNode):
    def __init__(self) -> None:
        super().__init__("bearing_controller")
        self._rig, rig_file = self.rig_setting()
        levitate = self.setting("levitate", False, "Lift the rotor off as soon as frames arrive.")
        self._gains_delay = self.setting(
            "gains_delay_s",
            0.0,
            "0: gains apply on arrival. Otherwise this long after their stamp, which makes a run repeatable. "
            "That needs an IMU that is stamped in bench time.",
        )
        self._status = BearingStatus(state_name=State.LANDED.name.lower(), fallback=True)
        self._frames_arriving = False
        self._statuses = self.output(BearingStatus, "bearing/status")
        self._commands = self.output(BearingCommand, "bearing/command")
        self.inputs.add(BearingGains, "bearing/gains", self._on_gains)
        self._next_report = 0.0

        self._loop: DirectLoop | TopicsLoop
        match self.setting("loop", "direct", "direct: over the bench link. topics: over rotor/state."):
            case "direct":
                listen = Address.parse(self.required_setting("listen", "HOST:PORT on which the loop takes frames."))
                peer = Address.parse(self.required_setting("peer", "HOST:PORT from which the bench sends."))
                cpu = self.setting("cpu", -1, "The core on which the loop runs, or -1 for any.")
                self._loop = DirectLoop(self._rig, rig_file, listen, peer, cpu)
            case "topics":
                self._loop = TopicsLoop(self._rig)
                self.inputs.add(RotorState, "rotor/state", self._on_rotor_state)
            case other:
                raise InputError(f"loop: expected direct or topics, found {other!r}")
        self._loop.mailbox.levitate = levitate
        self._loop.post()

    def run(self) -> int:
        while True:
            self.spin_once(_STATUS_PERIOD)
            if time.monotonic() >= self._next_report:
                self._report()

    def _on_gains(self, message: BearingGains) -> None:
        self._loop.mailbox.gains = messages.gains_array(message.gains)
        self._loop.mailbox.gains_serial += 1
        if self._gains_delay > 0:
            stamp_ns = max(messages.to_ns(message.header.stamp), 0)
            self._loop.mailbox.gains_due_ns = stamp_ns + round(self._gains_delay * NS_PER_S)
        self._loop.post()
        self._status.gains_stamp = message.header.stamp
        self._report()

    def _on_rotor_state(self, message: RotorState) -> None:
        assert isinstance(self._loop, TopicsLoop)
        try:
            frames = messages.sensor_frames(message)
        except ValueError as error:
            self.get_logger().error(f"rotor/state: {error}", throttle_duration_sec=5)
            return
        if len(frames):
            self._commands.publish(messages.command_message(self._loop.answer(frames)))

    def _report(self) -> None:
        self._next_report = time.monotonic() + _STATUS_PERIOD
        samples = self._loop.new_samples()
        if len(samples):
            self._frames_arriving = True
            self._summarise(samples)
        self._statuses.publish(self._status)
        if len(samples) and isinstance(self._loop, DirectLoop) and self._commands.get_subscription_count():
            self._commands.publish(messages.command_message(samples))

    def _summarise(self, samples: Array) -> None:
        status, frames, newest = self._status, samples["frame"], samples[-1]
        status.header = messages.header(frames["time_ns"][-1])
        status.state, status.state_name = int(newest["state"]), State(newest["state"]).name.lower()
        status.spin_permit = bool(newest["command"]["flag_bits"] & link.SPIN_PERMIT)
        if math.isfinite(speed := float(frames["speed"][-1])):
            status.rotor_speed = speed
        squares, currents = frames["displacement"].astype(float) ** 2, frames["current"].astype(float)
        status.offset = math.sqrt(np.add.reduceat(squares, [0, 2, 4], axis=1).max())
        status.peak_current = float(np.abs(currents).max())
        status.loss = float(self._rig.amplifier.coil_resistance_ohm * (currents**2).sum() / len(samples))
        status.gains, status.fallback = messages.gains_message(newest["gains"]), bool(newest["fallback"])
        for count in ("rejected_gains", "lost_frames", "held_frames"):
            setattr(status, count, int(newest[count]))

    def diagnose(self) -> Diagnosis:
        status, arriving = self._status, self._frames_arriving
        self._frames_arriving = False
        values = {name: getattr(status, name) for name in ("rejected_gains", "lost_frames", "held_frames")}
        if not arriving:
            return Diagnosis(WARN, "no sensor frames", values)
        if status.fallback:
            return Diagnosis(WARN, f"{status.state_name}, on fallback gains", values)
        return Diagnosis(OK, status.state_name, values)

    def close(self) -> None:
        self._loop.close()


def main() -> None:
    run_node(BearingController)


if __name__ == "__main__":
    main()
