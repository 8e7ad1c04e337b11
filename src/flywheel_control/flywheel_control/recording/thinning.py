"""Chooses which of the loop's samples a compact recording keeps.

The samples are mostly sensor noise, which no compression shrinks. So only stretches are kept whole, and of the time
between them the frames at which a displacement or a current peaks.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from flywheel_control.core.supervisor import State
from flywheel_control.machine.axes import FIRST_CHANNEL
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

_AFTER_LIFT_OFF = 10.0  # s, for which the first stretch goes on
_MARGIN = 0.5  # s, before and after a change of state or of the latched faults
_PEAK_MARGIN = 0.1  # s, before and after the largest displacement so far. Noise alone brings a new one now and then.
_BLOCK_TIME = 0.1  # s, of which the peaks are kept
_BYTES_PER_SAMPLE = 100  # in a bag, with the other topics' share


class Piece(NamedTuple):
    first: int  # counted from the loop's start
    end: int
    samples: Array  # all from `first` up to `end`, or only the peaks
    is_whole: bool


class Thinning:
    """For one loop. A block that may yet come to lie before an event is held back."""

    def __init__(self, rig: Rig, start_bytes: float) -> None:
        """`start_bytes` bounds the first stretch, since a rotor may lie landed for hours."""
        self._centre = np.array(rig.displacement_sensor.centre_m, np.float32)
        self._after_lift_off, self._margin, self._peak_margin, self._block = (
            round(time / rig.period) for time in (_AFTER_LIFT_OFF, _MARGIN, _PEAK_MARGIN, _BLOCK_TIME)
        )
        self._start_end, self._event_end = round(start_bytes / _BYTES_PER_SAMPLE), 0
        self._held: deque[Piece] = deque()
        self._condition: tuple[int, int] | None = None  # the state and the latched faults
        self._largest = np.zeros(2)  # displacement so far: radial and axial

    def add(self, first: int, samples: Array) -> list[Piece]:
        """What can be written now, in order."""
        if first and self._condition is None:  # without the loop's first sample, no current can be worked out again
            self._start_end = 0
        pieces: list[Piece] = []
        for block in np.array_split(samples, -(-len(samples) // self._block)) if len(samples) else ():
            end = first + len(block)
            if (block["state"] == State.LIFTING).any():
                self._start_end = min(self._start_end, first + self._after_lift_off)
            margin = max(self._margin * self._changes_condition(block), self._peak_margin * self._goes_further(block))
            if margin:
                self._event_end = max(self._event_end, end + margin)
                self._hold_whole(since=first - margin)
            self._held.append(Piece(first, end, block, is_whole=first < max(self._start_end, self._event_end)))
            while self._held and (self._held[0].is_whole or self._held[0].end <= end - self._margin):
                piece = self._held.popleft()
                pieces.append(piece if piece.is_whole else self._thinned(piece))
            first = end
        return pieces

    def finish(self) -> list[Piece]:
        """What is held back, whole."""
        self._hold_whole(since=0)
        pieces, self._held = list(self._held), deque()
        return pieces

    def _hold_whole(self, since: int) -> None:
        self._held = deque(piece._replace(is_whole=piece.is_whole or piece.end > since) for piece in self._held)

    def _changes_condition(self, block: Array) -> bool:
        states, faults, before = block["state"], block["latched_faults"], self._condition
        self._condition = int(states[-1]), int(faults[-1])
        return before is None or bool(((states != before[0]) | (faults != before[1])).any())

    def _goes_further(self, block: Array) -> bool:
        """Than the levitated rotor has ever gone."""
        counts = np.isin(block["state"], (State.LEVITATING, State.SPINNING_DOWN)) & ~block["held"]
        upper, lower, axial = self._displacements(block["frame"])[counts].max(axis=0, initial=0)
        before, self._largest = self._largest, np.maximum(self._largest, [max(upper, lower), axial])
        return bool((self._largest > before).any())

    def _thinned(self, piece: Piece) -> Piece:
        frames = piece.samples["frame"]
        currents = np.maximum.reduceat(np.abs(_finite(frames["current"])), FIRST_CHANNEL, axis=1)
        rows = np.union1d(self._displacements(frames).argmax(axis=0), currents.argmax(axis=0))
        return piece._replace(samples=piece.samples[rows])

    def _displacements(self, frames: Array) -> Array:
        """Squared, [sample, bearing]."""
        with np.errstate(all="ignore"):  # frames may hold anything
            return _finite(np.add.reduceat((frames["displacement"] - self._centre) ** 2, FIRST_CHANNEL, axis=1))


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0)
