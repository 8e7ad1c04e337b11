"""The two ways in which bearing_controller closes the loop. Both take a mailbox, and give a status and samples."""

import time

import numpy as np

from flywheel_control.compiled import bound, compiled
from flywheel_control.core.gain_region import GainRegion
from flywheel_control.core.loop import ControlLoop
from flywheel_control.core.mailbox import Mailbox, put_imu
from flywheel_control.core.sample import Sample
from flywheel_control.core.status import Status, status_of
from flywheel_control.core.step import control_step
from flywheel_control.core.supervisor import Request
from flywheel_control.design.assembly import new_control_loop
from flywheel_control.files.config import InputError
from flywheel_control.link.frames import SENSOR_DTYPE
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, copy_of
from flywheel_control.runtime import double_buffer
from flywheel_control.runtime.locks import claim
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_control.runtime.loop_options import LoopOptions
from flywheel_control.runtime.loop_start import attach_or_start


@compiled
def _step_block(loop: ControlLoop, mailbox: Mailbox, samples: Array) -> None:
    for index in range(len(samples)):
        control_step(loop, mailbox, samples[index], False)


class LoopClient:
    mailbox: Mailbox
    gain_region: GainRegion

    def ask(self, request: Request) -> None:
        self.mailbox.request, self.mailbox.request_serial = request, int(self.mailbox.request_serial) + 1
        self._post()

    @property
    def request_is_pending(self) -> bool:
        return bool(self.status().request_serial != self.mailbox.request_serial)

    def ask_for_gains(self, gains: Array, due_ns: int = 0) -> None:
        """`gains` are [source, group, term], or [group, term] for every source."""
        self.mailbox.gains[...], self.mailbox.gains_due_ns = gains, due_ns
        self.mailbox.gains_serial = int(self.mailbox.gains_serial) + 1
        self._post()

    def pass_imu(self, sample: Array, stamp_ns: int, age: float, due_ns: int = 0) -> None:
        put_imu(self.mailbox, sample, stamp_ns, age, due_ns)
        self._post()

    def status(self) -> Status:
        raise NotImplementedError

    def new_samples(self) -> Array:
        raise NotImplementedError

    def _post(self) -> None:
        """Make the mailbox's contents known to the loop."""


class TopicsLoop(LoopClient):
    """The control step inside the node, for frames that arrive on a topic."""

    def __init__(self, rig: Rig) -> None:
        self.mailbox, self.core = Mailbox(), new_control_loop(rig)
        self.gain_region = self.core.gain_region
        self._unread: list[Array] = []
        self.step(np.zeros(0, SENSOR_DTYPE))  # compiles

    def step(self, frames: Array) -> Array:
        samples = np.zeros(len(frames), Sample.dtype)
        samples["frame"] = frames
        _step_block(self.core, self.mailbox, samples)
        self._unread.append(samples)
        return samples

    def status(self) -> Status:
        return status_of(self.core, self.mailbox)

    def new_samples(self) -> Array:
        unread, self._unread = self._unread, []
        return np.frombuffer(b"".join(samples.tobytes() for samples in unread), Sample.dtype)


class DirectLoop(LoopClient):
    """The bearing_loop process that owns an address: the one already there, or else a new one."""

    def __init__(self, options: LoopOptions) -> None:
        self.options, self._mailbox_lock = options, claim(f"mailbox-{options.listen}")
        if self._mailbox_lock is None:
            raise InputError(f"another controller is already in charge of the loop on {options.listen}")
        self._connect(attach_or_start(options))

    def status(self) -> Status:
        return self.memory.status()

    def new_samples(self) -> Array:
        return self.memory.new_samples()

    def restart_if_dead(self) -> bool:
        """For a loop that died together with its standby. The new one lifts only a rotor that is spinning."""
        if self.memory.mailbox.quit or self.memory.loop_is_alive():
            return False
        self._connect(attach_or_start(self.options, self.memory))
        return True

    def close(self) -> None:
        """A simulator's loop ends here. A bench's goes on."""
        if not self.options.on_bench:
            self.memory.mailbox.quit = True
            while self.memory.loop_is_alive():
                time.sleep(0.01)

    def _connect(self, memory: LoopMemory) -> None:
        self.memory, self.gain_region = memory, copy_of(memory.published.gain_region)
        self.mailbox = double_buffer.read(memory.mailbox.requests)
        self._write = bound(double_buffer.write, memory.mailbox.requests, self.mailbox)

    def _post(self) -> None:
        self._write()
