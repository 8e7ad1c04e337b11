"""A WT901 on a serial port: finds its baud rate, configures it, reads it, and comes back after unplugging."""

import termios
import time

import serial

from flywheel_control import wt901
from flywheel_control.compiled import Array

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


class SerialImu:
    def __init__(self, device: str) -> None:
        self.device = device
        self.problem: str | None = "not connected yet"
        self.connections = 0
        self.parser, self.stamper = wt901.Parser(), wt901.Stamper()
        self._port: serial.Serial | None = None
        self._last_sample_time = 0.0
        self._attempts = 0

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
            return self.stamper.stamp(samples, time.time_ns())
        except (OSError, termios.error) as error:
            self._disconnect(str(error.args[-1]))
            time.sleep(_RETRY_PAUSE)
            return []

    def _connect(self) -> None:
        """Each attempt tries the two likely baud rates and one of the rest, so that the node stays responsive."""
        self._port = port = serial.Serial(
            self.device, wt901.WORKING_BAUD, timeout=_READ_TIMEOUT, write_timeout=1, exclusive=True
        )
        self._attempts += 1
        for baud in (wt901.WORKING_BAUD, wt901.FACTORY_BAUD, _OTHER_BAUDS[self._attempts % len(_OTHER_BAUDS)]):
            port.baudrate = baud
            frames, samples = self._listen(port)
            if frames >= 2:
                if baud != wt901.WORKING_BAUD or samples < _FAST_ENOUGH * _LISTEN_TIME or frames > 2 * samples + 2:
                    self._configure(port, baud)
                else:  # its flash wears, so nothing is saved; but the stream does not show the bandwidth
                    _write(port, _WIDE_BAND)
                port.reset_input_buffer()
                self.problem, self._last_sample_time = None, time.monotonic()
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
        if self._listen(port)[0] >= 2:
            _write(port, (wt901.SAVE, 0))
        else:
            port.baudrate = baud

    def _listen(self, port: serial.Serial) -> tuple[int, int]:
        port.reset_input_buffer()
        parser, samples, end = wt901.Parser(), 0, time.monotonic() + _LISTEN_TIME
        while time.monotonic() < end:
            samples += len(parser.feed(self._drain(port)))
        return parser.frames, samples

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
