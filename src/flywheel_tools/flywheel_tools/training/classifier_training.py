"""From random drives to a classifier file, with its score on held-out drives."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from flywheel_control.classifier import CLASSIFIER_FILE, debounce, stream_features
from flywheel_control.compiled import Array
from flywheel_control.modes import Mode
from flywheel_control.rig import Rig
from flywheel_control.units import NS_PER_S
from flywheel_sim.drive import Drive
from flywheel_tools.progress import in_parallel
from flywheel_tools.training.classifier_score import ClassifierScore, true_modes_at
from flywheel_tools.training.export import export
from flywheel_tools.training.random_drives import random_drive, with_sensor_faults
from flywheel_tools.training.sa_bpnn import fit_mode_network

_DRIVES = 600
_HELD_OUT_DRIVES = 100
_DRIVE_DURATION = 60.0  # s
_GRADIENT_STEPS = 40_000

# Windows this soon after a change of mode are not trained on: the IMU has hardly seen the change.
_BLIND_TIME = {Mode.CRUISE: 0.1, Mode.BUMP: 0.13, Mode.TURN: 0.02, Mode.RAMP: 0.02, Mode.BRAKE: 0.02}
# Windows this near a change are the hard ones. Of the others, a share is enough.
_NEAR_CHANGE = 0.6  # s
_SHARE_OF_EASY = 0.35
_FOOT_OF_RAMP_COPIES = 6  # its first jolt is much like a bump's


def train_classifier(rig: Rig, folder: Path, seed: int, effort: float) -> dict[str, Any]:
    """Write the classifier into `folder`. Returns its score, and that of backpropagation alone."""

    def examples(index: int) -> tuple[Array, Array]:
        sensed = random_drive(rig, (seed, 0, index), _DRIVE_DURATION, 0, held_out=False)
        rng = np.random.default_rng([seed, index])
        stamps_ns, features = stream_features(sensed.stamps_ns, with_sensor_faults(sensed.samples, rng))
        modes = true_modes_at(sensed.drive, stamps_ns / NS_PER_S)
        chosen = _worth_training_on(stamps_ns / NS_PER_S, modes, rng)
        return features[chosen], modes[chosen]

    def test_case(index: int) -> tuple[Drive, Array, Array]:
        sensed = random_drive(rig, (seed, 0, index), _DRIVE_DURATION, 0, held_out=True)
        return sensed.drive, *stream_features(sensed.stamps_ns, sensed.samples)

    training = in_parallel(examples, range(max(round(_DRIVES * effort), 4)), "Driving for the classifier")
    held_out = in_parallel(test_case, range(max(round(_HELD_OUT_DRIVES * effort), 2)), "Driving held-out events")
    features, modes = (torch.from_numpy(np.concatenate(parts)) for parts in zip(*training, strict=True))

    scores = {}
    for method, anneal in (("annealed", True), ("backpropagation_alone", False)):
        network = fit_mode_network(
            features, modes.long(), max(round(_GRADIENT_STEPS * effort), 500), seed, anneal=anneal
        )
        if anneal:
            export(network, {"features": features[:2]}, folder / CLASSIFIER_FILE, kind="classifier")
        score = ClassifierScore()
        for drive, stamps_ns, inputs in held_out:
            score.add(drive, stamps_ns / NS_PER_S, debounce(network(torch.from_numpy(inputs)).detach().numpy()))
        scores[method] = score.summary()
    return scores


def _worth_training_on(times: Array, modes: Array, rng: np.random.Generator) -> Array:
    changes = np.concatenate([[-np.inf], times[1:][np.diff(modes) != 0], [np.inf]])
    following = np.searchsorted(changes, times, side="right")
    since, until = times - changes[following - 1], changes[following] - times
    seen = since >= np.array([_BLIND_TIME[mode] for mode in Mode])[modes]
    kept = seen & ((np.minimum(since, until) < _NEAR_CHANGE) | (rng.random(len(times)) < _SHARE_OF_EASY))
    coming = modes[np.minimum(np.searchsorted(times, times + _NEAR_CHANGE), len(times) - 1)]
    at_foot_of_ramp = (modes == Mode.CRUISE) & (coming == Mode.RAMP)
    return np.repeat(np.arange(len(times)), kept * np.where(at_foot_of_ramp, _FOOT_OF_RAMP_COPIES, 1))
