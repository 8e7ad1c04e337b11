"""Works out a bag's currents again from its frames and the loop's inputs, and compares them with the recorded ones."""

from collections import deque
from pathlib import Path
from typing import Any

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.core import gain_guard
from flywheel_control.core.loop import ControlLoop
from flywheel_control.core.mailbox import Mailbox, put_imu
from flywheel_control.core.sample import Sample
from flywheel_control.core.step import control_step
from flywheel_control.core.supervisor import Request
from flywheel_control.design.assembly import new_control_loop
from flywheel_control.link.frames import ENABLE_AMPLIFIERS, FIELD_SHIFT
from flywheel_control.machine.axes import CHANNELS
from flywheel_control.machine.rig import Rig
from flywheel_control.recording.message_fields import PEAKS_TOPIC, command_frames, read_inputs, sensor_frames, to_ns
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_tools.replay.findings import Finding

_ROUNDING = 1e-4  # A
_MOST_WAITING = 10_000  # blocks

STATE, COMMAND, INPUTS = "rotor/state", "bearing/command", "bearing/inputs"


class CurrentCheck:
    """The loop remembers all its past, so the comparison runs from the loop's first sample to the first break."""

    def __init__(self, rig: Rig) -> None:
        self.currents = Finding(" A", note=f"the bag has no {INPUTS}; make it with --record")
        self._rig, self._loop, self._mailbox = rig, new_control_loop(rig), Mailbox()
        self._waiting: dict[str, deque[Any]] = {name: deque(maxlen=_MOST_WAITING) for name in (STATE, COMMAND, INPUTS)}
        self._has_ended = self._has_probed = self._has_lifted = False

    def add(self, topic: str, message: Any) -> None:
        if topic == PEAKS_TOPIC:
            if self.currents.compared and not self._has_ended:
                self._end("the bag stops holding every sample (see --record-all)")
            return
        self._waiting[topic].append(message)
        while all(self._waiting.values()):
            state, command, inputs = (waiting.popleft() for waiting in self._waiting.values())
            compared = self.currents.compared
            if not self._has_ended:
                self._check(state, command, inputs)
            self.currents.skipped += len(inputs.request) - (self.currents.compared - compared)

    def finish(self, start_path: Path | None) -> None:
        """`start_path`: where the samples came from, if the recording reached its budget."""
        if self.currents.compared:
            notes = [self.currents.note, f"They are those in {start_path}." * bool(start_path)]
            notes.append("The rotor was landed throughout, so they show little." * (not self._has_lifted))
            self.currents.note = " ".join(filter(None, notes))

    def _check(self, state: Any, command: Any, inputs: Any) -> None:
        if not self.currents.compared:
            self.currents.note = f"It was recorded with the rig '{inputs.rig}'." * (inputs.rig != self._rig.name)
        samples = np.zeros(len(inputs.request), Sample.dtype)
        try:
            samples["frame"], recorded = sensor_frames(state), command_frames(command)
            samples["frame"]["flag_bits"] %= 1 << FIELD_SHIFT  # a firmware core's identity would refuse a changed rig
            read_inputs(inputs, samples)
            stamps_ns = {to_ns(each.header.stamp) for each in (state, command, inputs)}
            is_whole = len(stamps_ns) == 1 and len(recorded) == len(samples)
        except ValueError:
            is_whole = False
        if not is_whole or inputs.first_sample != self.currents.compared:
            self._end("samples are missing" if self.currents.compared else "the loop was already running")
            return
        repeatable = int(np.append(samples["unrepeatable"], True).argmax())
        was_probing, reason = samples["probing"].copy(), "commissioning or the standby took over"
        repeat_block(self._loop, self._mailbox, samples[:repeatable])
        self._has_probed |= bool(was_probing.any())
        if not self._has_probed and samples["probing"].any():  # so the frames hold no response to today's probe
            repeatable = int(samples["probing"].argmax())
            reason = "today's loop probes its sensors, which this one did not"
        self._compare(samples["command"][:repeatable], recorded[:repeatable])
        if repeatable < len(samples):
            self._end(reason)

    def _compare(self, commands: Array, recorded: Array) -> None:
        differences = np.nan_to_num(np.abs(commands["current"] - recorded["current"]), nan=1e9)
        differing = (differences > _ROUNDING).any(axis=1) | (commands["flag_bits"] != recorded["flag_bits"])
        if differing.any():
            first = int(differing.argmax())
            elapsed_ns = round((self.currents.compared + first) * self._rig.period * NS_PER_S)
            self.currents.differs(elapsed_ns, _change(recorded[first], commands[first], differences[first].argmax()))
        self.currents.count(differences, len(commands))
        self._has_lifted |= bool((recorded["flag_bits"] & ENABLE_AMPLIFIERS).any())

    def _end(self, reason: str) -> None:
        self._has_ended, time = True, self.currents.compared * self._rig.period
        self.currents.note = f"{self.currents.note} The comparison ends at {time:.1f} s, where {reason}.".strip()


def _change(was: np.void, now: np.void, channel: int) -> str:
    if was["flag_bits"] != now["flag_bits"]:
        return f"the flags (1 amplifiers, 2 spin permit) were {was['flag_bits']}, and are now {now['flag_bits']}"
    return f"{CHANNELS[channel]} was {was['current'][channel]:.4f} A, and is now {now['current'][channel]:.4f} A"


@compiled
def repeat_block(loop: ControlLoop, mailbox: Mailbox, samples: Array) -> None:
    """Take the control step on recorded frames again, with what each took from outside."""
    for index in range(len(samples)):
        sample = samples[index]
        if sample.took_gains:
            gain_guard.copy_request(mailbox.gains, sample.requested)
            mailbox.gains_serial += 1
        if sample.took_imu:
            put_imu(mailbox, sample.imu, sample.imu_stamp_ns, sample.imu_posted_age, 0)
        if sample.request != Request.NONE:
            mailbox.request, mailbox.request_serial = sample.request, mailbox.request_serial + 1
        mailbox.stop = sample.stopping
        control_step(loop, mailbox, sample, sample.overtaken)
