"""The two ways in which bearing_controller closes the loop. Both take a mailbox and give back samples."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from flywheel_control.compiled import Array, Record, new_record
from flywheel_control.config import InputError
from flywheel_control.controller import MAILBOX, SAMPLE, answer_block, new_controller
from flywheel_control.loop_memory import LoopMemory, post
from flywheel_control.rig import Rig
from flywheel_control.udp import Address


class TopicsLoop:
    """The controller inside the node, for frames that arrive on a topic."""

    def __init__(self, rig: Rig) -> None:
        self.mailbox: Record = new_record(MAILBOX)
        self._controller = new_controller(rig)
        self._unread: list[Array] = []
        self.answer(np.zeros(0, SAMPLE)["frame"])  # compiles

    def answer(self, frames: Array) -> Array:
        samples = np.zeros(len(frames), SAMPLE)
        samples["frame"] = frames
        answer_block(self._controller, self.mailbox, samples)
        self._unread.append(samples)
        return samples

    def post(self) -> None:
        """The controller reads this very mailbox."""

    def new_samples(self) -> Array:
        unread, self._unread = self._unread, []
        return np.frombuffer(b"".join(samples.tobytes() for samples in unread), SAMPLE)

    def close(self) -> None:
        """It ends with the node."""


class DirectLoop:
    """The bearing_loop process that owns an address: the one already there, or else a new one."""

    def __init__(self, rig: Rig, rig_file: Path, listen: Address, peer: Address, cpu: int) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._memory = LoopMemory.attach(listen) or self._start(rig_file, listen, peer, cpu)
        header = self._memory.header
        if (header.rig_fingerprint.decode(), header.peer.decode()) != (rig.fingerprint, str(peer)):
            raise InputError(f"a loop for another rig or peer is already running on {listen}")
        self.mailbox: Record = new_record(MAILBOX, gains_serial=header.mailbox.gains_serial)

    def _start(self, rig_file: Path, listen: Address, peer: Address, cpu: int) -> LoopMemory:
        options = [f"--rig={rig_file}", f"--listen={listen}", f"--peer={peer}", f"--ends-with={os.getppid()}"]
        self._process = subprocess.Popen(
            [sys.executable, "-m", "flywheel_control.bearing_loop", *options, f"--cpu={cpu}"]
        )
        try:
            while (memory := LoopMemory.attach(listen)) is None:
                if self._process.poll() is not None:
                    raise InputError(f"the bearing loop could not start on {listen}")
                time.sleep(0.02)
        except BaseException:
            self._process.kill()
            self._process.wait()
            raise
        return memory

    def post(self) -> None:
        post(self._memory.header, self.mailbox)

    def new_samples(self) -> Array:
        return self._memory.new_samples()

    def close(self) -> None:
        self._memory.header.stop = True
        if self._process:
            self._process.wait()
