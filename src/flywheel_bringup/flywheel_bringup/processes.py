"""Runs a graph as child processes, where `ros2 launch` is not used. None outlives the parent."""

import os
import signal
import subprocess
import sys
import time
from typing import Self

from flywheel_bringup.graph import NODE_PREFIX, Graph, environment

_GRACE_TIME = 10.0  # s


class RunningGraph:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        try:
            for node in self._graph.nodes:
                self.start(node.name)
        except BaseException:
            self.__exit__()
            raise
        return self

    def start(self, name: str) -> None:
        (node,) = (node for node in self._graph.nodes if node.name == name)
        # In a session of its own, a node hears Ctrl-C only from us, and never half-way through its imports.
        self.processes[name] = subprocess.Popen(
            [*NODE_PREFIX, *node.command(self._graph.namespace)],
            env=os.environ | environment(self._graph.discovery),
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            start_new_session=True,
        )

    def exit_statuses(self) -> dict[str, int]:
        """Of the nodes that have ended."""
        return {name: status for name, process in self.processes.items() if (status := process.poll()) is not None}

    def __exit__(self, *_: object) -> None:
        handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
        for process in self.processes.values():
            process.terminate()
            process.send_signal(signal.SIGCONT)
        deadline = time.monotonic() + _GRACE_TIME
        for process in self.processes.values():
            try:
                process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        for number, handler in handlers.items():
            signal.signal(number, handler)
