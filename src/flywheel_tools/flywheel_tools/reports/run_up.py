"""Spectra and the once-a-turn displacement against rotor speed, gathered from a run piece by piece."""

from typing import NamedTuple

import numpy as np

from flywheel_control.machine.axes import LOWER_X, UPPER_X
from flywheel_control.records import Array

WINDOW = 0.2  # s. Windows overlap by half.

_SPEED_BINS = 250  # up to the top speed
_FEWEST_SPEEDS = 20  # that make a run-up
_FEWEST_TURNS = 2  # in a window
_FEWEST_SAMPLES = 16  # in a window


class AtSpeed(NamedTuple):
    speed_rpm: float
    spectrum: Array  # m, amplitudes of upper x, at multiples of 1/WINDOW
    once_a_turn: Array  # m, of upper and lower x: the complex A of Re(A·exp(i·angle))


class RunUp:
    """Where a speed is passed more than once, the larger amplitudes are kept."""

    def __init__(self, top_speed_rpm: float) -> None:
        self._bin_width = top_speed_rpm / _SPEED_BINS
        self._by_bin: dict[int, AtSpeed] = {}
        self._rest = np.empty((5, 0))  # the samples of the next window, so far
        self._weights = np.empty(0)

    def speeds(self) -> list[AtSpeed]:
        """In rising order. None, unless the run was a run-up or a run-down."""
        return [self._by_bin[key] for key in sorted(self._by_bin)] if len(self._by_bin) >= _FEWEST_SPEEDS else []

    def add(self, times: Array, displacement: Array, speed_rpm: Array, angle: Array) -> None:
        samples = np.hstack([self._rest, [times, speed_rpm, angle, displacement[UPPER_X], displacement[LOWER_X]]])
        if not len(self._weights) and samples.shape[1] >= _FEWEST_SAMPLES:
            period = max(float(np.median(np.diff(samples[0]))), 1e-5)
            window = np.hanning(max(round(WINDOW / period), _FEWEST_SAMPLES))
            self._weights = 2 * window / window.sum()  # so that a sine gives its amplitude
        first, length = 0, len(self._weights)
        while length and first + length <= samples.shape[1]:
            self._add_window(samples[:, first : first + length])
            first += length // 2
        self._rest = samples[:, first:].copy()

    def _add_window(self, samples: Array) -> None:
        times, speeds, angle, displacement = samples[0], samples[1], samples[2], samples[3:]
        speed = abs(float(speeds[len(speeds) // 2]))
        is_unbroken = abs(times[-1] - times[0] - WINDOW) <= 1.5 * WINDOW / len(times)
        if not (is_unbroken and speed / 60 * WINDOW >= _FEWEST_TURNS and speed < 2 * _SPEED_BINS * self._bin_width):
            return
        key = int(speed / self._bin_width)
        earlier = self._by_bin.get(key)
        if (earlier and speeds[0] == speeds[-1]) or not np.isfinite(samples).all():
            return  # hours at one speed are no part of a run-up
        weighted = (displacement - displacement.mean(axis=1, keepdims=True)) * self._weights
        found = AtSpeed(speed, np.abs(np.fft.rfft(weighted[0])), weighted @ np.exp(-1j * angle))
        if earlier:
            larger = max(earlier, found, key=lambda each: np.abs(each.once_a_turn).max())
            found = larger._replace(spectrum=np.maximum(earlier.spectrum, found.spectrum))
        self._by_bin[key] = found
