"""What the classifier's network reads: the vehicle's motion without gravity, summarised over the last two seconds."""

import math
from itertools import pairwise

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.imu import attitude
from flywheel_control.imu.attitude import Attitude
from flywheel_control.imu.resampling import IMU_PERIOD
from flywheel_control.inference.window import Window, in_batches, is_due
from flywheel_control.records import Array, Record
from flywheel_control.units import GRAVITY, NS_PER_S

CLASSIFIER_PERIOD_NS = 20_000_000

# The channels of the motion. KNOWN is 1, and 0 for the time before the stream began.
FORWARD, VERTICAL, HEAVE, HOP, ROLL_RATE, PITCH_RATE, YAW_RATE, SLOPE, KNOWN = range(9)
# Where each channel's compression sets in, in its own unit.
_SCALES = np.array([3.0, 1.0, 1.0, 1.0, 0.05, 0.05, 0.05, 0.05, 1.0], np.float32)

_HEAVE_BANDWIDTH = 2 * math.pi * 2.5  # rad/s. Below lies the body's bounce; above, the wheels' hop and any rattle.
_OFFSET_SAMPLES = (round(1 / IMU_PERIOD), round(8 / IMU_PERIOD))  # the vertical offset's memory, at first and at last

# Samples back from now. The spans widen with age: the newest catch an onset, and the oldest tell how rough the road is.
_SPAN_EDGES = (0, 4, 10, 18, 28, 40, 56, 80, 120, 190, 400)
CLASSIFIER_WINDOW = _SPAN_EDGES[-1]
_LONG_SPANS = ((0, 60), (0, 120), (0, 240), (120, 400))  # for the strength of a swing, whatever its phase
_AGE = np.arange(CLASSIFIER_WINDOW)[::-1]
_STRENGTH_MEANS = np.array(
    [((new <= _AGE) & (old > _AGE)) / (old - new) for new, old in (*pairwise(_SPAN_EDGES), *_LONG_SPANS)], np.float32
)
_SPAN_MEANS = _STRENGTH_MEANS[: -len(_LONG_SPANS)]
_SIGNED, _UNSIGNED = [FORWARD, VERTICAL, PITCH_RATE, SLOPE, KNOWN], [YAW_RATE, SLOPE]
_STRENGTHS = slice(FORWARD, PITCH_RATE + 1)
_FEATURES = len(_SPAN_MEANS) * len(_SIGNED + _UNSIGNED) + len(_STRENGTH_MEANS) * _STRENGTHS.stop


# Nothing but float64, so that a message can carry it. The first is the number of samples.
class FeatureFilters(Record):
    attitude: Attitude = Attitude()
    vertical_offset: float = 0.0
    heave: float = 0.0
    heave_rate: float = 0.0


class FeatureStream:
    def __init__(self) -> None:
        self._window = Window(CLASSIFIER_WINDOW, blank=np.zeros(len(_SCALES), np.float32))
        self._filters = FeatureFilters()

    @property
    def filter_state(self) -> Array:
        """All that is remembered beyond the window."""
        return np.array([self._filters]).view(float)

    @filter_state.setter
    def filter_state(self, values: Array) -> None:
        self._filters = np.array(values, float).view(FeatureFilters.dtype).view(np.recarray)[0]

    def is_rewound_by(self, stamp_ns: int) -> bool:
        return self._window.stamp_ns is not None and stamp_ns <= self._window.stamp_ns

    def add(self, stamps_ns: Array, samples: Array) -> tuple[Array, Array]:
        """Take the next unbroken samples of the resampled stream. Gives the stamps that are due, and their features."""
        first_ns, last_ns = int(stamps_ns[0]), self._window.stamp_ns
        if self.is_rewound_by(first_ns):
            self._filters = FeatureFilters()
        elif last_ns is not None and not self._window.continues(first_ns):
            attitude.skip(self._filters.attitude, (first_ns - last_ns) / NS_PER_S)
        self._window.add(stamps_ns, vehicle_motion(self._filters, samples) / _SCALES)
        due = np.flatnonzero(is_due(stamps_ns, CLASSIFIER_PERIOD_NS))
        batches = [_features(self._window.after(batch)) for batch in in_batches(due)]
        return stamps_ns[due], np.concatenate(batches) if batches else np.empty((0, _FEATURES), np.float32)


def _features(windows: Array) -> Array:
    means, strengths = _SPAN_MEANS @ windows, np.sqrt(_STRENGTH_MEANS @ windows[..., _STRENGTHS] ** 2)
    parts = (means[..., _SIGNED], np.abs(means[..., _UNSIGNED]), strengths)
    return np.arcsinh(np.concatenate([part.reshape(len(windows), -1) for part in parts], axis=1))


def mean_feature(channel: int, span: int, value: float) -> tuple[int, float]:
    """Which feature is a channel's signed mean over a span, counted from the newest; and what it reads for a value."""
    return span * len(_SIGNED) + _SIGNED.index(channel), math.asinh(value / _SCALES[channel])


@compiled
def vehicle_motion(filters: FeatureFilters, samples: Array) -> Array:
    """[sample, channel] for the next samples of the resampled stream."""
    motion = np.ones((len(samples), KNOWN + 1), np.float32)
    for index, sample in enumerate(samples):
        attitude.update(filters.attitude, sample)
        x, y, z = attitude.up(filters.attitude)
        yaw_rate = sample[3] * x + sample[4] * y + sample[5] * z

        vertical = sample[2] - GRAVITY * z - filters.vertical_offset
        filters.vertical_offset += vertical / min(_OFFSET_SAMPLES[0] + filters.attitude.samples, _OFFSET_SAMPLES[1])
        hop = vertical - filters.heave - math.sqrt(2) * filters.heave_rate / _HEAVE_BANDWIDTH
        filters.heave_rate += _HEAVE_BANDWIDTH**2 * hop * IMU_PERIOD
        filters.heave += filters.heave_rate * IMU_PERIOD

        row = motion[index]
        row[FORWARD], row[VERTICAL], row[HEAVE], row[HOP] = sample[0] - GRAVITY * x, vertical, filters.heave, hop
        row[ROLL_RATE], row[PITCH_RATE], row[YAW_RATE] = sample[3] - yaw_rate * x, sample[4] - yaw_rate * y, yaw_rate
        row[SLOPE] = attitude.slope(filters.attitude)
    return motion
