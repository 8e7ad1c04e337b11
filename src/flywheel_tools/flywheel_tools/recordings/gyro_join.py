"""Gives each sample of the accelerometer its angular rates, where the gyroscope has rows or a stream of its own.

Live pairing makes a sample at either sensor's stamps. A recording keeps the accelerometer's, and so its true rate.
"""

from collections.abc import Iterator

import numpy as np

from flywheel_control.records import Array

_MOST_WAITING = 2_000_000  # gyroscope samples
_REACH = (0.05, 0.25)  # s; three of the gyroscope's periods, within these bounds. Further off, the rates are missing


class GyroJoin:
    def __init__(self, own_stream: Iterator[tuple[Array, Array]] | None) -> None:
        """Blocks are times (s) and samples, with NaN for an absent sensor."""
        self._stream, self._read_to = own_stream, -np.inf
        self._times, self._rates = np.empty(0), np.empty((0, 3))

    def fill(self, times: Array, samples: Array) -> Array:
        """Fills in the rates. Gives which rows to keep: all but the gyroscope's own."""
        reads = sensors_read(samples)
        if np.count_nonzero(np.diff(reads[:, 0])) > len(reads) / 10 and (reads[:, 0] != reads[:, 1]).mean() > 0.99:
            samples[~reads.repeat(3, axis=1)] = np.nan  # the sensors take turns, and the absent one is written as 0
        times, lacking, end = times.astype(float), np.isnan(samples[:, 3:]).all(axis=1), _end(times)
        keep: Array = np.asarray(lacking | ~np.isnan(samples[:, :3]).all(axis=1))
        self._add(times, samples)
        while self._stream and self._read_to < end + 1 and (block := next(self._stream, None)):
            self._add(*block)
            self._read_to = _end(block[0])
        if lacking.any() and len(self._times) > 1:
            samples[lacking, 3:] = self._at(times[lacking])
        passed = np.searchsorted(self._times, end - 1)
        self._times, self._rates = self._times[passed:], self._rates[passed:]
        return keep

    def _add(self, times: Array, samples: Array) -> None:
        usable = np.isfinite(times) & np.isfinite(samples[:, 3:]).all(axis=1)
        times = np.append(self._times, times[usable].astype(float))
        rates = np.vstack([self._rates, samples[usable, 3:]])
        order = np.argsort(times, kind="stable")[-_MOST_WAITING:]
        self._times, self._rates = times[order], rates[order]

    def _at(self, times: Array) -> Array:
        rates = np.stack([np.interp(times, self._times, axis) for axis in self._rates.T], axis=1)
        after = np.searchsorted(self._times, times).clip(1, len(self._times) - 1)
        distance = np.abs(self._times[[after - 1, after]] - times).min(axis=0)
        rates[~(distance <= np.clip(3 * np.median(np.diff(self._times)), *_REACH))] = np.nan
        return rates


def sensors_read(samples: Array) -> Array:
    """[row, sensor]: whether it is there, and reads other than 0."""
    return np.asarray(np.nan_to_num(samples).reshape(-1, 2, 3).any(axis=2))


def _end(times: Array) -> float:
    """About the last time, whatever a stray stamp says."""
    return float(np.median(known[-9:])) if len(known := times[np.isfinite(times)]) else -np.inf
