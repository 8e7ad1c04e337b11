"""The bearing loop's process. It uses no ROS, so the rotor stays up whatever happens to the nodes."""

import argparse
import os
import select
import signal
import sys
import threading
from pathlib import Path

import numpy as np

from flywheel_control.compiled import new_record
from flywheel_control.config import InputError
from flywheel_control.controller import SAMPLE, new_controller
from flywheel_control.link_server import serve
from flywheel_control.loop_memory import HEADER, LoopMemory
from flywheel_control.rig import load_rig
from flywheel_control.udp import Address, open_link

_POLL_TIME = 0.05  # s


def run(rig_file: Path, listen: Address, peer: Address, owner_pid: int, cpu: int) -> None:
    owner = os.pidfd_open(owner_pid)
    rig = load_rig(rig_file)
    controller = new_controller(rig)
    serve(-1, controller, new_record(HEADER, stop=True), np.zeros(1, SAMPLE))  # compiles before any frame can queue
    with open_link(listen, peer, _POLL_TIME) as link:
        memory = LoopMemory.create(listen, peer, rig.fingerprint)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(memory.header, "stop", True))
        if cpu >= 0:
            os.sched_setaffinity(0, {cpu})
        server = threading.Thread(target=serve, args=(link.fileno(), controller, memory.header, memory.ring))
        server.start()
        while server.is_alive():
            if select.select([owner], [], [], _POLL_TIME)[0]:
                memory.header.stop = True
        memory.remove()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rig", type=Path, required=True)
    parser.add_argument("--listen", required=True, metavar="HOST:PORT")
    parser.add_argument("--peer", required=True, metavar="HOST:PORT")
    parser.add_argument("--ends-with", type=int, required=True, metavar="PID", help="the process that runs the graph")
    parser.add_argument("--cpu", type=int, default=-1)
    arguments = parser.parse_args()
    try:
        run(
            arguments.rig,
            Address.parse(arguments.listen),
            Address.parse(arguments.peer),
            arguments.ends_with,
            arguments.cpu,
        )
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
