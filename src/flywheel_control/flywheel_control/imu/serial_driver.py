"""A WT901 on a serial port: finds its baud rate, configures it, reads it, and comes back after unplugging.

A WT901BLE is only read, and is sent nothing: its registers are not the WT901's.
"""

import contextlib
import re
import termios
import time

import serial

from flywheel_control.imu import wt901
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S

_OTHER_BAUDS = (230400, 57600, 38400, 19200, 4800, 460800, 921600)
_READ_TIMEOUT = 0.02  # s
_LISTEN_TIME = 0.35  # s, a few frames at the factory's 10 Hz
_SILENCE = 1.0  # s
_RETRY_PAUSE = 0.25  # s
_FAST_ENOUGH = 150  # samples a second
_WIDE_BAND = (wt901.BANDWIDTH, wt901.BANDWIDTH_94_HZ)  # the factory's 20 Hz would blunt a bump's first jolt


def _write(port: serial.Serial, *commands: tuple[int, int]) -> None:
    for register, value in ((wt901.KEY, wt901.UNLOCK), *commands):
        port.write(wt901.command(register, value))
        time.sleep(1.1 * wt901.COMMAND_PAUSE)


def _count(heard: bytes) -> tuple[int, int]:
    """A WT901's frames and samples."""
    samples = (parser := wt901.Parser()).feed(heard)
    return parser.frames, len(samples)


def _is_ble(heard: bytes) -> bool:
    """Two headers a frame apart. A WT901's values recur after multiples of 11 bytes instead."""
    return re.search(b"%b.{18}%b" % (wt901.BLE_MOTION, wt901.BLE_MOTION), heard, re.DOTALL) is not None


class SerialImu:
    def __init__(self, device: str) -> None:
        self.device = device
        self.problem: str | None = "not connected yet"
        self.connections = 0
        self.parser: wt901.Parser | wt901.BleParser = wt901.Parser()
        self.stamper = wt901.Stamper()
        self._port: serial.Serial | None = None
        self._last_sample_time = 0.0
        self._attempts = 0

    @property
    def is_ble(self) -> bool:
        return isinstance(self.parser, wt901.BleParser)

    def read(self) -> list[tuple[int, Array]]:
        """The new samples, stamped in wall time (ns). Waits briefly, or a few seconds while connecting."""
        try:
            if self._port is None:
                self._connect()
                return []
            samples = self.parser.feed(self._drain(self._port))
            if samples:
                self._last_sample_time = time.monotonic()
            elif time.monotonic() - self._last_sample_time > _SILENCE:
                self._disconnect("the IMU has fallen silent")
            held_ns = round(self.stamper.period * NS_PER_S) if self.is_ble else 0  # until the next frame's header
            return self.stamper.stamp(samples, time.time_ns() - held_ns)
        except (OSError, termios.error) as error:
            self._disconnect(str(error.args[-1]))
            time.sleep(_RETRY_PAUSE)
            return []

    def _connect(self) -> None:
        """Each attempt tries the two likely baud rates and one of the rest, so that the node stays responsive."""
        self._port = port = serial.Serial(
            self.device, wt901.WORKING_BAUD, timeout=_READ_TIMEOUT, write_timeout=1, exclusive=True
        )
        # A USB adapter otherwise holds bytes back for up to 16 ms. A port without that setting refuses.
        with contextlib.suppress(ValueError, NotImplementedError):
            port.set_low_latency_mode(True)
        self._attempts += 1
        for baud in (wt901.WORKING_BAUD, wt901.FACTORY_BAUD, _OTHER_BAUDS[self._attempts % len(_OTHER_BAUDS)]):
            port.baudrate = baud
            heard, skipped_bytes = self._listen(port), self.parser.skipped_bytes
            frames, samples = _count(heard)
            if _is_ble(heard):  # first, since its values can pass for a WT901's frames
                self.parser = wt901.BleParser()
            elif frames >= 2:
                self.parser = wt901.Parser()
                if baud != wt901.WORKING_BAUD or samples < _FAST_ENOUGH * _LISTEN_TIME or frames > 2 * samples + 2:
                    self._configure(port, baud)
                else:  # its flash wears, so nothing is saved; but the stream does not show the bandwidth
                    _write(port, _WIDE_BAND)
            else:
                continue
            port.reset_input_buffer()
            self.problem, self._last_sample_time, self.parser.skipped_bytes = None, time.monotonic(), skipped_bytes
            self.connections += 1
            return
        self._disconnect("no WT901 frames on this port")

    def _configure(self, port: serial.Serial, baud: int) -> None:
        settings = (wt901.CONTENT, wt901.FORCE_AND_RATE_ONLY), _WIDE_BAND, (wt901.RATE, wt901.RATE_200_HZ)
        _write(port, *settings, (wt901.BAUD, wt901.BAUD_115200), (wt901.SAVE, 0))
        if baud == wt901.WORKING_BAUD:
            return
        # Some firmware changes its baud rate at once, and so missed the save. Other firmware waits for a power cycle.
        port.baudrate = wt901.WORKING_BAUD
        if _count(self._listen(port))[0] >= 2:
            _write(port, (wt901.SAVE, 0))
        else:
            port.baudrate = baud

    def _listen(self, port: serial.Serial) -> bytes:
        port.reset_input_buffer()
        heard, end = b"", time.monotonic() + _LISTEN_TIME
        while time.monotonic() < end:
            heard += self._drain(port)
        return heard

    @staticmethod
    def _drain(port: serial.Serial) -> bytes:
        data = port.read(1)
        while waiting := port.in_waiting if len(data) < 1 << 20 else 0:
            data += port.read(waiting)
        return data

    def _disconnect(self, problem: str) -> None:
        if self._port is not None:
            self._port.close()
        self._port, self.problem = None, problem
