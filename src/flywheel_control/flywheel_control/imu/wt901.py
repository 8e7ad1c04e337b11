"""The serial protocol of the WitMotion WT901: frames, commands, and stamps for samples that carry no time."""

import math
import struct

import numpy as np

from flywheel_control.records import Array
from flywheel_control.units import GRAVITY, NS_PER_S

FRAME_BYTES = 11
FRAME_START = 0x55
ACCELERATION, ANGULAR_RATE = 0x51, 0x52
UNITS = {ACCELERATION: 16 * GRAVITY / 32768, ANGULAR_RATE: math.radians(2000) / 32768}  # per count

# The WT901BLE's frames: a header, and then acceleration, angular rate and angle, or the reply to a register read.
BLE_FRAME_BYTES = 20
BLE_MOTION, BLE_REPLY = b"\x55\x61", b"\x55\x71"
_SAMPLE_UNITS = np.repeat([UNITS[ACCELERATION], UNITS[ANGULAR_RATE]], 3)

# Registers, and the values that we want in them.
SAVE, CONTENT, RATE, BAUD, BANDWIDTH, KEY = 0x00, 0x02, 0x03, 0x04, 0x1F, 0x69
UNLOCK = 0xB588
FORCE_AND_RATE_ONLY, RATE_200_HZ, BAUD_115200, BANDWIDTH_94_HZ = 0x06, 0x0B, 0x06, 0x02
FACTORY_BAUD, WORKING_BAUD = 9600, 115200
COMMAND_PAUSE = 0.1  # s


def command(register: int, value: int) -> bytes:
    return struct.pack("<BBBH", 0xFF, 0xAA, register, value)


def frame(kind: int, counts: tuple[int, int, int]) -> bytes:
    body = struct.pack("<BB4h", FRAME_START, kind, *counts, 0)
    return body + bytes([sum(body) & 0xFF])


class Parser:
    """Finds frames in a byte stream, and pairs each acceleration with the angular rate that directly follows it."""

    def __init__(self) -> None:
        self.frames = self.skipped_bytes = 0
        self._buffer = b""
        self._force: list[float] | None = None

    def feed(self, data: bytes) -> list[Array]:
        buffer, start, samples = self._buffer + data, 0, []
        while len(buffer) - start >= FRAME_BYTES:
            first, kind, x, y, z, _, checksum = struct.unpack_from("<BB4hB", buffer, start)
            if first != FRAME_START or kind & 0xF0 != 0x50 or sum(buffer[start : start + 10]) & 0xFF != checksum:
                start += 1
                self.skipped_bytes += 1
                self._force = None  # the next rate may belong to another sample
                continue
            start += FRAME_BYTES
            self.frames += 1
            if kind == ACCELERATION:
                self._force = [count * UNITS[kind] for count in (x, y, z)]
            elif kind == ANGULAR_RATE and self._force:
                samples.append(np.array([*self._force, *(count * UNITS[kind] for count in (x, y, z))]))
                self._force = None
        self._buffer = buffer[start:]
        return samples


class BleParser:
    """Finds a WT901BLE's frames. They have no checksum, so each counts only once the next header follows it."""

    def __init__(self) -> None:
        self.frames = self.skipped_bytes = 0
        self._buffer, self._in_step = b"", False

    def feed(self, data: bytes) -> list[Array]:
        buffer, start, samples, headers = self._buffer + data, 0, [], (BLE_MOTION, BLE_REPLY)
        while len(buffer) >= (end := start + BLE_FRAME_BYTES) + 2:
            is_framed = buffer.startswith(headers, start) and buffer.startswith(headers, end)
            # A steady value that reads as a header recurs in every frame too, so no search may end on such a frame.
            self._in_step = is_framed and (self._in_step or not any(h in buffer[start + 2 : end] for h in headers))
            if not self._in_step:
                start += 1
                self.skipped_bytes += 1
                continue
            self.frames += 1
            if buffer.startswith(BLE_MOTION, start):
                samples.append(np.array(struct.unpack_from("<6h", buffer, start + 2)) * _SAMPLE_UNITS)
            start = end
        self._buffer = buffer[start:]
        return samples


class Stamper:
    """Spreads the samples of each read over the time since the last. The sensor's true rate is not its nominal one."""

    STALE = 0.1  # s; a backlog older than this is dropped, so that the stream never lags

    def __init__(self) -> None:
        self.period = 1 / 200
        self.stale_samples = 0
        self._last_ns = self._since_ns = self._count = 0

    def stamp(self, samples: list[Array], now_ns: int) -> list[tuple[int, Array]]:
        if not samples:
            return []
        self._count += len(samples)
        if (elapsed := (now_ns - self._since_ns) / NS_PER_S) >= 1 or elapsed < 0:
            if 0 < elapsed < 2:
                self.period = elapsed / self._count
            self._since_ns, self._count = now_ns, 0
        fresh = samples[-max(round(self.STALE / self.period), 1) :]
        self.stale_samples += len(samples) - len(fresh)

        # Keep to the sensor's rhythm through the jitter of reads, but never run ahead of the clock or far behind it.
        step = self.period * NS_PER_S
        expected = self._last_ns + step * len(fresh)
        newest = (
            now_ns if abs(now_ns - expected) > 4 * step else min(now_ns, round(expected + 0.1 * (now_ns - expected)))
        )
        if newest > self._last_ns:
            step = min(step, (newest - self._last_ns) / len(fresh))
        self._last_ns = newest
        return [(newest - round(step * (len(fresh) - 1 - index)), sample) for index, sample in enumerate(fresh)]
