"""The causal window of recent samples that a network reads, live and over a whole recording."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from flywheel_control.compiled import Array
from flywheel_control.imu import IMU_PERIOD_NS, LONGEST_GAP_NS


class Window:
    """The last samples of the even stream, oldest first. The first sample stands in for the time before it."""

    def __init__(self, length: int, channels: int) -> None:
        self.samples = np.zeros((length, channels), np.float32)
        self._stamp_ns: int | None = None

    def continues(self, stamp_ns: int) -> bool:
        """Whether a sample with this stamp carries the stream on. If not, adding it starts the window afresh."""
        return self._stamp_ns is not None and 0 < stamp_ns - self._stamp_ns <= LONGEST_GAP_NS

    def add(self, stamp_ns: int, sample: Array) -> None:
        if self.continues(stamp_ns):
            self.samples[:-1] = self.samples[1:]
            self.samples[-1] = sample
        else:
            self.samples[:] = sample
        self._stamp_ns = stamp_ns


def all_windows(stream: Array, length: int) -> Array:
    """A view [sample, length, channel] of what a Window holds after each sample of an unbroken stream."""
    padded = np.pad(stream.astype(np.float32), ((length - 1, 0), (0, 0)), mode="edge")
    return sliding_window_view(padded, length, axis=0).transpose(0, 2, 1)


def is_due(stamp_ns: int | Array, period_ns: int) -> bool | Array:
    """Whether a network that runs once a period runs on this sample. By stamp, so that a replay chooses alike."""
    return stamp_ns % period_ns < IMU_PERIOD_NS
