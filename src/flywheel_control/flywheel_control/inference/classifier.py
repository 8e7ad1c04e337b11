"""Names the driving mode from the resampled IMU stream: causal features, a small network, and a debouncer."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flywheel_control.inference.mode_features import FeatureStream
from flywheel_control.inference.modes import Mode
from flywheel_control.inference.network import Network
from flywheel_control.records import Array

CLASSIFIER_FILE = "classifier.onnx"

_MODES = tuple(Mode)
_CONFIDENT = 0.75
# Network outputs in a row before the mode changes. An event is named quickly and let go slowly.
_OUTPUTS_TO_ENTER = {Mode.BUMP: 4, Mode.TURN: 3, Mode.RAMP: 3, Mode.BRAKE: 2}
_OUTPUTS_TO_END = {Mode.BUMP: 20, Mode.TURN: 12, Mode.RAMP: 25, Mode.BRAKE: 12}  # a bump's rear wheels are to come
_FORMAT_2_OUTPUTS_TO_END = {Mode.BUMP: 20, Mode.TURN: 8, Mode.RAMP: 8, Mode.BRAKE: 8}
_LEAST_OUTPUTS_IN_EVENT = 12
_LEAST_OUTPUTS_ON_RAMP = 50  # unless another event takes over

# Any jolt looks like the start of a bump, so its log-odds must also add up to this: a CUSUM test.
BUMP_EVIDENCE = 16.0
_SUREST = 1e-3  # the least probability that is believed


def bump_evidence(evidence: float, probability: float) -> float:
    """After one more output."""
    return max(evidence + math.log(max(probability, _SUREST) / max(1 - probability, _SUREST)), 0.0)


class Debouncer:
    def __init__(self, *, format_2: bool = False) -> None:
        self._outputs_to_end = _FORMAT_2_OUTPUTS_TO_END if format_2 else _OUTPUTS_TO_END
        self._least_on_ramp = _LEAST_OUTPUTS_IN_EVENT if format_2 else _LEAST_OUTPUTS_ON_RAMP
        self._least_evidence = 0.0 if format_2 else BUMP_EVIDENCE
        self.mode = self._candidate = Mode.CRUISE
        self._outputs_for_candidate = self._outputs_in_mode = 0
        self._evidence = 0.0

    def add(self, probabilities: list[float]) -> Mode:
        likeliest = _MODES[probabilities.index(max(probabilities))]
        candidate = likeliest if probabilities[likeliest] >= _CONFIDENT else self.mode
        self._outputs_for_candidate = self._outputs_for_candidate + 1 if candidate == self._candidate else 1
        self._candidate = candidate
        self._outputs_in_mode += 1
        self._evidence = min(bump_evidence(self._evidence, probabilities[Mode.BUMP]), self._least_evidence)
        if candidate != self.mode and self._may_change_to(candidate):
            self.mode, self._outputs_in_mode = candidate, 0
        return self.mode

    def _may_change_to(self, mode: Mode) -> bool:
        needed = self._outputs_to_end[self.mode] if mode == Mode.CRUISE else _OUTPUTS_TO_ENTER[mode]
        least = self._least_on_ramp if (self.mode, mode) == (Mode.RAMP, Mode.CRUISE) else _LEAST_OUTPUTS_IN_EVENT
        return (
            self._outputs_for_candidate >= needed
            and (self.mode == Mode.CRUISE or self._outputs_in_mode >= least)
            and (mode != Mode.BUMP or self._evidence >= self._least_evidence)
        )

    def add_all(self, probabilities: Array) -> Array:
        return np.array([self.add(output) for output in probabilities.tolist()], np.uint8)


class Classification(NamedTuple):
    stamps_ns: Array
    modes: Array
    probabilities: Array
    speeds: Array  # m/s: the vehicle's, as validated against the IMU, or NaN


class ModeClassifier:
    def __init__(self, models: Path) -> None:
        self._network = Network(models / CLASSIFIER_FILE, "classifier")
        self._format_2 = self._network.metadata["format_version"] == "2"
        self.features, self.debouncer = FeatureStream(format_2=self._format_2), self.new_debouncer()

    def new_debouncer(self) -> Debouncer:
        return Debouncer(format_2=self._format_2)

    def add(self, stamps_ns: Array, samples: Array, speeds: Array | None = None) -> Classification:
        """Take the next unbroken samples of the resampled stream, with any speeds, and classify once a period."""
        if self.features.is_rewound_by(int(stamps_ns[0])):
            self.debouncer = self.new_debouncer()
        return self._classify(self.features, self.debouncer, stamps_ns, samples, speeds)

    def run(self, stamps_ns: Array, samples: Array, speeds: Array | None = None) -> Classification:
        """What a new classifier gives for a whole unbroken stream. Threads may share this."""
        return self._classify(FeatureStream(format_2=self._format_2), self.new_debouncer(), stamps_ns, samples, speeds)

    def _classify(
        self, stream: FeatureStream, debouncer: Debouncer, stamps_ns: Array, samples: Array, speeds: Array | None
    ) -> Classification:
        due_ns, features, validated = stream.add(stamps_ns, samples, speeds)
        probabilities = self._network(features=features) if len(due_ns) else np.empty((0, len(Mode)))
        return Classification(due_ns, debouncer.add_all(probabilities), probabilities, validated)
