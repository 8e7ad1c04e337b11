"""A WT901 on a pseudo-terminal. It starts as it leaves the factory, and minds the baud rate as a real one does."""

import contextlib
import os
import struct
import termios
import tty
from pathlib import Path

import numpy as np

from flywheel_control.files.config import InputError
from flywheel_control.imu import wt901
from flywheel_control.records import Array

_BAUDS = {0x02: wt901.FACTORY_BAUD, wt901.BAUD_115200: wt901.WORKING_BAUD}
_RATES = {0x06: 10.0, wt901.RATE_200_HZ: 180.0}  # Hz; users report about 180 at the nominal 200
_KNOWN_VALUES = {wt901.BAUD: list(_BAUDS), wt901.RATE: list(_RATES)}
_FACTORY = {wt901.CONTENT: 0x1E, wt901.RATE: 0x06, wt901.BAUD: 0x02}
_UNLOCKED_TIME = 10.0  # s


def check_device_path(path: Path) -> None:
    """Only the dead link of an earlier emulator is replaced."""
    try:
        if path.exists() or (path.is_symlink() and path.readlink().parent != Path("/dev/pts")):
            raise InputError(f"{path}: already exists")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


class Wt901Emulator:
    def __init__(self, path: Path) -> None:
        """`path` becomes a link to the device."""
        self.saved, self.saves = dict(_FACTORY), 0
        self._path, self._master = path, -1
        self.plug_in()

    def plug_in(self) -> None:
        if self._master >= 0:
            return
        check_device_path(self._path)
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        try:
            self._path.unlink(missing_ok=True)
            self._path.symlink_to(os.ttyname(self._slave))
        except OSError as error:
            raise InputError(f"{self._path}: {error.strerror}") from error
        self.registers, self._unlocked_until, self._next_time, self._received = dict(self.saved), -1.0, 0.0, b""

    def unplug(self) -> None:
        """What was not saved is forgotten."""
        if self._master >= 0:
            if self._path.is_symlink():
                self._path.unlink()
            os.close(self._master)
            os.close(self._slave)
            self._master = -1

    def step(self, time: float, sample: Array) -> None:
        """Obey what has arrived, and send `sample` if one is due."""
        if self._master < 0:
            return
        baud = _BAUDS[self.registers[wt901.BAUD]]
        in_tune = termios.tcgetattr(self._slave)[4] == getattr(termios, f"B{baud}")
        with contextlib.suppress(BlockingIOError):
            self._received += os.read(self._master, 4096) * in_tune
        self._obey(time)
        if time < self._next_time:
            return
        data = b"".join(
            wt901.frame(kind, _counts(kind, sample))
            for kind in range(0x50, 0x58)
            if self.registers[wt901.CONTENT] >> (kind - 0x50) & 1
        )
        interval = max(1 / _RATES[self.registers[wt901.RATE]], 10 * len(data) / baud)  # it slows down to fit
        self._next_time = max(self._next_time + interval, time - 0.05)
        with contextlib.suppress(BlockingIOError):
            os.write(self._master, data if in_tune else bytes(len(data)))

    def _obey(self, time: float) -> None:
        while (start := self._received.find(b"\xff\xaa")) >= 0 and len(self._received) >= start + 5:
            register, value = struct.unpack_from("<BH", self._received, start + 2)
            self._received = self._received[start + 5 :]
            if (register, value) == (wt901.KEY, wt901.UNLOCK):
                self._unlocked_until = time + _UNLOCKED_TIME
            elif time > self._unlocked_until:
                continue
            elif register == wt901.SAVE:
                self.saved, self.saves = dict(self.registers), self.saves + 1
            elif value in _KNOWN_VALUES.get(register, [value]):
                self.registers[register] = value
        self._received = self._received[-4:]


def _counts(kind: int, sample: Array) -> tuple[int, int, int]:
    if kind not in wt901.UNITS:
        return 0, 0, 0
    values = sample[:3] if kind == wt901.ACCELERATION else sample[3:]
    x, y, z = np.clip(np.round(values / wt901.UNITS[kind]), -32768, 32767).astype(int).tolist()
    return x, y, z
