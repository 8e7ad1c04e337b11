"""The launcher's hold on a graph: its plan, its locks and its loop."""

import contextlib
import fcntl
import json
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from flywheel_bringup.ros_launch.plan import ACCEPTED, REFUSED, LoopAccess, Plan

_LARGEST_REPLY = 2**20  # bytes
_MOST_LOCKS = 200


class RefusedError(Exception):
    """The message is for the user."""


class Claim:
    """The planner hands its locks over and ends. So they last as long as the launcher, and cost no process."""

    def __init__(self, planner: Sequence[str], launch_file: str, given: Mapping[str, str], namespace: str) -> None:
        """`namespace` is the one that an including launch file has pushed."""
        self.environment = dict(os.environ)  # a group's variables are gone by the time of the stop
        self._folder = tempfile.mkdtemp(prefix="flywheel-")  # for the files that the planner makes for the nodes
        self._locks: list[int] = []
        try:
            self.plan = self._ask([*planner, "plan", launch_file, json.dumps(dict(given)), namespace, self._folder])
        except BaseException:
            self.release()
            raise
        with contextlib.suppress(OSError):
            Path(self._folder).rmdir()  # if it is empty, so that a killed launcher leaves nothing
        self.bench = BenchLoop(self.plan.loop, self.environment, self._locks) if self.plan.loop else None

    def _ask(self, command: list[str]) -> Plan:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with ours, theirs, subprocess.Popen(command, stdin=theirs.fileno(), start_new_session=True) as planner:
            theirs.close()
            try:
                reply, self._locks, _, _ = socket.recv_fds(ours, _LARGEST_REPLY, _MOST_LOCKS)
            except BaseException:  # such as Ctrl-C
                planner.terminate()
                raise
        for lock in self._locks:
            os.set_inheritable(lock, False)
        verdict, text = reply[:1], reply[1:].decode()
        if verdict == ACCEPTED:
            return Plan.from_json(text)
        if verdict == REFUSED:
            raise RefusedError(text)
        raise RefusedError(
            f"{command[0]} has failed with status {planner.returncode}. If it lacks a library, build again with "
            "the interpreter that has it: `python -m colcon build`, as in docs/install.md"
        )

    def release(self) -> None:
        while self._locks:
            os.close(self._locks.pop())
        shutil.rmtree(self._folder, ignore_errors=True)


class BenchLoop:
    def __init__(self, access: LoopAccess, environment: Mapping[str, str], locks: Sequence[int]) -> None:
        self._access, self._environment, self._locks = access, environment, locks
        self._memory: IO[bytes] | None = None

    def find(self) -> bool:
        """Whether a loop has been seen. Its memory is kept open, since a logout can remove the file."""
        with contextlib.suppress(FileNotFoundError):
            memory = Path(self._access.memory).open("r+b", buffering=0)  # noqa: SIM115
            try:
                fcntl.flock(memory, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:  # which shows that its loop is alive
                self._memory = memory
            else:
                memory.close()
        return self._memory is not None

    def request_stop(self) -> None:
        """As `Bench.request_stop`. It takes effect at once, where a process of ours would first have to start."""
        Path(self._access.ticket).unlink(missing_ok=True)
        self.find()
        if memory := self._memory:
            os.pwrite(memory.fileno(), b"\1", os.fstat(memory.fileno()).st_size + self._access.stop_flag)

    def begin_landing(self) -> subprocess.Popen[bytes]:
        """The process that ends after the landing. It shares our locks, and goes on if this one is killed."""
        memory = [self._memory.fileno()] if self._memory else []
        return subprocess.Popen(
            [*self._access.landing, *map(str, memory)],
            env=self._environment,
            stdin=subprocess.DEVNULL,
            pass_fds=[*self._locks, *memory],
            start_new_session=True,
        )
