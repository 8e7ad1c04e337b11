"""Starts, restarts and stops processes. Nothing else of ours does: docs/architecture.md says who owns which."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Self, TypeVar

Result = TypeVar("Result")

RESTART_PAUSE = 1.0  # s
_REFUSED_PAUSE = 10.0  # s, for a process that ended with status 2 because it refused its input
_GRACE_TIME = 10.0  # s


class Lifetime(Enum):
    """Each value is the command's prefix."""

    ENDS_WITH_OWNER = ("setpriv", "--pdeathsig", "TERM")  # however the owner ends
    OUTLIVES_OWNER = ()
    DETACHED = ("setsid", "--fork")  # nobody's child, so that ending a tree of processes misses it


@dataclass(frozen=True)
class Program:
    module: str
    arguments: Sequence[str]
    lifetime: Lifetime
    environment: Mapping[str, str] = field(default_factory=dict)
    descriptors: Sequence[int] = ()  # that it inherits

    @property
    def command(self) -> list[str]:
        """The interpreter that describes a program also runs it, so both see the same packages."""
        return [*self.lifetime.value, sys.executable, "-m", self.module, *self.arguments]


def run_tool(command: Sequence[str]) -> str | None:
    """Runs another program to its end. Returns what went wrong, if anything did."""
    try:
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    except OSError as error:
        return f"{command[0]}: {error.strerror}"
    return (result.stderr or f"{command[0]} failed") if result.returncode else None


def in_a_child(function: Callable[[], Result]) -> Result:
    """For work whose libraries a long-lived process should not keep. Its result or exception must pickle."""
    context = multiprocessing.get_context("fork")
    answers, sender = context.Pipe(duplex=False)

    def work() -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        try:
            sender.send((function(), None))
        except Exception as error:
            error.add_note(traceback.format_exc())
            sender.send((None, error))

    child = context.Process(target=work)
    child.start()
    sender.close()
    try:
        result, error = answers.recv()
    except EOFError:
        raise ChildProcessError("a child process ended without an answer") from None
    finally:
        child.kill()
        child.join()
    if error:
        raise error
    return result


class ProcessOwner:
    """As a context manager, it starts all its programs and stops them at the end."""

    def __init__(self, programs: Mapping[str, Program]) -> None:
        self._programs, self._restart_at = programs, dict[str, float]()
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        try:
            for name in self._programs:
                self.start(name)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
        for process in self.processes.values():
            process.terminate()
            process.send_signal(signal.SIGCONT)
        deadline = time.monotonic() + _GRACE_TIME
        for name in self.processes:
            if not self.wait(name, max(deadline - time.monotonic(), 0)):
                self.kill(name)
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def start(self, name: str) -> None:
        program = self._programs[name]
        # One that may outlive its owner must not hold the owner's terminal or pipes open.
        output = sys.stderr if program.lifetime == Lifetime.ENDS_WITH_OWNER else subprocess.DEVNULL
        self.processes[name] = subprocess.Popen(
            program.command,
            env={**os.environ, **program.environment},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=program.descriptors,
            start_new_session=True,  # it hears Ctrl-C only from its owner, and never half-way through its imports
        )

    def is_running(self, name: str) -> bool:
        return name in self.processes and self.processes[name].poll() is None

    def exit_statuses(self) -> dict[str, int]:
        """Of those that have ended."""
        return {name: status for name, process in self.processes.items() if (status := process.poll()) is not None}

    def restart_ended(self) -> Iterator[str]:
        """Call it often. It gives each name once when its process has ended, and starts that again after a pause."""
        for name, status in self.exit_statuses().items():
            if name not in self._restart_at:
                self._restart_at[name] = time.monotonic() + (_REFUSED_PAUSE if status == 2 else RESTART_PAUSE)
                yield name
            elif time.monotonic() >= self._restart_at[name]:
                del self._restart_at[name]
                self.start(name)

    def wait(self, name: str, timeout: float = _GRACE_TIME) -> bool:
        """Whether it has ended within that time (s)."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            if name in self.processes:
                self.processes[name].wait(timeout)
        return not self.is_running(name)

    def kill(self, name: str) -> None:
        if name in self.processes:
            self.processes[name].kill()
            self.processes[name].wait()
