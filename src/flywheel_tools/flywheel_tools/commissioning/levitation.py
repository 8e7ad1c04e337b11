"""Gives commissioning a steadily levitated rotor: that of the running loop, or one that a loop of our own lifts."""

import contextlib
import functools
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from flywheel_bringup.bench import Bench, say
from flywheel_control.core.supervisor import Request
from flywheel_control.files.config import InputError, save
from flywheel_control.link.udp import Address
from flywheel_control.machine.rig import Rig
from flywheel_control.runtime.clients import DirectLoop
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_control.runtime.operator_requests import describe
from flywheel_tools.commissioning.frequency_response import Measurement, measure
from flywheel_tools.commissioning.open_loop import PATIENCE
from flywheel_tools.commissioning.running_loop import play
from flywheel_tools.terminal.errors import RunError

_SETTLED_TIME = 0.5  # s of bench time
_SETTLED_SPEED = 1.0  # rad/s of change in that time
_MOST_UNSTEADY = 10  # such times


def settled_loop(listen: Address, peer: Address, rig: Rig) -> LoopMemory | None:
    if memory := LoopMemory.attach(listen):
        memory.check_serves(rig.digest, peer)
        if not memory.status().wanted_up:
            raise InputError(f"the rotor is {describe(memory.status())}; call the levitate service first")
        _wait_until_settled(memory, rig)
    return memory


@contextlib.contextmanager
def own_loop(listen: Address, peer: Address, rig: Rig, *, may_spin: bool = True) -> Iterator[LoopMemory]:
    """It lifts the rotor, and afterwards lets it slow down and lands it."""
    if LoopMemory.attach(listen):
        raise InputError(f"another loop has started on {listen}")
    with tempfile.TemporaryDirectory() as folder:
        save(file := Path(folder, "rig.yaml"), rig, "The rig that is being commissioned.")
        bench = Bench(listen, peer, imu="link", rig=str(file))
        options = bench.loop_options.model_copy(update={"may_spin": may_spin})
    say("The rotor lifts off now, and lands afterwards.")
    loop = DirectLoop(options)
    try:
        loop.ask(Request.LEVITATE)
        _wait_until_settled(loop.memory, rig)
        yield loop.memory
    finally:
        bench.stop(loop.memory)
        del loop  # which frees the mailbox for the next loop, though an exception keeps this frame


def measured_on(memory: LoopMemory, rig: Rig) -> Measurement:
    return measure(rig, memory.status, functools.partial(play, memory))


def _wait_until_settled(memory: LoopMemory, rig: Rig) -> None:
    speed, unsteady_checks = -np.inf, 0
    while True:
        until, deadline = memory.written + _SETTLED_TIME / rig.period, time.monotonic() + PATIENCE
        while memory.written < until:
            if time.monotonic() > deadline:
                raise RunError(f"no sensor frames for {PATIENCE:g} s; check --listen and --peer")
            time.sleep(0.02)
        status = memory.status()
        before, speed, unsteady_checks = speed, float(status.speed), unsteady_checks + (not status.steady)
        if not status.wanted_up or unsteady_checks > _MOST_UNSTEADY:
            raise RunError(f"the rotor does not levitate steadily: {describe(status)}. Try --landed first")
        if status.steady and abs(speed - before) < _SETTLED_SPEED:
            return
        if status.too_fast and status.permitted_speed > 0:
            raise RunError(f"the motor is asked for more than the loop permits: {describe(status)}")
