"""Starts a bearing loop: on a bench detached from the caller and its terminal, under a simulator as a child."""

import subprocess

from flywheel_control.config import InputError
from flywheel_control.loop_memory import LoopMemory
from flywheel_control.loop_options import LoopOptions


def start_loop(options: LoopOptions) -> tuple[LoopMemory, subprocess.Popen[str]]:
    """Returns once the loop is answering frames."""
    on_bench = options.owner_pid is None
    command = ["setsid", "--fork"] * on_bench + options.command("bearing_loop")
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    assert process.stderr
    try:
        with process.stderr:
            complaint = process.stderr.read().strip()
    except KeyboardInterrupt:
        process.kill()
        process.wait()
        raise
    if on_bench:
        process.wait()
    if (memory := LoopMemory.attach(options.listen)) is None:
        raise InputError(f"the bearing loop could not start: {complaint}")
    return memory, process
