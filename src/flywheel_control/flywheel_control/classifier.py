"""Names the driving mode from the even IMU stream: causal features, a small network, and a debouncer."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from flywheel_control.attitude import (
    ATTITUDE,
    FORWARD,
    PITCH_RATE,
    ROLL_RATE,
    SLOPE,
    VERTICAL,
    YAW_RATE,
    vehicle_motion,
)
from flywheel_control.compiled import Array, new_record
from flywheel_control.modes import Mode
from flywheel_control.network import Network
from flywheel_control.window import Window, all_windows, is_due

CLASSIFIER_FILE = "classifier.onnx"
CLASSIFIER_PERIOD_NS = 20_000_000

# Samples back from now. The spans widen with age: the newest catch an onset, and the oldest tell how rough the road is.
_SPAN_EDGES = (0, 4, 10, 18, 28, 40, 56, 80, 120, 190, 400)
_WINDOW = _SPAN_EDGES[-1]
_AGE = np.arange(_WINDOW)[::-1]
_SPAN_MEANS = np.array([((new <= _AGE) & (old > _AGE)) / (old - new) for new, old in pairwise(_SPAN_EDGES)], np.float32)

# Where each channel's compression sets in, in its own unit.
_SCALES = np.zeros(6, np.float32)
_SCALES[[FORWARD, VERTICAL, ROLL_RATE, PITCH_RATE, YAW_RATE, SLOPE]] = 3.0, 1.0, 0.05, 0.05, 0.05, 0.05

_CONFIDENT = 0.7
# Answers in a row before the mode changes. An event is named quickly and let go slowly.
_ANSWERS_TO_ENTER = {Mode.CRUISE: 8, Mode.BUMP: 3, Mode.TURN: 3, Mode.RAMP: 3, Mode.BRAKE: 2}
_ANSWERS_TO_END_BUMP = 20  # the rear wheels are usually still to come
_LEAST_ANSWERS_IN_EVENT = 12


def features(windows: Array) -> Array:
    """[window, feature] from windows of `vehicle_motion`."""
    scaled = windows / _SCALES
    means = _SPAN_MEANS @ scaled
    strengths = np.sqrt(_SPAN_MEANS @ scaled[..., [VERTICAL, ROLL_RATE, PITCH_RATE]] ** 2)
    signed, unsigned = means[..., [FORWARD, VERTICAL, PITCH_RATE, SLOPE]], np.abs(means[..., [YAW_RATE, SLOPE]])
    return np.arcsinh(np.concatenate([signed, unsigned, strengths], axis=-1)).reshape(len(windows), -1)


def stream_features(stamps_ns: Array, samples: Array) -> tuple[Array, Array]:
    """The stamps at which the classifier runs on an unbroken stream, and its features there."""
    windows = all_windows(vehicle_motion(new_record(ATTITUDE), samples), _WINDOW)
    due = np.flatnonzero(is_due(stamps_ns, CLASSIFIER_PERIOD_NS))
    batches = np.array_split(due, len(due) // 256 + 1)
    return stamps_ns[due], np.concatenate([features(windows[batch]) for batch in batches])


class Debouncer:
    def __init__(self) -> None:
        self.mode = self._candidate = Mode.CRUISE
        self._answers_for_candidate = self._answers_in_mode = 0

    def add(self, probabilities: Array) -> Mode:
        likeliest = Mode(int(probabilities.argmax()))
        candidate = likeliest if probabilities[likeliest] >= _CONFIDENT else self.mode
        self._answers_for_candidate = self._answers_for_candidate + 1 if candidate == self._candidate else 1
        self._candidate = candidate
        self._answers_in_mode += 1
        ends_bump = (self.mode, candidate) == (Mode.BUMP, Mode.CRUISE)
        needed = _ANSWERS_TO_END_BUMP if ends_bump else _ANSWERS_TO_ENTER[candidate]
        settled = self.mode == Mode.CRUISE or self._answers_in_mode >= _LEAST_ANSWERS_IN_EVENT
        if candidate != self.mode and settled and self._answers_for_candidate >= needed:
            self.mode, self._answers_in_mode = candidate, 0
        return self.mode


def debounce(probabilities: Array) -> Array:
    debouncer = Debouncer()
    return np.array([debouncer.add(answer) for answer in probabilities], np.uint8)


@dataclass(frozen=True)
class Classification:
    mode: Mode
    probabilities: Array


class ModeClassifier:
    def __init__(self, models: Path) -> None:
        self._network = Network(models / CLASSIFIER_FILE, "classifier")
        self._window = Window(_WINDOW, 6)
        self._attitude, self._debouncer = new_record(ATTITUDE), Debouncer()
        vehicle_motion(self._attitude, np.empty((0, 6)))  # compiles now, rather than on the first sample

    def add(self, stamp_ns: int, sample: Array) -> Classification | None:
        """Take the next sample of the even stream, and answer once a period."""
        if not self._window.continues(stamp_ns):
            self._attitude, self._debouncer = new_record(ATTITUDE), Debouncer()
        self._window.add(stamp_ns, vehicle_motion(self._attitude, sample[None])[0])
        if not is_due(stamp_ns, CLASSIFIER_PERIOD_NS):
            return None
        probabilities = self._network(features=features(self._window.samples[None]))[0]
        return Classification(self._debouncer.add(probabilities), probabilities)

    def run(self, stamps_ns: Array, samples: Array) -> tuple[Array, Array]:
        """The stamps and modes that `add` gives for a whole unbroken stream."""
        due_ns, inputs = stream_features(stamps_ns, samples)
        return due_ns, debounce(self._network(features=inputs))
