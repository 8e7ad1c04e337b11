"""From random drives to a classifier file, with its score on held-out drives."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import torch

from flywheel_control.inference.classifier import CLASSIFIER_FILE, Debouncer
from flywheel_control.inference.mode_features import FeatureStream
from flywheel_control.machine.rig import Rig
from flywheel_control.units import NS_PER_S
from flywheel_tools.terminal.progress import in_parallel
from flywheel_tools.training.classifier_examples import DRIVE_DURATION, FIELD_STREAM, field_examples, paper_examples
from flywheel_tools.training.classifier_score import ClassifierScore
from flywheel_tools.training.field_drives import field_drive
from flywheel_tools.training.field_sensors import field_recording
from flywheel_tools.training.networks import export
from flywheel_tools.training.random_drives import SensedDrive, random_drive
from flywheel_tools.training.sa_bpnn import fit_mode_network

_DRIVES = 500  # like the paper's, with our own IMU; twice as many are of any car and logger
_HELD_OUT_DRIVES = 100
_GRADIENT_STEPS = 50_000


def train_classifier(rig: Rig, folder: Path, seed: int, effort: float) -> dict[str, Any]:
    """Write the classifier into `folder`. Returns its score, and that of backpropagation alone."""

    def paper_case(index: int) -> SensedDrive:
        return random_drive(rig, (seed, 0, index), DRIVE_DURATION, 0, held_out=True)

    def field_case(index: int) -> SensedDrive:
        drive = field_drive(rig, (seed, FIELD_STREAM, index), DRIVE_DURATION, held_out=True)
        return field_recording(drive, np.random.default_rng([seed, FIELD_STREAM, index, 1]))

    drives, held_out_drives = max(round(_DRIVES * effort), 4), max(round(_HELD_OUT_DRIVES * effort), 2)
    training = [
        *in_parallel(functools.partial(paper_examples, rig, seed), range(drives), "Driving for the classifier"),
        *in_parallel(functools.partial(field_examples, rig, seed), range(2 * drives), "Driving any car and logger"),
    ]
    held_out = in_parallel(paper_case, range(held_out_drives), "Driving held-out events")
    field_held_out = in_parallel(field_case, range(held_out_drives), "Driving held-out loggers")
    features, modes = (torch.from_numpy(np.concatenate(parts)) for parts in zip(*training, strict=True))

    scores, steps = {}, max(round(_GRADIENT_STEPS * effort), 500)
    for method, anneal in (("annealed", True), ("backpropagation_alone", False)):
        network = fit_mode_network(features, modes.long(), steps, seed, anneal=anneal)
        if anneal:
            export(network, {"features": features[:2]}, folder / CLASSIFIER_FILE, kind="classifier")
        scores[method] = _score(network, held_out) | {"field": _score(network, field_held_out)}
    return scores


def _score(network: torch.nn.Module, cases: list[SensedDrive]) -> dict[str, Any]:
    score = ClassifierScore()
    for sensed in cases:
        stamps_ns, inputs = FeatureStream().add(sensed.stamps_ns, sensed.samples)
        probabilities = network(torch.from_numpy(inputs)).detach().numpy()
        score.add(sensed.drive, stamps_ns / NS_PER_S, Debouncer().add_all(probabilities))
    return score.summary()
