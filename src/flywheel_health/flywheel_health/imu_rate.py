"""A slow IMU reaches the stress model linearly interpolated, which attenuates the mount's resonance.

At 50 Hz and 12 Hz the gain is sinc²(12/50) = 0.82, and the damage goes with its cube. An equaliser restores it.
"""

import math

import numpy as np

from flywheel_control.imu.resampling import IMU_PERIOD, EvenSamples
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S

SLOWEST_IMU = 0.021  # s between samples; beyond it, too much of the stress is lost to restore

_RESONANCE = 12.0  # Hz, of wheels and of most mounts
_STRAIGHT = 1e-7  # m/s² of second difference
_LEAST_SAMPLES, _LEAST_STRAIGHT = 50, 0.15


def raw_period(even: EvenSamples) -> float | None:
    """The usual time (s) between the raw samples that completed these, if there are enough to tell."""
    steps_ns = np.diff(np.unique(even.completed_ns))
    return float(np.median(steps_ns)) / NS_PER_S if len(steps_ns) > 2 else None


def interpolated_period(samples: Array) -> float:
    """The time (s) between the raw samples behind a resampled stream, from its corners. NaN if it shows none."""
    forces = samples[:, :3]
    is_moving = np.abs(np.diff(forces[1:], axis=0)).max(axis=1) > _STRAIGHT
    is_corner = np.abs(np.diff(forces, 2, axis=0)).max(axis=1) > _STRAIGHT
    is_corner = is_corner[is_moving | is_corner]
    if len(is_corner) < _LEAST_SAMPLES or not 0 < is_corner.mean() < 1 - _LEAST_STRAIGHT:
        return math.nan
    # A raw sample bends the line at one tick, or at the two around it.
    lengths = np.diff(np.flatnonzero(np.diff(is_corner, prepend=False, append=False)))[::2]
    return IMU_PERIOD * len(is_corner) / float(np.ceil(lengths / 2).sum())


def equalised(samples: Array, before: Array, raw_period: float) -> Array:
    """Three taps, which undo sinc² at the resonance and delay by one sample. `before` are the two last samples."""
    if not raw_period > 1.1 * IMU_PERIOD:
        return samples
    lost = 1 / np.sinc(_RESONANCE * min(raw_period, SLOWEST_IMU)) ** 2 - 1
    joined = np.vstack([before, samples])
    return joined[1:-1] - lost / (2 * math.sin(math.pi * _RESONANCE * IMU_PERIOD)) ** 2 * np.diff(joined, 2, axis=0)
