"""A recording's samples and speeds on the uniformly resampled stream."""

import numpy as np

from flywheel_control.imu.resampling import EvenSamples, Resampler
from flywheel_control.records import Array


def resampled(resampler: Resampler, stamps_ns: Array, samples: Array, speeds: Array) -> tuple[EvenSamples, Array]:
    """A uniform sample has the speed of the raw one that completes it."""
    parts = []
    for rows in np.split(np.arange(len(stamps_ns)), np.flatnonzero(np.diff(stamps_ns) < 0) + 1):
        even = resampler.add(stamps_ns[rows], samples[rows])
        parts.append((*even, speeds[rows][np.searchsorted(stamps_ns[rows], even.completed_ns)]))
    *columns, even_speeds = map(np.concatenate, zip(*parts, strict=True))
    return EvenSamples(*columns), even_speeds
