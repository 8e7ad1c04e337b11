"""The spectrum of the newest displacements."""

import numpy as np
from scipy.signal import welch

from flywheel_control.machine.axes import FIRST_CHANNEL
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S

SAMPLES = 8192  # three segments, which overlap by half
_SEGMENT, _FEWEST = 4096, 512  # samples
_LONGEST_GAP = 10  # sample periods, over which lost frames are interpolated


def amplitude_spectrum(times_ns: Array, displacements: Array) -> tuple[Array, Array] | None:
    """Frequencies (Hz), and for each bearing the peak amplitude (m) of a sine in the larger of its channels.

    It covers the samples since the last outage, and is None if those are too few.
    """
    ages = (times_ns[-1:].astype(float) - times_ns) / NS_PER_S
    usable = np.isfinite(displacements).all(axis=1) & (ages >= 0)  # a restarted bench's earlier frames seem newer
    ages, kept = np.unique(ages[usable], return_index=True)
    if len(ages) < _FEWEST:
        return None
    steps = np.diff(ages)
    period = float(np.median(steps))
    oldest = ages[np.argmax(np.append(steps, np.inf) > _LONGEST_GAP * period)]
    grid = ages[0] + period * np.arange(min(round((oldest - ages[0]) / period) + 1, SAMPLES))
    if len(grid) < _FEWEST:
        return None
    uniform = [np.interp(grid, ages, channel) for channel in displacements[usable][kept].T]
    segment = min(len(grid), _SEGMENT)
    # Padded to twice its length, a Hann window reads a sine between two lines at most 4 % low.
    frequency, power = welch(np.array(uniform), 1 / period, nperseg=segment, nfft=2 * segment, scaling="spectrum")
    amplitude = np.maximum.reduceat(np.sqrt(2 * power), FIRST_CHANNEL).T
    return frequency[2:], amplitude[2:]  # from one period in a segment
