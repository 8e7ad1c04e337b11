"""From random drives to a scheduler file: the network, then its baseline gains, then its errors on held-out drives."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy
import torch
from torch import Tensor

from flywheel_control.core.feedforward.selection import Source
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.inference.classifier import ModeClassifier
from flywheel_control.inference.modes import Mode
from flywheel_control.inference.scheduler import SCHEDULER_FILE, SCHEDULER_PERIOD_NS, SCHEDULER_WINDOW, GainScheduler
from flywheel_control.inference.window import Window, in_batches, is_due
from flywheel_control.machine.axes import GROUPS, D, P, Z
from flywheel_control.machine.identity import fingerprint
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.drive import Drive
from flywheel_sim.runs.lead_in import lead_in_time
from flywheel_tools.offline.scheduled_run import Detection, detect
from flywheel_tools.terminal.progress import in_parallel
from flywheel_tools.training.classifier_score import true_modes_at
from flywheel_tools.training.networks import export
from flywheel_tools.training.random_drives import random_drive
from flywheel_tools.training.scheduler_export import WithBaselineGains
from flywheel_tools.training.scheduler_network import SchedulerNetwork, fit_scheduler_network
from flywheel_tools.tuning.baseline_gains import BaselineGains, nominal_sweep, optimise_baseline_gains
from flywheel_tools.tuning.gain_sweep import TOP, GainSweep
from flywheel_tools.tuning.request_cost import Outlook, best_levels, log_tolerances, outlook

_SPEEDS = 4
_DRIVES = 160
_HELD_OUT_DRIVES = 24
_DRIVE_DURATION = 20.0  # s
_GRADIENT_STEPS = 6000
_STORED_LEVELS = slice(None, None, 4)
_VARIATION_STREAM = 200  # of `Drive.rng`, clear of the simulator's and the classifier's
_ROUGH_FRACTION = 0.4  # of the drives, which get vibration and sensor bias
_WRONG_MODE_FRACTION = 0.1  # of the examples, so that the network serves with any classifier


class _Examples(NamedTuple):
    windows: Array
    modes: Array  # as detected
    speeds: Array  # of the rotor
    log_displacement: Array
    log_loss: Array
    true_modes: Array


def train_scheduler(rig: Rig, folder: Path, seed: int, effort: float) -> dict[str, Any]:
    """Write the scheduler into `folder`, which already holds the classifier. Returns its errors by true mode."""
    nominal, classifier = nominal_sweep(rig), ModeClassifier(folder)

    def examples(count: int, description: str, *, held_out: bool) -> list[_Examples]:
        def one(index: int) -> _Examples:
            return _examples(nominal, classifier, (seed, 1, index), held_out=held_out)

        return in_parallel(one, range(max(round(count * effort), 4)), description)

    steps = max(round(_GRADIENT_STEPS * effort), 100)
    network = _trained_network(rig, examples(_DRIVES, "Simulating drives", held_out=False), steps, seed)
    reaction = functools.partial(_reaction, rig, classifier, network)
    baseline = optimise_baseline_gains(nominal, reaction, max(round(_SPEEDS * effort), 2))
    _export(nominal, network, baseline, folder / SCHEDULER_FILE)
    held_out = examples(_HELD_OUT_DRIVES, "Simulating held-out drives", held_out=True)
    return _errors_by_mode(nominal, baseline, GainScheduler(folder), held_out)


def _examples(nominal: GainSweep, classifier: ModeClassifier, seed: tuple[int, ...], *, held_out: bool) -> _Examples:
    """From the time that the rotor is at speed."""
    rig = nominal.rig
    drive = random_drive(rig, seed, _DRIVE_DURATION, permitted_speed(rig), held_out=held_out).drive
    rng = drive.rng(_VARIATION_STREAM)
    if not held_out and rng.random() < _ROUGH_FRACTION:
        drive = _with_vibration_and_bias(drive, rng)
    detection = detect(classifier, rig, replace(drive, speed_signal=rng.random() < 0.5))
    due, windows = _windows(detection, lead_in_time(rig, drive.rotor_speed) + 0.5)
    stamps_ns, modes = detection.imu.stamps_ns[due], detection.modes[due]
    if not held_out:
        modes = np.where(rng.random(len(due)) < _WRONG_MODE_FRACTION, rng.integers(len(Mode), size=len(due)), modes)
    ahead = outlook(replace(nominal, speed=drive.rotor_speed), drive, stamps_ns)
    speeds = np.full(len(due), drive.rotor_speed)
    return _Examples(windows, modes, speeds, *ahead, true_modes_at(drive, stamps_ns / NS_PER_S))


def _with_vibration_and_bias(drive: Drive, rng: np.random.Generator) -> Drive:
    """A real body also shakes with its engine, and a real IMU is never quite level."""
    band = scipy.signal.butter(2, rng.uniform(8, 40) * np.array([0.7, 1.4]), "bandpass", fs=1 / STEP, output="sos")
    shaking = scipy.signal.sosfilt(band, rng.standard_normal(drive.motion.shape), axis=0)
    size = np.repeat([0.5, 0.03], 3) * rng.random(6) * rng.random()
    return replace(
        drive, motion=drive.motion + size * shaking / shaking.std() + rng.normal(0, np.repeat([0.3, 0.01], 3))
    )


def _windows(detection: Detection, start: float) -> tuple[Array, Array]:
    """The samples at which the scheduler runs from a time (s) on, and what it reads at each."""
    stamps_ns, window = detection.imu.stamps_ns, Window(SCHEDULER_WINDOW)
    due = np.flatnonzero(is_due(stamps_ns, SCHEDULER_PERIOD_NS) & (stamps_ns > start * NS_PER_S))
    window.add(stamps_ns, detection.imu.samples)
    return due, window.after(due)


def _tensors(*columns: Array) -> list[Tensor]:
    return [torch.as_tensor(column, dtype=torch.float32) for column in columns]


def _trained_network(rig: Rig, drives: list[_Examples], steps: int, seed: int) -> SchedulerNetwork:
    windows, modes, speeds, *ahead, _ = (np.concatenate(column) for column in zip(*drives, strict=True))
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # a fixed number, since sums depend on it
    network = SchedulerNetwork(permitted_speed(rig), shaft_axis=int(np.abs(rig.machine_from_body[Z]).argmax()))
    inputs = _tensors(windows, np.eye(len(Mode))[modes], speeds)
    (tolerances,) = _tensors(log_tolerances(rig))
    fit_scheduler_network(network, inputs, _tensors(*ahead), tolerances, steps)
    return network


def _reaction(rig: Rig, classifier: ModeClassifier, network: SchedulerNetwork, drive: Drive) -> tuple[Array, Array]:
    detection = detect(classifier, rig, drive)
    due, windows = _windows(detection, 0.0)
    with torch.no_grad():
        levels = network(
            *_tensors(windows, np.eye(len(Mode))[detection.modes[due]], np.full(len(due), drive.rotor_speed))
        )
    return detection.imu.completed_ns[due], np.round(levels.clamp(0, 1).numpy() * TOP).astype(int)


def _export(nominal: GainSweep, network: SchedulerNetwork, baseline: BaselineGains, path: Path) -> None:
    rig, region = nominal.rig, admissible_region(nominal.rig)
    speeds = (np.arange(max(region.bands, 1)) + 0.5) * region.band_width
    tables = _tensors(
        np.array([replace(nominal, speed=speed).gains[_STORED_LEVELS] for speed in speeds]),
        np.array([baseline.with_vehicle_speed(speed) for speed in speeds]) / TOP,
        np.array([baseline.without_vehicle_speed(speed) for speed in speeds]) / TOP,
    )
    shapes = {"window": (SCHEDULER_WINDOW, 6), "mode": (len(Mode),), "speed": (), "vehicle_speed": ()}
    example = {name: torch.zeros(2, *shape) for name, shape in shapes.items()}
    whole = WithBaselineGains(network, float(region.band_width), *tables)
    export(whole, example, path, kind="scheduler", rig_name=rig.name, rig_fingerprint=fingerprint(rig))


def _errors_by_mode(
    nominal: GainSweep, baseline: BaselineGains, scheduler: GainScheduler, drives: list[_Examples]
) -> dict[str, Any]:
    """Without feedforward or the vehicle's speed. A label is the request of least cost in hindsight."""
    tolerance, requested, best = log_tolerances(nominal.rig)[Source.NONE], [], []
    for windows, modes, speeds, *ahead, _ in drives:
        batches = in_batches(np.arange(len(windows)))
        requested += [scheduler.gains(windows[at], modes[at], speeds[at])[:, Source.NONE] for at in batches]
        least = baseline.without_vehicle_speed(speeds[0])[Source.NONE].round().astype(int)
        best.append(replace(nominal, speed=speeds[0]).at(np.maximum(best_levels(Outlook(*ahead), tolerance), least)))
    predicted, labels, true_modes = map(np.concatenate, (requested, best, [each.true_modes for each in drives]))
    return {
        mode.label: _errors(predicted[true_modes == mode], labels[true_modes == mode])
        for mode in Mode
        if mode in true_modes
    }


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
