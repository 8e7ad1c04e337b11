"""Rainflow counting of a signal that comes in pieces. Between pieces only the residue is kept."""

from collections.abc import Sequence

import numpy as np
from pylife.stress.rainflow import FourPointDetector, LoopValueRecorder

from flywheel_control.records import Array


class Rainflow:
    def __init__(self, residue: Sequence[float] = ()) -> None:
        self.residue = np.array(residue, float)  # the turning points that no cycle has closed, and the last value

    def add(self, values: Array) -> Array:
        """The ranges of the cycles that these values close. Those that are not finite are passed over."""
        signal = np.concatenate([self.residue, values[np.isfinite(values)]])
        signal = signal[np.diff(signal, prepend=np.inf) != 0]
        if len(signal) < 3:
            self.residue = signal
            return np.empty(0)
        recorder = LoopValueRecorder()
        self.residue = np.array(FourPointDetector(recorder).process(signal).residuals)
        return np.abs(np.subtract(recorder.values_to, recorder.values_from))

    @property
    def half_cycles(self) -> Array:
        """The ranges of the residue, each of which counts half."""
        return np.abs(np.diff(self.residue))
