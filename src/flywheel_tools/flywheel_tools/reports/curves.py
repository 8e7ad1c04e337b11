"""What a report draws of a run of any length: thinned as it is gathered, and keeping every peak."""

import numpy as np

from flywheel_control.machine.axes import CHANNEL_COUNT
from flywheel_control.records import Array
from flywheel_sim.driving.course import STEP
from flywheel_sim.plant.trace import ROW

_MOST_BINS = 2000
_MOST_SHADED = 500
_GAP = 0.25  # s, beyond a bin's width, at which a line is broken


class Envelope:
    """The least and the most of each column in bins of time, which widen as the run goes on."""

    def __init__(self, columns: int) -> None:
        self._width, self._times = STEP, np.empty(0)
        self._lows = self._highs = np.empty((0, columns))

    def add(self, times: Array, values: Array) -> None:
        if not len(times):
            return
        times = np.concatenate([self._times, times])
        while len(starts := np.flatnonzero(np.diff(times // self._width, prepend=-np.inf))) > _MOST_BINS:
            self._width *= 2
        self._times = times[starts]
        self._lows = np.minimum.reduceat(np.concatenate([self._lows, values]), starts)
        self._highs = np.maximum.reduceat(np.concatenate([self._highs, values]), starts)

    def lines(self) -> tuple[Array, Array]:
        times = np.repeat(self._times, 2)
        values = np.stack([self._lows, self._highs], axis=1).reshape(len(times), self._lows.shape[1])
        gaps = np.flatnonzero(np.diff(times) > 2 * self._width + _GAP) + 1
        return np.insert(times, gaps, np.nan), np.insert(values, gaps, np.nan, axis=0)


class Curves:
    def __init__(self) -> None:
        self.motion, self.gains, self.displacement, self.currents = (
            Envelope(6),
            Envelope(6),
            Envelope(1),
            Envelope(CHANNEL_COUNT),
        )
        self.orbit = np.empty((0, CHANNEL_COUNT))  # displacements
        self.unjudged = np.empty((0, 2))  # starts and ends

    def add_unjudged(self, spans: Array) -> None:
        self.unjudged = np.concatenate([self.unjudged, spans])
        if len(self.unjudged) > _MOST_SHADED:  # the shortest would be too thin to see
            self.unjudged = self.unjudged[np.argsort(np.diff(self.unjudged)[:, 0])[-_MOST_SHADED:]]

    def add_trace(self, start: float, rows: Array) -> None:
        times = start + np.arange(len(rows)) * ROW
        self.displacement.add(times, rows["offset"][:, None])
        self.currents.add(times, rows["current_envelope"])
        self.orbit = np.concatenate([self.orbit, rows["displacement"]])
        while len(self.orbit) > 2 * _MOST_BINS:  # of each two in a row, the one further out
            pairs = np.pad(self.orbit, ((0, len(self.orbit) % 2), (0, 0))).reshape(-1, 2, CHANNEL_COUNT)
            radii = np.maximum(np.hypot(pairs[..., 0], pairs[..., 1]), np.hypot(pairs[..., 2], pairs[..., 3]))
            self.orbit = pairs[np.arange(len(pairs)), radii.argmax(axis=1)]
