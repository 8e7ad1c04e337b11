"""What the classifier's network reads: the vehicle's motion without gravity, summarised over the last two seconds."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from flywheel_control.compiled import compiled, copy_into
from flywheel_control.imu import aided_attitude, attitude, kalman, speed_check, vibration
from flywheel_control.imu.attitude import Attitude, Tuning
from flywheel_control.imu.resampling import IMU_PERIOD, IMU_PERIOD_NS
from flywheel_control.imu.speed_check import SpeedCheck
from flywheel_control.imu.vibration import Vibration
from flywheel_control.inference.window import continues
from flywheel_control.records import Array, Record
from flywheel_control.units import GRAVITY, NS_PER_S

CLASSIFIER_PERIOD_NS = 20_000_000

# The channels of the motion. KNOWN is 1, and 0 for the time before the stream began. The window ends with it.
FORWARD, VERTICAL, HEAVE, HOP, ROLL_RATE, PITCH_RATE, YAW_RATE, SIGNIFICANT_SLOPE, KNOWN, SLOPE, SPEED = range(11)
# Where each channel's compression sets in, in its own unit.
_SCALES = np.array([3.0, 1.0, 1.0, 1.0, 0.05, 0.05, 0.05, 0.05, 1.0], np.float32)
_SPEED_SCALE = 3.0

_HEAVE_BANDWIDTH = 2 * math.pi * 2.5  # rad/s. Below lies the body's bounce; above, the wheels' hop and any rattle.
_OFFSET_SAMPLES = (round(1 / IMU_PERIOD), round(8 / IMU_PERIOD))  # the vertical offset's memory, at first and at last
_TURN_MEMORY = 15.0  # s, in which the attitude recovers from a turn

# Samples back from now. The spans widen with age: the newest catch an onset, and the oldest tell how rough the road is.
_SPAN_EDGES = (0, 4, 10, 18, 28, 40, 56, 80, 120, 190, 400)
CLASSIFIER_WINDOW = _SPAN_EDGES[-1]
_LONG_SPANS = ((0, 60), (0, 120), (0, 240), (120, 400))  # for the strength of a swing, whatever its phase
_SPANS = np.array([*pairwise(_SPAN_EDGES), *_LONG_SPANS])
_SHORT_SPANS = len(_SPAN_EDGES) - 1
_SIGNED, _UNSIGNED = (FORWARD, VERTICAL, PITCH_RATE, SIGNIFICANT_SLOPE, KNOWN), (YAW_RATE, SIGNIFICANT_SLOPE)
_STRENGTHS = PITCH_RATE + 1  # the channels up to that one
# The features are three blocks of [span, channel]: signed means, unsigned means and RMS. Two of the speed follow.
_FIRST_UNSIGNED, _FIRST_STRENGTH = _SHORT_SPANS * len(_SIGNED), _SHORT_SPANS * len(_SIGNED + _UNSIGNED)
_WINDOW_FEATURES = _FIRST_STRENGTH + len(_SPANS) * _STRENGTHS


# Nothing but float64, so that a message can carry it. The first is the number of samples.
class FeatureFilters(Record):
    attitude: Attitude = Attitude()
    vertical_offset: float = 0.0
    heave: Array = np.zeros(2)
    vibration: Vibration = Vibration()  # model format 2 has nothing from here on
    speed_check: SpeedCheck = SpeedCheck()
    turned: float = 0.0  # rad, lately


_FORMAT_2_STATE = Attitude.dtype.itemsize // 8 + 3


class Features(NamedTuple):
    stamps_ns: Array
    values: Array  # [stamp, feature]
    speeds: Array  # m/s, as validated, or NaN


class FeatureStream:
    """A network of model format 2 gets the features that it was trained on, which know nothing of the speed."""

    def __init__(self, *, format_2: bool = False) -> None:
        self._window = np.zeros((CLASSIFIER_WINDOW - 1, len(_SCALES)), np.float32)  # scaled, and oldest first
        self._stamp_ns: int | None = None
        self._filters, self._format_2 = FeatureFilters(), format_2

    @property
    def samples(self) -> int:
        """That the filters have taken."""
        return int(self._filters.attitude.samples)

    @property
    def filter_state(self) -> Array:
        """All that is remembered beyond the window."""
        return np.array([self._filters]).view(float)[: _FORMAT_2_STATE if self._format_2 else None]

    @filter_state.setter
    def filter_state(self, values: Array) -> None:
        state = np.array([FeatureFilters()]).view(float)
        state[: len(values)] = values
        self._filters = state.view(FeatureFilters.dtype).view(np.recarray)[0]

    def is_rewound_by(self, stamp_ns: int) -> bool:
        return self._stamp_ns is not None and stamp_ns <= self._stamp_ns

    def add(self, stamps_ns: Array, samples: Array, speeds: Array | None = None) -> Features:
        """Take the next unbroken samples of the resampled stream. Gives the features at the stamps that are due."""
        first_ns, last_ns = int(stamps_ns[0]), self._stamp_ns
        if self.is_rewound_by(first_ns):
            self._filters = FeatureFilters()
        if last_ns is not None and not continues(last_ns, first_ns):
            self._window[:] = 0
            if first_ns > last_ns:
                _skip(self._filters, (first_ns - last_ns) / NS_PER_S)
        self._stamp_ns = int(stamps_ns[-1])
        if self._format_2:
            motion = vehicle_motion(self._filters, samples, None, attitude.FORMAT_2_TUNING)
        else:
            motion = vehicle_motion(self._filters, samples, speeds)
        due_ns, values, validated = _features(self._window, np.ascontiguousarray(stamps_ns, np.int64), motion)
        return Features(due_ns, values[:, :-2] if self._format_2 else values, validated)


def load_compiled_code() -> None:
    """Now, rather than on the first sample or the first gap."""
    stream = FeatureStream()
    for stamp_ns in (1, NS_PER_S):
        stream.add(np.array([stamp_ns]), np.zeros((1, 6)))


@compiled
def _features(window: Array, stamps_ns: Array, motion: Array) -> tuple[Array, Array, Array]:
    """The columns of `Features`. The window moves on to the end of the motion."""
    scaled = np.empty((len(window) + len(motion), len(_SCALES)), np.float32)
    for row in range(len(scaled)):
        for channel, scale in enumerate(_SCALES):
            is_new = row >= len(window)
            scaled[row, channel] = motion[row - len(window), channel] / scale if is_new else window[row, channel]
    for row in range(len(window)):
        copy_into(window[row], scaled[len(motion) + row])

    due = [index for index, stamp_ns in enumerate(stamps_ns) if stamp_ns % CLASSIFIER_PERIOD_NS < IMU_PERIOD_NS]
    due_ns, validated = np.empty(len(due), np.int64), np.empty(len(due), np.float32)
    values = np.zeros((len(due), _WINDOW_FEATURES + 2), np.float32)
    for row, index in enumerate(due):
        due_ns[row], validated[row] = stamps_ns[index], motion[index, SPEED]
        _summarise(scaled[index : index + CLASSIFIER_WINDOW], values[row])
        if math.isfinite(validated[row]):
            values[row, -2], values[row, -1] = 1.0, math.asinh(abs(validated[row]) / _SPEED_SCALE)
    return due_ns, values, validated


@compiled
def _summarise(window: Array, values: Array) -> None:
    for span in range(len(_SPANS)):
        rows = window[len(window) - _SPANS[span, 1] : len(window) - _SPANS[span, 0]]
        if span < _SHORT_SPANS:
            for place, channel in enumerate(_SIGNED):
                values[span * len(_SIGNED) + place] = math.asinh(_mean(rows, channel, False))
            for place, channel in enumerate(_UNSIGNED):
                values[_FIRST_UNSIGNED + span * len(_UNSIGNED) + place] = math.asinh(abs(_mean(rows, channel, False)))
        for channel in range(_STRENGTHS):
            values[_FIRST_STRENGTH + span * _STRENGTHS + channel] = math.asinh(math.sqrt(_mean(rows, channel, True)))


@compiled
def _mean(rows: Array, channel: int, squared: bool) -> float:
    total = 0.0
    for row in range(len(rows)):
        total += rows[row, channel] ** 2 if squared else rows[row, channel]
    return total / len(rows)


def mean_feature(channel: int, span: int, value: float) -> tuple[int, float]:
    """Which feature is a channel's signed mean over a span, counted from the newest; and what it reads for a value."""
    return span * len(_SIGNED) + _SIGNED.index(channel), math.asinh(value / _SCALES[channel])


def vehicle_motion(
    filters: FeatureFilters, samples: Array, speeds: Array | None = None, tuning: Tuning = attitude.TUNING
) -> Array:
    """[sample, channel] for the next samples of the resampled stream, and the vehicle's speed at each."""
    speeds = np.full(len(samples), np.nan) if speeds is None else np.ascontiguousarray(speeds, float)
    return _vehicle_motion(filters, samples, speeds, tuning)


@compiled
def _skip(filters: FeatureFilters, time: float) -> None:
    attitude.skip(filters.attitude.covariance, time)
    speed_check.skip(filters.speed_check, time)


@compiled
def _vehicle_motion(filters: FeatureFilters, samples: Array, speeds: Array, tuning: Tuning) -> Array:
    motion, check, noise = np.ones((len(samples), SPEED + 1), np.float32), filters.speed_check, filters.vibration.noise
    for index, sample in enumerate(samples):
        vibration.update(filters.vibration, sample)
        attitude.update(filters.attitude, tuning, sample, noise[vibration.PITCH_RATE])
        speed_check.update(check, filters.attitude, sample, speeds[index], noise)
        if speed_check.is_aiding(check):
            (x, y, z), slope = attitude.up(check.aided.state), aided_attitude.slope(check.aided)
            variance = kalman.variance(check.aided.covariance, aided_attitude.SLOPE_JACOBIAN)
        else:
            (x, y, z), slope = attitude.up(filters.attitude.state), attitude.slope(filters.attitude)
            variance = kalman.variance(filters.attitude.covariance, attitude.SLOPE_JACOBIAN)
        yaw_rate = sample[3] * x + sample[4] * y + sample[5] * z

        # What may be the filter's own error is neither a ramp nor an explanation for a deceleration.
        filters.turned += (yaw_rate - filters.turned / _TURN_MEMORY) * IMU_PERIOD
        straight, turning = tuning.tilt_variance_per_noise
        variance += (straight + turning * filters.turned**2) * noise[vibration.FORWARD_FORCE] / GRAVITY**2
        significant = math.copysign(math.sqrt(max(slope**2 - tuning.significance**2 * variance, 0.0)), slope)
        forward = sample[0] - GRAVITY * (x - math.sin(slope) + math.sin(significant))

        vertical = sample[2] - GRAVITY * z - filters.vertical_offset
        filters.vertical_offset += vertical / min(_OFFSET_SAMPLES[0] + filters.attitude.samples, _OFFSET_SAMPLES[1])
        hop = vibration.split(filters.heave, vertical, _HEAVE_BANDWIDTH)

        row = motion[index]
        row[FORWARD], row[VERTICAL], row[HEAVE], row[HOP] = forward, vertical, filters.heave[0], hop
        row[ROLL_RATE], row[PITCH_RATE], row[YAW_RATE] = sample[3] - yaw_rate * x, sample[4] - yaw_rate * y, yaw_rate
        row[SIGNIFICANT_SLOPE], row[SLOPE] = significant, slope
        row[SPEED] = speed_check.validated(check, speeds[index], filters.heave[0], yaw_rate)
    return motion
