"""The loop's real processes, fed with the frames of a software-in-the-loop run, whose commands are the reference."""

import contextlib
import os
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from flywheel_control.core.faults import Fault
from flywheel_control.core.supervisor import Request, State
from flywheel_control.files.config import InputError
from flywheel_control.link.frames import COMMAND_DTYPE
from flywheel_control.link.udp import open_link
from flywheel_control.runtime import loop_start
from flywheel_control.runtime.clients import DirectLoop
from flywheel_control.runtime.locks import free_loopback_addresses
from flywheel_control.runtime.loop_memory import memory_path
from flywheel_control.runtime.loop_options import LoopOptions
from flywheel_control.runtime.loop_process import loop_program
from flywheel_control.runtime.state_keeper import last_memory_path
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from support import PATIENCE, RIG, driven, wait_until

LIFTING, SPINNING_UP, END = 1000, 5000, 6000  # frames


class Playback:
    def __init__(self, client, link):
        self.client, self.published, self._link = client, client.memory.published, link
        reference = SoftwareInLoop(RIG, driven(speed_kmh=0, duration_s=1))
        for each in (client, reference.loop):
            each.ask(Request.LEVITATE)
        samples = reference.run(END * RIG.period)
        self._frames, self.expected = samples["frame"], samples["command"]
        self.sent, self._received = 0, []

    @property
    def commands(self):
        return np.array(self._received)

    def send(self, count):
        for frame in self._frames[self.sent : self.sent + count]:
            self._link.send(frame.tobytes())
        self.sent += count

    def in_lockstep_until(self, end):
        while self.sent < end:
            self.send(1)
            while not self._received or self._received[-1]["sequence"] != self.sent - 1:
                self._received.append(np.frombuffer(self._link.recv(100), COMMAND_DTYPE)[0])

    @contextlib.contextmanager
    def takeover(self):
        standby = self.published.standby_pid
        os.kill(self.published.loop_pid, signal.SIGKILL)
        yield
        wait_until(lambda: self.published.loop_pid == standby, "the takeover")


@contextlib.contextmanager
def running_loop(**options):
    listen, peer = free_loopback_addresses(2)
    with open_link(peer, listen, PATIENCE) as link:
        client = DirectLoop(LoopOptions(listen=listen, peer=peer, rig=RIG, **options))
        try:
            yield Playback(client, link)
        finally:
            client.memory.mailbox.quit = True
            wait_until(lambda: not client.memory.loop_is_alive(), "the loop's end")
            last_memory_path(listen).unlink(missing_ok=True)


def test_a_standby_that_takes_over_between_two_frames_of_a_lift_off_gives_the_same_commands():
    with running_loop() as bench:
        bench.in_lockstep_until(LIFTING)
        assert bench.client.status().state == State.LIFTING
        with bench.takeover():
            pass
        bench.in_lockstep_until(END)
        counts = bench.client.status().faults.counts
    assert bench.commands[["sequence", "flag_bits"]].tolist() == bench.expected[["sequence", "flag_bits"]].tolist()
    assert bench.commands["current"] == pytest.approx(bench.expected["current"], abs=1e-5)
    assert counts[Fault.LOOP_RESTART] == counts.sum() == 1


def test_a_standby_takes_over_while_frames_keep_coming():
    with running_loop() as bench:
        bench.in_lockstep_until(SPINNING_UP)
        bench.send(3)
        with bench.takeover():
            bench.send(3)
        bench.in_lockstep_until(END)
        status, samples = bench.client.status(), bench.client.memory.samples(0, bench.client.memory.written)

    commands, counts = bench.commands, status.faults.counts.astype(int)
    answered = commands["sequence"].astype(int)
    assert (np.diff(answered) > 0).all() and set(answered) <= set(samples["frame"]["sequence"])
    # A loop dies with at most two frames in hand. Only the one whose step had begun counts as the restart, not as lost.
    unanswered = END - len(answered)
    assert unanswered <= 2 and unanswered - counts[Fault.LOST_FRAME] in (0, 1) and counts[Fault.LOOP_RESTART] == 1
    assert (status.state, status.faults.latched) == (State.LEVITATING, 0)
    assert (commands["flag_bits"] == bench.expected["flag_bits"][answered]).all()
    assert commands["current"][-500:] == pytest.approx(bench.expected["current"][-500:], abs=0.05)


def mappings(pid, name):
    """The rights and the file offset of each, as the kernel has them."""
    rows = (line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if name(line))
    return [(rights, int(offset, 16)) for _, rights, offset, *_ in rows]


def test_a_client_can_write_only_the_mailbox_and_has_no_access_to_the_private_state():
    with running_loop(owner_pid=os.getpid()) as bench:
        bench.in_lockstep_until(10)
        memory = bench.client.memory
        for record, field in (
            (memory.published, "written"),
            (memory.published.status.slots, "state"),
            (memory.ring, "state"),
        ):
            with pytest.raises(ValueError, match="read-only"):
                record[field] = 5
        memory.status().state = memory.samples(0, 1)["state"] = State.FAULT  # these are copies
        assert memory.status().state == memory.samples(0, 1)["state"] == State.LIFTING

        inode = memory_path(bench.client.options.listen).stat().st_ino
        shared = mappings("self", lambda line: line.split()[4] == str(inode) and "flywheel-" in line)
        (writable_from,) = (offset for rights, offset in shared if "w" in rights)
        assert writable_from >= memory.published.nbytes + memory.ring.nbytes

        assert mappings(memory.published.loop_pid, lambda line: "memfd:loop" in line)
        assert not mappings("self", lambda line: "memfd:loop" in line)
        assert not [each for each in Path("/proc/self/fd").iterdir() if "memfd:loop" in os.path.realpath(each)]


def test_a_loop_that_dies_before_it_is_ready_is_reported(monkeypatch):
    listen, peer = free_loopback_addresses(2)
    monkeypatch.setattr(loop_start, "loop_program", lambda *given: replace(loop_program(*given), module="absent"))
    with pytest.raises(InputError, match="could not start"):
        DirectLoop(LoopOptions(listen=listen, peer=peer, rig=RIG, owner_pid=os.getpid()))
    memory_path(listen).unlink()
