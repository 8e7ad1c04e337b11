"""Finds samples in which a channel is frozen, zeroed or clipped, by comparing each channel with its own behaviour.

A value that repeats is no fault in itself: a coarse sensor at rest and a noiseless simulation both hold theirs. It is
one where the channel has just been moving too much for so many repeats to be chance.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flywheel_control.imu.resampling import LONGEST_GAP_NS
from flywheel_control.records import Array

SOUND, CLIPPED, FROZEN, ZEROED = range(4)

_CONTEXT = 50  # samples beside a run of equal values, which show how the channel moves
_SHORTEST_RUN, _CHANCE = 8, 1e-9
_OVERLAP = 500  # samples before and after those that are being judged
_NOISY = 0.25  # of a channel's changes reverse its direction; two thirds do in white noise
_AWAKE = 0.9  # of a working sensor's samples differ from the one before
_JUMP = 10  # times a channel's usual change
_PILE = 3  # times as many samples as at the values next to it
_STANDING = 0.02  # m/s², a standard deviation that a moving vehicle exceeds


class Judged(NamedTuple):
    stamps_ns: Array
    samples: Array
    speeds: Array
    findings: Array  # the worst of each sample's channels


def judged(blocks: Iterator[tuple[Array, Array, Array]]) -> Iterator[Judged]:
    channels = [_Channel(column) for column in range(6)]
    stamps_ns, samples, findings, given = np.empty(0, np.int64), np.empty((0, 6)), np.empty((0, 6), np.uint8), 0
    speeds = np.empty(0)
    for new_ns, new, new_speeds in blocks:
        speeds = np.append(speeds, new_speeds)
        stamps_ns, samples = np.concatenate([stamps_ns, new_ns]), np.concatenate([samples, new])
        findings = np.concatenate([findings, np.zeros(new.shape, np.uint8)])
        if len(finite := np.flatnonzero((np.abs(samples) < 1e9).all(axis=1))) > 2:
            whole = stamps_ns[finite], samples[finite]
            for column, channel in enumerate(channels):
                findings[finite, column] = channel.judge(*whole, findings[finite, column])
        end = max(len(samples) - _OVERLAP, given)
        yield Judged(stamps_ns[given:end], samples[given:end], speeds[given:end], findings[given:end].max(axis=1))
        first = max(end - _OVERLAP, 0)
        stamps_ns, samples, speeds, findings = stamps_ns[first:], samples[first:], speeds[first:], findings[first:]
        given = end - first
    yield Judged(stamps_ns[given:], samples[given:], speeds[given:], findings[given:].max(axis=1))


class _Channel:
    def __init__(self, column: int) -> None:
        self._column = column
        self._resolution = np.inf
        self._has_rested = False  # it has held a value without being at fault
        self._noiseless = np.nan  # that value, if all channels held theirs: a simulation may return to it

    def judge(self, stamps_ns: Array, samples: Array, earlier: Array) -> Array:
        """A finding for each sample. The first samples have `earlier` ones, which carry a long run on."""
        values = samples[:, self._column]
        changes = np.diff(values)
        self._resolution = min(self._resolution, np.abs(changes[changes != 0]).min(initial=np.inf))
        starts = np.flatnonzero(np.append(True, changes != 0))
        lengths = np.diff(starts, append=len(values))
        levels, findings = values[starts], np.maximum.reduceat(earlier, starts)
        stuck = np.where(levels == 0, ZEROED, FROZEN)

        for run in np.flatnonzero((lengths >= _SHORTEST_RUN) & (findings < FROZEN)):
            start, end = starts[run], starts[run] + lengths[run]
            if start > _SHORTEST_RUN:
                is_stuck = self._has_stopped(changes[max(start - _CONTEXT, 0) : start], lengths[run])
            else:  # a sensor that wakes up late has nothing before the run
                after, forces = changes[end : end + _CONTEXT], np.diff(samples[end : end + _CONTEXT, :3], axis=0)
                is_awake = _is_noise(after) and min(np.mean(after != 0), np.mean(forces != 0)) > _AWAKE
                is_stuck = is_awake and self._has_stopped(after, lengths[run])
            if is_stuck and levels[run] != self._noiseless and not self._is_in_dead_band(samples[start:end]):
                findings[run] = stuck[run]
            elif not self._has_rested:
                self._has_rested = True
                self._noiseless = levels[run] if (samples[start:end] == samples[start]).all() else np.nan

        is_sound = np.repeat(findings < FROZEN, lengths)
        if usual := float(np.median(np.abs(changes[is_sound[1:]]))) if is_sound[1:].any() else 0.0:
            # A signal passes through zero. A driver that has nothing to report jumps there, and back.
            jumps = np.abs(np.diff(levels, prepend=np.inf, append=np.inf)) > _JUMP * usual
            findings[(levels == 0) & jumps[:-1] & jumps[1:] & (lengths < _SHORTEST_RUN)] = ZEROED
            is_brief = np.abs(stamps_ns[starts + lengths - 1] - stamps_ns[starts]) < LONGEST_GAP_NS
            for rail in _rails(values[np.repeat(findings != ZEROED, lengths)]):
                if (lengths[levels == rail] > 1).any():
                    findings[levels == rail] = np.where(is_brief, CLIPPED, FROZEN)[levels == rail]
        return np.repeat(findings, lengths)

    def _has_stopped(self, changes: Array, length: int) -> bool:
        """Whether a run of this length is too long for a channel that makes these changes next to it."""
        repeats = (np.count_nonzero(changes == 0) + 3) / (len(changes) + 3)
        is_varying = np.abs(changes[:-1]).mean() > self._resolution and repeats ** (length - 1) < _CHANCE
        return bool(is_varying and (_is_noise(changes) or not self._has_rested))

    def _is_in_dead_band(self, samples: Array) -> bool:
        """Some gyroscopes report exactly zero while they stand still."""
        return (
            self._column >= 3
            and not samples[:, self._column].any()
            and np.ptp(samples[:, :3], axis=0).max() > 0
            and samples[:, :3].std(axis=0).max() < _STANDING
        )


def _is_noise(changes: Array) -> bool:
    signs = np.sign(changes[changes != 0])
    return len(signs) > _SHORTEST_RUN and bool(np.mean(signs[1:] != signs[:-1]) > _NOISY)


def _rails(values: Array) -> list[float]:
    """The extremes at which samples pile up. A signal that is not clipped gets rarer towards its extremes."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < _CONTEXT:
        return []
    ends = ((levels[0], counts[0], counts[1:4]), (levels[-1], counts[-1], counts[-4:-1]))
    return [level for level, count, beside in ends if level != 0 and count >= _PILE * beside.mean()]
