"""A second bearing loop, compiled and waiting, which takes over the socket and the state when the first one dies."""

import os
import sys
import time

from flywheel_control.loop_memory import LoopMemory
from flywheel_control.loop_options import LoopOptions
from flywheel_control.loop_process import LoopProcess, warm_up


def main() -> None:
    link, memory_file, parent = map(int, sys.argv[2:])
    memory = LoopMemory(os.fdopen(memory_file, "r+b"))
    process = LoopProcess(LoopOptions.from_command_line(), link, memory)
    warm_up()
    memory.header.standby_pid = os.getpid()
    while not memory.header.loop_pid:
        if os.getppid() != parent:  # the first loop died before it was ready
            return
        time.sleep(0.001)
    process.start_serving()
    process.run()


if __name__ == "__main__":
    main()
