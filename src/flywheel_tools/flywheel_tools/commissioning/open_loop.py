"""Sends planned currents over the link, for a rotor on its backup bearings. The spin permit is never set."""

import math
import socket
import time

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.files.config import InputError
from flywheel_control.link import udp
from flywheel_control.link.frames import (
    AMPLIFIER_FAULT,
    COMMAND_DTYPE,
    COMMAND_MAGIC,
    ENABLE_AMPLIFIERS,
    SENSOR_BYTES,
    SENSOR_DTYPE,
    SENSOR_MAGIC,
)
from flywheel_control.machine.axes import CHANNEL_COUNT
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import RPM
from flywheel_tools.terminal.errors import RunError

PATIENCE = 20.0  # s without a frame
_CHUNK = 0.1  # s between looks at the rotor
_TURNING = 2.0  # rad/s


class OpenLoop:
    def __init__(self, rig: Rig, connection: socket.socket) -> None:
        self._rig, self._connection = rig, connection
        self._current = np.zeros(CHANNEL_COUNT)
        self.largest_current = 0.0

    def rest(self, duration: float) -> Array:
        """With the amplifiers off."""
        self._current = np.zeros(CHANNEL_COUNT)
        return self._play(np.zeros((self.samples(duration), CHANNEL_COUNT)), enable=False)

    def switch_off(self) -> None:
        """If the link has gone, the bench does so by itself."""
        commands = np.zeros(self.samples(0.01), COMMAND_DTYPE)
        commands["magic"] = COMMAND_MAGIC
        _exchange(self._connection.fileno(), commands, np.zeros(len(commands), SENSOR_DTYPE))

    def move_to(self, current: Array, duration: float) -> None:
        self.play(np.linspace(self._current, current, self.samples(duration)))

    def hold(self, duration: float) -> Array:
        return self.play(np.tile(self._current, (self.samples(duration), 1)))

    def play(self, currents: Array) -> Array:
        """Sends one row of `currents` [sample, channel] for each frame, and returns those frames."""
        self._current = currents[-1]
        self.largest_current = max(self.largest_current, float(np.abs(currents).max()))
        return self._play(currents, enable=True)

    def samples(self, duration: float) -> int:
        return round(duration / self._rig.period)

    def _play(self, currents: Array, *, enable: bool) -> Array:
        commands = np.zeros(len(currents), COMMAND_DTYPE)
        commands["magic"], commands["flag_bits"] = COMMAND_MAGIC, ENABLE_AMPLIFIERS * enable
        most = self._rig.amplifier.continuous_current_a
        commands["current"] = np.clip(currents, -most, most)
        frames, done, heard_at = np.zeros(len(currents), SENSOR_DTYPE), 0, time.monotonic()
        while done < len(frames):
            chunk = slice(done, done + self.samples(_CHUNK))
            count = _exchange(self._connection.fileno(), commands[chunk], frames[chunk])
            if count:
                self._check(frames[done : done + count])
                done, heard_at = done + count, time.monotonic()
            elif time.monotonic() - heard_at > PATIENCE:
                raise RunError(f"no sensor frames for {PATIENCE:g} s; check --listen and --peer")
        return frames

    def _check(self, frames: Array) -> None:
        if len(frames) < self.samples(_CHUNK) / 2:
            return
        steps = (np.diff(frames["angle"]) + math.pi) % (2 * math.pi) - math.pi
        by_angle, by_signal = np.nansum(steps) / (len(steps) * self._rig.period), np.median(frames["speed"])
        if abs(by_angle) > _TURNING or abs(by_signal) > max(_TURNING, 0.1 * self._rig.motor.landing_speed_rpm * RPM):
            raise InputError("the rotor is turning, and this check needs it at rest. `flywheel bench` catches it")
        if (frames["flag_bits"] & AMPLIFIER_FAULT).all():
            raise RunError("the bench reports an amplifier fault")


@compiled
def _exchange(descriptor: int, commands: Array, frames: Array) -> int:
    """Returns how many frames got their command, which is fewer than asked if the socket timed out."""
    done = 0
    while done < len(frames):
        length = udp.receive(descriptor, frames[done : done + 1], True)
        if length < 0:
            break
        if length == SENSOR_BYTES and frames[done].magic == SENSOR_MAGIC:
            commands[done].sequence = frames[done].sequence
            udp.send(descriptor, commands[done : done + 1])
            done += 1
    return done
