"""The process of the bearing loop, and of its standby, which takes over the socket and the state when the loop dies.

It uses no ROS, so no node can hold it up. A compiled thread serves the link. The main thread keeps a standby and a
black box running, and carries out a stop. A third thread keeps the state on disk.
"""

import contextlib
import gc
import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Sequence

import numpy as np

from flywheel_control.core.sample import Sample
from flywheel_control.core.supervisor import is_down
from flywheel_control.runtime.layout import Private, Published, SharedMailbox
from flywheel_control.runtime.library import use_library
from flywheel_control.runtime.link_server import serve
from flywheel_control.runtime.locks import claim
from flywheel_control.runtime.loop_memory import LoopMemory, map_record, memory_path
from flywheel_control.runtime.loop_options import LoopOptions
from flywheel_control.runtime.processes import Lifetime, ProcessOwner, Program
from flywheel_control.runtime.real_time import LOOP_PRIORITY, lock_memory, raise_priority, watch_process
from flywheel_control.runtime.state_keeper import StateKeeper, mark_alive

LOOP, _STANDBY, _BLACK_BOX = "bearing_loop", "loop_standby", "black_box"
POLL_TIME = 0.05  # s
SILENCE_BEFORE_EXIT = 10.0  # s
_POLLS_DOWN_BEFORE_EXIT = 3  # time for a first frame to show a spinning rotor
_POLLS_FROZEN_BEFORE_KILL = 5


def loop_program(role: str, options: LoopOptions, descriptors: Sequence[int]) -> Program:
    """The descriptors are the link's socket, the private memory and the shared memory."""
    arguments = [role, options.model_dump_json(exclude_unset=True), *map(str, descriptors)]
    lifetime = Lifetime.DETACHED if role == LOOP and options.on_bench else Lifetime.OUTLIVES_OWNER
    # Without SPT_NOENV, the process's new title would overwrite the environment that other programs see.
    environment = {"SPT_NOENV": "1", "OPENBLAS_NUM_THREADS": "1"}
    return Program("flywheel_control.runtime.loop_process", arguments, lifetime, environment, descriptors)


def warm_up() -> None:
    """Load the compiled code now. With `quit` set, it returns at once."""
    private, published = (np.zeros(1, kind.dtype)[0] for kind in (Private, Published))
    serve(-1, private, SharedMailbox(quit=True), published, np.zeros(1, Sample.dtype), 0)
    is_down(0)


class LoopProcess:
    def __init__(self, options: LoopOptions, descriptors: Sequence[int]) -> None:
        self._options, (self._link, private, shared) = options, descriptors
        self._private = map_record(private, Private, writable=True)
        self._memory = LoopMemory(os.fdopen(shared, "r+b"), for_the_loop=True)
        self._published, self._mailbox = self._memory.published, self._memory.mailbox
        self._owner = None if options.owner_pid is None else watch_process(options.owner_pid)
        self._keeper = StateKeeper(options.listen, self._memory) if options.on_bench else None
        self._server = threading.Thread(target=self._serve)
        black_box = Program("flywheel_control.nodes.black_box", [options.model_dump_json()], Lifetime.OUTLIVES_OWNER)
        self._children = ProcessOwner({_STANDBY: loop_program(_STANDBY, options, descriptors), _BLACK_BOX: black_box})
        self._written, self._last_frame_time = -1, time.monotonic()
        self._polls_down = self._polls_frozen = 0
        self._real_time = self._memory_locked = self._has_served = False
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._stop)

    def run_as_loop(self) -> None:
        if self._options.on_bench:
            self._keep_children()  # now, so that they are there for a fault in the first seconds
        self._get_ready()
        while self._children.is_running(_STANDBY) and not self._published.standby_pid:
            time.sleep(0.01)
        with contextlib.suppress(OSError), socket.socket(fileno=os.dup(self._link)) as link:
            while True:
                link.recv(1, socket.MSG_DONTWAIT)  # what queued up meanwhile is stale
        self._run()

    def run_as_standby(self) -> None:
        parent = os.getppid()
        self._get_ready()
        self._published.standby_pid = os.getpid()
        while not self._published.loop_pid:
            if parent == 1 or os.getppid() != parent:  # the loop died before it was ready
                return
            time.sleep(0.001)
        self._run()

    def _get_ready(self) -> None:
        warm_up()
        self._memory.land_is_pending()  # loads the code that reads the buffers
        gc.freeze()  # or the last collection delays the end of the process

    def _stop(self, *_: object) -> None:
        self._mailbox.stop = True

    def _run(self) -> None:
        self._memory_locked = (
            self._options.on_bench and lock_memory()
        )  # first, so that the thread's stack is locked whole
        self._server.start()
        while self._server.is_alive():
            if self._published.loop_pid == os.getpid():
                self._look_after_loop()
            else:
                self._watch_for_frozen_loop()
            self._server.join(POLL_TIME)
        if self._published.loop_pid == os.getpid():
            if self._keeper:
                self._keeper.close()
            memory_path(self._options.listen).unlink(missing_ok=True)
            self._children.kill(_STANDBY)
            self._children.wait(_BLACK_BOX)  # so that a loop that has ended has also written its last

    def _serve(self) -> None:
        if self._options.cpu >= 0:
            os.sched_setaffinity(0, {self._options.cpu})
        self._real_time = self._options.on_bench and raise_priority(LOOP_PRIORITY)
        serve(self._link, self._private, self._mailbox, self._published, self._memory.ring, os.getpid())

    def _look_after_loop(self) -> None:
        if not self._has_served:
            self._begin()
        if self._owner is not None:  # a simulated rotor needs no landing
            if self._mailbox.stop or select.select([self._owner], [], [], 0)[0]:
                self._mailbox.quit = True
            return
        mark_alive(self._memory)
        if self._published.written != self._written:
            self._written, self._last_frame_time = self._published.written, time.monotonic()
        # A loop that replaces a dead one starts as landed, which says nothing of the rotor until a frame has come.
        knows_rotor = self._written or not self._published.replaces_a_loop
        has_stopped = self._mailbox.stop and knows_rotor and is_down(int(self._memory.status().state))
        self._polls_down = self._polls_down + 1 if has_stopped else 0
        is_silent = time.monotonic() - self._last_frame_time > SILENCE_BEFORE_EXIT
        if self._polls_down >= _POLLS_DOWN_BEFORE_EXIT or (self._mailbox.stop and is_silent):
            self._mailbox.quit = True
        else:
            with contextlib.suppress(OSError):  # out of memory or processes: the loop goes on, and tries again
                self._keep_children()

    def _begin(self) -> None:
        from setproctitle import setproctitle  # its import takes the environment over, unless SPT_NOENV is set

        self._has_served = True
        self._published.real_time, self._published.memory_locked = self._real_time, self._memory_locked
        self._published.rights_known = self._options.on_bench
        setproctitle(f"{LOOP} {self._options.listen}")
        if self._keeper:
            self._keeper.start()

    def _keep_children(self) -> None:
        is_first = _STANDBY not in self._children.processes
        if _STANDBY in list(self._children.restart_ended()) or is_first:
            self._published.standby_pid = 0
        if is_first:
            self._children.start(_STANDBY)
        # After a takeover, the last loop's black box may still be running.
        is_wanted = self._options.black_box and _BLACK_BOX not in self._children.processes
        if is_wanted and (vacancy := claim(f"black-box-{self._options.listen}")):
            vacancy.close()
            self._children.start(_BLACK_BOX)

    def _watch_for_frozen_loop(self) -> None:
        is_stuck = self._published.written == self._written and select.select([self._link], [], [], 0)[0]
        self._written, self._polls_frozen = self._published.written, self._polls_frozen + 1 if is_stuck else 0
        if self._polls_frozen >= _POLLS_FROZEN_BEFORE_KILL and (pid := int(self._published.loop_pid)) != os.getpid():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def main() -> None:
    use_library()
    role, options, *descriptors = sys.argv[1:]
    process = LoopProcess(LoopOptions.model_validate_json(options), [int(each) for each in descriptors])
    process.run_as_loop() if role == LOOP else process.run_as_standby()


if __name__ == "__main__":
    main()
