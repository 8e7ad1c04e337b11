"""Gives commissioning a steadily levitated rotor: that of the running loop, or one that a loop of our own lifts."""

import contextlib
import functools
import itertools
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from flywheel_bringup.bench import Bench
from flywheel_bringup.notices import say
from flywheel_control.core.faults import Fault, labels
from flywheel_control.core.status import Status
from flywheel_control.core.supervisor import Request, is_down
from flywheel_control.files.config import InputError, save
from flywheel_control.link import udp
from flywheel_control.link.frames import ENABLE_AMPLIFIERS, SENSOR_BYTES, SENSOR_DTYPE, core_identity
from flywheel_control.link.udp import Address, open_link
from flywheel_control.machine.identity import digest
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.runtime.clients import DirectLoop
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_control.runtime.operator_requests import describe
from flywheel_control.units import RPM
from flywheel_tools.commissioning.first_lift import NotHeldError, ringing_frequency
from flywheel_tools.commissioning.frequency_response import Measurement, measure
from flywheel_tools.commissioning.open_loop import PATIENCE
from flywheel_tools.commissioning.running_loop import POLL_TIME, play
from flywheel_tools.terminal.errors import RunError

_LOOK_TIME, _SETTLED_TIME = 0.05, 0.5  # s of bench time
_SETTLED_SPEED = 1.0  # rad/s of change in that time
_MOST_UNSTEADY = 10  # such times
_CAUTIOUS_TIME = 4.0  # s, for a lightly damped mode that is unstable to grow out of the noise
_TURNING = 2.0  # rad/s
_FAULTS_OF_A_FAILED_LIFT = (
    1 << Fault.TOUCHDOWN | 1 << Fault.DISPLACEMENT_SENSOR
)  # a rattle looks like a sensor's spikes
_NO_FRAMES = f"no sensor frames for {PATIENCE:g} s; check --listen and --peer"


def settled_loop(listen: Address, peer: Address, rig: Rig) -> LoopMemory | None:
    if memory := LoopMemory.attach(listen):
        memory.check_serves(digest(rig), peer)
        if not memory.status().wanted_up:
            raise InputError(f"the rotor is {describe(memory.status())}; call the levitate service first")
        _wait_until_settled(memory, rig)
    return memory


class OwnLoops:
    """One after another. Each lifts the rotor, and afterwards lets it slow down and lands it."""

    def __init__(self, listen: Address, peer: Address, filed: Rig) -> None:
        """`filed` is the user's rig, for which the bench's firmware core stays made."""
        self._listen, self._peer, self._firmware_identity = listen, peer, core_identity(filed)
        self._last: Status | None = None  # as the last loop ended
        self._resets = False  # the faults that the last one latched, in a failure at rest

    def is_turning(self) -> bool:
        """By the bench's next frame, which gets no reply."""
        with open_link(self._listen, self._peer, POLL_TIME) as link:
            frames, deadline = np.zeros(1, SENSOR_DTYPE), time.monotonic() + PATIENCE
            while udp.receive(link.fileno(), frames, True) != SENSOR_BYTES:
                if time.monotonic() > deadline:
                    raise RunError(_NO_FRAMES)
        return not abs(frames["speed"][0]) < _TURNING

    def measure(self, rig: Rig, may_spin: bool) -> Measurement:
        with self._lifting(rig, may_spin) as memory:
            try:
                _wait_until_settled(memory, rig)
                return measured_on(memory, rig)
            except RunError as error:
                samples, status = memory.samples(0, memory.written), memory.status()
                if not _is_harmless(rig, status, samples):
                    raise
                failure = NotHeldError(str(error), ringing_frequency(rig, samples))
        self._resets = True
        raise failure

    @contextlib.contextmanager
    def levitated(self, rig: Rig) -> Iterator[LoopMemory]:
        with self._lifting(rig, may_spin=True) as memory:
            _wait_until_settled(memory, rig)
            yield memory

    @contextlib.contextmanager
    def _lifting(self, rig: Rig, may_spin: bool) -> Iterator[LoopMemory]:
        if LoopMemory.attach(self._listen):
            raise InputError(f"another loop has started on {self._listen}")
        if self._last and not is_down(int(self._last.state)):
            raise RunError(f"the last loop ended before the rotor had landed: {describe(self._last)}")
        with tempfile.TemporaryDirectory() as folder:
            save(file := Path(folder, "rig.yaml"), rig, "The rig that is being commissioned.")
            bench = Bench(self._listen, self._peer, imu="link", rig=str(file))
            options = bench.loop_options.model_copy(
                update={"may_spin": may_spin, "firmware_identity": self._firmware_identity}
            )
        say("The rotor lifts off now, and lands afterwards.")
        loop = DirectLoop(options)
        try:
            latched = int(loop.status().faults.latched)
            if self._resets and latched and not latched & ~_FAULTS_OF_A_FAILED_LIFT:
                say(f"Resetting what the last attempt latched: {', '.join(labels(latched))}.")
                loop.ask(Request.RESET_FAULT)
                _run_for(loop.memory, rig, _LOOK_TIME)
            self._resets = False
            loop.ask(Request.LEVITATE)
            yield loop.memory
        finally:
            self._last = (bench.stop(loop.memory) or loop.memory).status()
            del loop  # which frees the mailbox for the next loop, though an exception keeps this frame


def measured_on(memory: LoopMemory, rig: Rig) -> Measurement:
    return measure(rig, memory.status, functools.partial(play, memory))


def _is_harmless(rig: Rig, status: Status, samples: Array) -> bool:
    """Whether the rotor was lifted and stayed slow, with no fault but those that an unstable loop causes."""
    is_slow = (samples["speed"] <= rig.motor.landing_speed_rpm * RPM).all()
    was_lifted = (samples["command"]["flag_bits"] & ENABLE_AMPLIFIERS).any()
    return bool(was_lifted and is_slow and not int(status.faults.latched) & ~_FAULTS_OF_A_FAILED_LIFT)


def _wait_until_settled(memory: LoopMemory, rig: Rig) -> None:
    speed, unsteady_checks = -np.inf, 0
    for checks in itertools.count(1):
        rang = memory.status().faults.counts[Fault.RINGING]
        for _ in range(round(_SETTLED_TIME / _LOOK_TIME)):
            status = _run_for(memory, rig, _LOOK_TIME)
            if rig.cautious and status.faults.counts[Fault.RINGING] > rang:
                raise RunError("a resonance grows on the cautious controller")
            if not status.wanted_up:
                break
        before, speed, unsteady_checks = speed, float(status.speed), unsteady_checks + (not status.steady)
        if not status.wanted_up or unsteady_checks > _MOST_UNSTEADY:
            raise RunError(f"the rotor does not levitate steadily: {describe(status)}. Try --landed first")
        is_watched = not rig.cautious or checks * _SETTLED_TIME >= _CAUTIOUS_TIME
        if status.steady and abs(speed - before) < _SETTLED_SPEED and is_watched:
            return
        if status.too_fast and status.permitted_speed > 0:
            raise RunError(f"the motor is asked for more than the loop permits: {describe(status)}")


def _run_for(memory: LoopMemory, rig: Rig, seconds: float) -> Status:
    """Of bench time."""
    until, deadline = memory.written + seconds / rig.period, time.monotonic() + PATIENCE
    while memory.written < until:
        if time.monotonic() > deadline:
            raise RunError(_NO_FRAMES)
        time.sleep(POLL_TIME / 4)
    return memory.status()
