"""From the optimiser's labels on random drives to a scheduler file, with its errors on held-out drives."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from flywheel_control.core.feedforward.selection import Source
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.inference.classifier import ModeClassifier
from flywheel_control.inference.modes import Mode
from flywheel_control.inference.scheduler import (
    SCHEDULER_FILE,
    SCHEDULER_PERIOD_NS,
    SCHEDULER_WINDOW,
    GainScheduler,
    modes_before,
)
from flywheel_control.inference.window import Window, is_due
from flywheel_control.machine.axes import GROUPS, D, P, Z
from flywheel_control.machine.identity import fingerprint
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_sim.runs.lead_in import lead_in_time
from flywheel_tools.terminal.progress import in_parallel
from flywheel_tools.training.classifier_score import true_modes_at
from flywheel_tools.training.networks import export
from flywheel_tools.training.random_drives import random_drive
from flywheel_tools.training.scheduler_network import WithBaselineGains, fit_scheduler_network
from flywheel_tools.tuning.baseline_gains import BaselineGains, optimise_baseline_gains
from flywheel_tools.tuning.gain_labels import demand

_SPEEDS = 5
_DRIVES = 400
_HELD_OUT_DRIVES = 60
_DRIVE_DURATION = 20.0  # s
_GRADIENT_STEPS = 20_000
_FRACTION_OF_BASELINE = 0.15  # most moments have those gains, and teach little


def train_scheduler(rig: Rig, folder: Path, seed: int, effort: float) -> dict[str, Any]:
    """Write the scheduler into `folder`, which already holds the classifier. Returns its errors by true mode."""
    baseline = optimise_baseline_gains(rig, max(round(_SPEEDS * effort), 2))
    classifier = ModeClassifier(folder)

    def labelled(count: int, description: str, *, held_out: bool) -> list[Array]:
        def one(index: int) -> tuple[Array, ...]:
            return _labelled_drive(baseline, classifier, (seed, 1, index), held_out=held_out)

        parts = in_parallel(one, range(max(round(count * effort), 4)), description)
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    windows, modes, speeds, gains, _ = labelled(_DRIVES, "Labelling drives", held_out=False)
    columns = {"window": windows, "mode": np.eye(len(Mode))[modes], "speed": speeds}
    inputs = {name: torch.as_tensor(column, dtype=torch.float32) for name, column in columns.items()}
    labels, steps = torch.as_tensor(gains, dtype=torch.float32), max(round(_GRADIENT_STEPS * effort), 100)
    network = fit_scheduler_network(inputs, labels, permitted_speed(rig), steps, seed, _shaft_axis(rig))
    example = {name: column[:2] for name, column in inputs.items()}
    region = admissible_region(rig)
    by_band = np.array([baseline.gains_at((band + 0.5) * region.band_width) for band in range(max(region.bands, 1))])
    whole = WithBaselineGains(network, torch.as_tensor(by_band, dtype=torch.float32), float(region.band_width))
    export(
        whole, example, folder / SCHEDULER_FILE, kind="scheduler", rig_name=rig.name, rig_fingerprint=fingerprint(rig)
    )

    windows, modes, speeds, gains, true_modes = labelled(_HELD_OUT_DRIVES, "Labelling held-out drives", held_out=True)
    scheduler, batches = GainScheduler(folder), np.array_split(np.arange(len(gains)), len(gains) // 1024 + 1)
    predicted = np.concatenate([scheduler.gains(windows[at], modes[at], speeds[at])[:, Source.NONE] for at in batches])
    return {
        mode.label: _errors(predicted[true_modes == mode], gains[true_modes == mode])
        for mode in Mode
        if mode in true_modes
    }


def _shaft_axis(rig: Rig) -> int:
    """The vehicle's axis along which the shaft lies."""
    return int(np.abs(rig.machine_from_body[Z]).argmax())


def _labelled_drive(
    baseline: BaselineGains, classifier: ModeClassifier, seed: tuple[int, ...], *, held_out: bool
) -> tuple[Array, ...]:
    """Windows, detected modes, rotor speeds, labels and true modes, from the time that the rotor is at speed."""
    rig = baseline.rig
    sensed = random_drive(rig, seed, _DRIVE_DURATION, permitted_speed(rig), held_out=held_out)
    speed = sensed.drive.rotor_speed
    at_speed = sensed.stamps_ns > (lead_in_time(rig, speed) + 0.5) * NS_PER_S
    due = np.flatnonzero(is_due(sensed.stamps_ns, SCHEDULER_PERIOD_NS) & at_speed)
    sweep, levels = baseline.sweep(speed), baseline.levels_at(speed, Source.NONE)
    gains = demand(sweep, sensed.drive, sensed.stamps_ns[due]).labels(levels)
    if not held_out:
        is_baseline = (gains == sweep.at(levels)).all(axis=(1, 2))
        kept = ~is_baseline | (np.random.default_rng(seed).random(len(due)) < _FRACTION_OF_BASELINE)
        due, gains = due[kept], gains[kept]
    stamps_ns, window = sensed.stamps_ns[due], Window(SCHEDULER_WINDOW)
    window.add(sensed.stamps_ns, sensed.samples)
    detected = classifier.run(sensed.stamps_ns, sensed.samples)
    return (
        window.after(due),
        modes_before(stamps_ns, detected.stamps_ns, detected.modes),
        np.full(len(due), speed),
        gains,
        true_modes_at(sensed.drive, stamps_ns / NS_PER_S),
    )


def _errors(predicted: Array, labels: Array) -> dict[str, dict[str, float | None]]:
    errors = {}
    for group, name in enumerate(GROUPS):
        for term, letter in ((P, "p"), (D, "d")):
            label = labels[:, group, term]
            error = predicted[:, group, term] - label
            mse, variance = float(np.mean(error**2)), float(label.var())
            errors[f"{name}_{letter}"] = {
                "label_mean": float(label.mean()),
                "label_variance": variance,
                "mae": float(np.abs(error).mean()),
                "mse": mse,
                "r2": 1 - mse / variance if np.ptp(label) > 0 else None,
            }
    return errors
