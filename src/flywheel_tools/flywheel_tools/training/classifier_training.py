"""From random drives, and any labelled recordings, to a classifier file with its score on held-out drives."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from flywheel_control.inference.classifier import CLASSIFIER_FILE, Debouncer
from flywheel_control.inference.mode_features import FeatureStream
from flywheel_control.inference.modes import Mode
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_sim.driving.speed_sensor import read_speed
from flywheel_tools.terminal.progress import in_parallel
from flywheel_tools.training.classifier_examples import field_case, field_examples, paper_case, paper_examples
from flywheel_tools.training.classifier_recordings import learn_recordings
from flywheel_tools.training.classifier_score import ClassifierScore
from flywheel_tools.training.labelled import LabelledRecording
from flywheel_tools.training.networks import export
from flywheel_tools.training.random_drives import SensedDrive
from flywheel_tools.training.sa_bpnn import ModeNetwork, fit_mode_network, ruled_out

_DRIVES = 500  # like the paper's, with our own IMU; twice as many are of any car and logger
_HELD_OUT_DRIVES = 100
_GRADIENT_STEPS = 50_000
_RECORDING_STEPS = 3000


def train_classifier(
    rig: Rig, folder: Path, seed: int, effort: float, recordings: Sequence[LabelledRecording] = (), **source: str
) -> dict[str, Any]:
    """Write the classifier into `folder`. Returns its score, that of backpropagation alone, and the recordings'.

    `source` goes into the file, to say whose recordings they were.
    """
    features, modes = _examples(rig, seed, max(round(_DRIVES * effort), 4))
    steps, scores = max(round(_GRADIENT_STEPS * effort), 500), {}
    networks = {
        method: fit_mode_network(features, modes, steps, seed, anneal=anneal)
        for method, anneal in (("annealed", True), ("backpropagation_alone", False))
    }
    if recordings:
        networks["annealed"], scores["recordings"] = learn_recordings(
            networks["annealed"], features, modes, recordings, max(round(_RECORDING_STEPS * effort), 100)
        )
    export(networks["annealed"], {"features": features[:2]}, folder / CLASSIFIER_FILE, kind="classifier", **source)

    held_out = range(max(round(_HELD_OUT_DRIVES * effort), 2))
    paper, field = (
        in_parallel(functools.partial(case, rig, seed, held_out=True), held_out, description)
        for case, description in ((paper_case, "Driving held-out events"), (field_case, "Driving held-out loggers"))
    )
    for method, network in networks.items():
        detect = functools.partial(_detect, network)
        scores[method] = scores_with_and_without_speed(detect, paper)
        scores[method]["field"] = scores_with_and_without_speed(detect, field)
    return scores


def scores_with_and_without_speed(
    detect: Callable[[Array, Array, Array | None], tuple[Array, Array]], cases: Sequence[SensedDrive]
) -> dict[str, Any]:
    """`detect` takes stamps, samples and speeds, and gives stamps and modes."""
    without, with_speed = ClassifierScore(), ClassifierScore()
    for sensed in cases:
        for score, speeds in ((without, None), (with_speed, read_speed(sensed.drive).at(sensed.stamps_ns))):
            stamps_ns, modes = detect(sensed.stamps_ns, sensed.samples, speeds)
            score.add(sensed.drive, stamps_ns / NS_PER_S, modes)
    return without.summary() | {"with_speed": with_speed.summary()}


def _examples(rig: Rig, seed: int, drives: int) -> tuple[Tensor, Tensor]:
    parts = [
        *in_parallel(functools.partial(paper_examples, rig, seed), range(drives), "Driving for the classifier"),
        *in_parallel(functools.partial(field_examples, rig, seed), range(2 * drives), "Driving any car and logger"),
    ]
    features, modes = (torch.from_numpy(np.concatenate(part)) for part in zip(*parts, strict=True))
    # A network that had to name a ramp without a significant slope would learn to take any deceleration for one.
    modes[(modes == Mode.RAMP) & ruled_out(features)[:, Mode.RAMP].bool()] = Mode.CRUISE
    return features, modes.long()


def _detect(network: ModeNetwork, stamps_ns: Array, samples: Array, speeds: Array | None) -> tuple[Array, Array]:
    due_ns, features, _ = FeatureStream().add(stamps_ns, samples, speeds)
    return due_ns, Debouncer().add_all(network(torch.from_numpy(features)).detach().numpy())
