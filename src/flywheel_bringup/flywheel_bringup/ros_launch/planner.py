"""The program that the launch files run on the interpreter that built this package.

`planner plan …` checks a launch and claims its graph. It sends the plan and the locks through its standard input,
which is a socket. `planner land …` sees a bench's stop through.
"""

import json
import os
import shutil
import signal
import socket
import sys
import tempfile
from pathlib import Path

from flywheel_bringup.notices import say, show_slow_work
from flywheel_bringup.ros_launch.plan import ACCEPTED, REFUSED
from flywheel_bringup.ros_launch.plans import bench_of, make_plan
from flywheel_bringup.ros_launch.settings import Settings
from flywheel_control.files.config import InputError
from flywheel_control.runtime.library import use_library
from flywheel_control.runtime.loop_memory import LoopMemory


def _plan(launch_file: str, given: str, pushed_namespace: str, folder: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that a child that is compiling ends too
    tempfile.tempdir = folder
    show_slow_work()
    locks = []
    try:
        plan = make_plan(launch_file, Settings(launch_file, json.loads(given), pushed_namespace))
        reply, locks = ACCEPTED + plan.to_json().encode(), _held_locks()
    except (InputError, OSError) as error:
        reply = REFUSED + str(error).encode(errors="replace")
    try:
        socket.send_fds(socket.socket(fileno=sys.stdin.fileno()), [reply], locks)
    except BrokenPipeError:  # the launcher has been killed
        shutil.rmtree(folder, ignore_errors=True)
    sys.stdout.flush()
    os._exit(0)  # the temporary files are for the nodes, and the launcher removes them


def _held_locks() -> list[int]:
    files = {int(link.name): link.resolve() for link in Path("/proc/self/fd").iterdir()}
    return [number for number, file in files.items() if file.suffix == ".lock"]


def _land(given: str, memory: str = "") -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    use_library()
    try:
        known = LoopMemory(os.fdopen(int(memory), "r+b")) if memory else None
        bench_of(Settings("bench", json.loads(given))).stop(known)
    except InputError as error:
        say(str(error))
        sys.exit(2)


def main() -> None:
    match sys.argv[1:]:
        case ["plan", launch_file, given, pushed_namespace, folder]:
            _plan(launch_file, given, pushed_namespace, folder)
        case ["land", given, *memory]:
            _land(given, *memory)
        case _:
            sys.exit("The launch files run this program. Try `ros2 launch flywheel_bringup sim.launch.py`.")


if __name__ == "__main__":
    main()
