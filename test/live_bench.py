"""`flywheel bench` against `flywheel emulate`, over real sockets. The emulator is in lockstep, so no test is a race."""

import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import psutil

from flywheel_control.core.supervisor import State
from flywheel_control.runtime.locks import free_loopback_addresses
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_control.runtime.state_keeper import last_memory_path
from support import FLYWHEEL, PATIENCE, is_running, started, wait_until


class LiveBench:
    def __init__(self, folder, stack):
        self.listen, self.peer = free_loopback_addresses(2)
        self.folder, self._stack = folder, stack
        self.addresses = ["--listen", str(self.listen), "--peer", str(self.peer)]

    def start(self, command, **options):
        return self._stack.enter_context(started(command, cwd=self.folder, **options))

    def emulate(self, *options):
        command = [FLYWHEEL, "emulate", "--listen", self.peer, "--peer", self.listen, "--lockstep", "--json", *options]
        self.emulator = self.start(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def run_graph(self, *options, prefix=(), **streams):
        log = self._stack.enter_context((self.folder / "bench.log").open("a"))
        self.graph = self.start([*prefix, FLYWHEEL, "bench", *self.addresses, *options], **{"stderr": log, **streams})
        self.attach()

    def attach(self):
        self.memory = wait_until(lambda: LoopMemory.attach(self.listen), "the loop")

    @property
    def log(self):
        return (self.folder / "bench.log").read_text()

    @property
    def state(self):
        return State(self.memory.status().state)

    def node(self, name):
        def find():
            with contextlib.suppress(psutil.NoSuchProcess):
                children = self.graph.children()
                return next((c for c in children if is_running(c) and name in " ".join(c.cmdline()[:3])), None)

        return wait_until(find, name)

    def newest(self):
        written = wait_until(lambda: self.memory.written)
        return self.memory.samples(written - 1, written)[0]

    def wait_for(self, seconds):
        """Of bench time."""
        end = self.memory.written + seconds * 10_000
        wait_until(lambda: self.memory.written >= end, "frames")

    def wait_until_at_speed(self):
        wait_until(lambda: self.memory.status().speed > 313, "3000 r/min")

    def assert_spinning(self):
        assert self.state == State.LEVITATING and self.memory.status().speed > 313

    def assert_no_process_carries_the_compiler(self):
        loop = psutil.Process(int(self.memory.published.loop_pid))
        processes = [self.graph, *self.graph.children(), loop, *loop.children()]
        heavy = re.compile("llvmlite|/scipy/(linalg|signal)")
        assert len(processes) >= 9
        assert [each.cmdline() for each in processes if heavy.search(Path(f"/proc/{each.pid}/maps").read_text())] == []

    def kill_loop_and_standby(self):
        for pid in (self.memory.published.standby_pid, self.memory.published.loop_pid):
            os.kill(pid, signal.SIGKILL)
        self.wait_until_loop_ends()

    def wait_until_loop_ends(self):
        wait_until(lambda: not self.memory.loop_is_alive(), "the loop's end")

    def verdict(self):
        self.emulator.send_signal(signal.SIGINT)
        return json.loads(self.emulator.communicate(timeout=PATIENCE)[0])

    def assert_landed_unharmed(self):
        self.wait_until_loop_ends()
        seen = self.verdict()
        assert (seen["touchdowns"], seen["de_energised_at_speed_s"], seen["bad_commands"]) == (0, 0, 0)
        assert seen["peak_offset_um"] < 25 and 0 < seen["landing_velocity_mm_s"] < 10
        assert self.state == State.LANDED


@contextlib.contextmanager
def live_bench(folder):
    with contextlib.ExitStack() as stack:
        bench = LiveBench(folder, stack)
        try:
            yield bench
        finally:
            stack.close()
            if memory := LoopMemory.attach(bench.listen):  # a test that failed has left it running
                memory.mailbox.quit = True
                wait_until(lambda: not memory.loop_is_alive())
            last_memory_path(bench.listen).unlink(missing_ok=True)
