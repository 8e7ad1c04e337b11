"""The causal window of recent samples that a network reads, sample by sample or over a whole recording."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from flywheel_control.imu.resampling import IMU_PERIOD_NS, LONGEST_GAP_NS
from flywheel_control.records import Array

_BATCH = 256  # windows


def continues(last_ns: int | None, stamp_ns: int) -> bool:
    """Whether a sample with this stamp carries a stream on. If not, a window starts afresh."""
    return last_ns is not None and 0 < stamp_ns - last_ns <= LONGEST_GAP_NS


class Window:
    """The last samples of the resampled stream. The first sample stands in for the time before it."""

    def __init__(self, length: int) -> None:
        self._length, self._offsets = length, np.arange(length)
        self._samples = np.empty((0, 0), np.float32)
        self.stamp_ns: int | None = None
        self.unbroken = 0  # how many samples have come without one missing

    def add(self, stamps_ns: Array, samples: Array) -> None:
        """Take the next unbroken samples."""
        first_ns = int(stamps_ns[0])
        if continues(self.stamp_ns, first_ns):
            earlier = self._samples[1 - self._length :]
        else:
            earlier = np.tile(samples[0], (self._length - 1, 1))
        self._samples = np.concatenate([earlier, samples], dtype=np.float32)
        self.unbroken = len(samples) + (self.unbroken if self.stamp_ns == first_ns - IMU_PERIOD_NS else 0)
        self.stamp_ns = int(stamps_ns[-1])

    def after(self, indices: Array) -> Array:
        """[index, sample, channel], oldest first: the windows that end with these of the samples just added."""
        return self._samples.take(indices[:, None] + self._offsets, axis=0)


class Backlog:
    """Samples that arrive one by one, held until the network is due, since a batch costs hardly more than a sample."""

    def __init__(self, period_ns: int) -> None:
        self._period_ns, self._rows = period_ns, list[tuple[Any, ...]]()

    def add(self, stamp_ns: int, *values: Any) -> Iterator[list[Array]]:
        """Gives the columns of each unbroken run that is now complete, with the stamps first."""
        if self._rows and stamp_ns != self._rows[-1][0] + IMU_PERIOD_NS:
            yield self._take()
        self._rows.append((stamp_ns, *values))
        if is_due(stamp_ns, self._period_ns):
            yield self._take()

    def _take(self) -> list[Array]:
        rows, self._rows = self._rows, []
        return [np.array(column) for column in zip(*rows, strict=True)]


def in_batches(indices: Array) -> list[Array]:
    return [indices[first : first + _BATCH] for first in range(0, len(indices), _BATCH)]


def is_due(stamp_ns: int | Array, period_ns: int) -> bool | Array:
    """Whether a network that runs once a period runs on this sample. By stamp, so that a replay chooses alike."""
    return stamp_ns % period_ns < IMU_PERIOD_NS
