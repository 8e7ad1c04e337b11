"""Names the driving mode from the resampled IMU stream: causal features, a small network, and a debouncer."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from flywheel_control.inference.mode_features import FeatureStream
from flywheel_control.inference.modes import Mode
from flywheel_control.inference.network import Network
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S

CLASSIFIER_FILE = "classifier.onnx"

_CONFIDENT = 0.75
# Network outputs in a row before the mode changes. An event is named quickly and let go slowly.
_OUTPUTS_TO_ENTER = {Mode.CRUISE: 8, Mode.BUMP: 4, Mode.TURN: 3, Mode.RAMP: 3, Mode.BRAKE: 2}
_OUTPUTS_TO_END_BUMP = 20  # the rear wheels are usually still to come
_LEAST_OUTPUTS_IN_EVENT = 12


class Debouncer:
    def __init__(self) -> None:
        self.mode = self._candidate = Mode.CRUISE
        self._outputs_for_candidate = self._outputs_in_mode = 0

    def add(self, probabilities: Array) -> Mode:
        likeliest = Mode(int(probabilities.argmax()))
        candidate = likeliest if probabilities[likeliest] >= _CONFIDENT else self.mode
        self._outputs_for_candidate = self._outputs_for_candidate + 1 if candidate == self._candidate else 1
        self._candidate = candidate
        self._outputs_in_mode += 1
        ends_bump = (self.mode, candidate) == (Mode.BUMP, Mode.CRUISE)
        needed = _OUTPUTS_TO_END_BUMP if ends_bump else _OUTPUTS_TO_ENTER[candidate]
        settled = self.mode == Mode.CRUISE or self._outputs_in_mode >= _LEAST_OUTPUTS_IN_EVENT
        if candidate != self.mode and settled and self._outputs_for_candidate >= needed:
            self.mode, self._outputs_in_mode = candidate, 0
        return self.mode

    def add_all(self, probabilities: Array) -> Array:
        return np.array([self.add(output) for output in probabilities], np.uint8)


class Classification(NamedTuple):
    stamps_ns: Array
    modes: Array
    probabilities: Array
    speeds: Array  # m/s: the vehicle's, as validated against the IMU, or NaN


class ModeClassifier:
    def __init__(self, models: Path) -> None:
        self._network = Network(models / CLASSIFIER_FILE, "classifier")
        self.features, self.debouncer = FeatureStream(), Debouncer()

    def compile(self) -> None:
        """Pay for compilation now, rather than on the first sample or the first gap."""
        stream = FeatureStream()
        for stamp_ns in (1, NS_PER_S):
            stream.add(np.array([stamp_ns]), np.zeros((1, 6)))

    def add(self, stamps_ns: Array, samples: Array, speeds: Array | None = None) -> Classification:
        """Take the next unbroken samples of the resampled stream, and classify once a period."""
        if self.features.is_rewound_by(int(stamps_ns[0])):
            self.debouncer = Debouncer()
        return self._classify(self.features, self.debouncer, stamps_ns, samples, speeds)

    def run(self, stamps_ns: Array, samples: Array, speeds: Array | None = None) -> Classification:
        """What a new classifier gives for a whole unbroken stream. Threads may share this."""
        return self._classify(FeatureStream(), Debouncer(), stamps_ns, samples, speeds)

    def _classify(
        self, stream: FeatureStream, debouncer: Debouncer, stamps_ns: Array, samples: Array, speeds: Array | None
    ) -> Classification:
        due_ns, features = stream.add(stamps_ns, samples)
        probabilities = self._network(features=features) if len(due_ns) else np.empty((0, len(Mode)))
        speeds = np.full(len(due_ns), np.nan) if speeds is None else speeds[np.searchsorted(stamps_ns, due_ns)]
        return Classification(due_ns, debouncer.add_all(probabilities), probabilities, speeds)
