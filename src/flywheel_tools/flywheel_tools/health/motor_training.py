"""The motor's model: a thermal network whose weights cannot be negative, and an LSTM for what that leaves."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor

from flywheel_control.files.config import InputError
from flywheel_control.records import Array
from flywheel_health.model import HealthModel, input_scales
from flywheel_health.motor import MEMORY, POINTS, MotorEstimator
from flywheel_health.motor_features import INPUTS, SPEED, THERMAL_FEATURES, WATER, MotorFeatures, cooling
from flywheel_tools.health.training_job import Job, Recurrent, Windows
from flywheel_tools.recordings.named_columns import Log
from flywheel_tools.terminal.progress import with_progress
from flywheel_tools.training.networks import descend

SETTLING = 350  # samples that are not scored

# The slowest span (s) and the rotor's cooling by spin are chosen from these, leaving out each run in turn.
_SLOWEST_SPANS, _SPIN_COOLINGS = (700, 1500, 2500, 3000, 3500, 4500, 7000), (0, 0.5, 1, 1.5, 2)
_FASTER_SPANS = (30, 200, 700)
_THINNING, _RIDGE = 10, 1e-5
_WINDOW, _BATCH, _STEPS = 128, 48, 1200
_INPUT_NOISE = 0.5  # standard deviations: a dozen runs are soon learnt by heart


@dataclass(frozen=True)
class Run:
    inputs: Array
    rises: Array  # of each point above the coolant


def read_runs(files: list[Path], points: list[str]) -> list[Run]:
    tables = [Log(file, []).whole([*INPUTS, *points], 1.0) for file in files]
    return [Run(table[:, : len(INPUTS)], table[:, len(INPUTS) :] - table[:, [WATER]]) for table in tables]


class MotorNetwork(Recurrent):
    thermal: Tensor

    def __init__(self, features: Array, thermal: Array) -> None:
        super().__init__(features, MEMORY, thermal.shape[1])
        self.register_buffer("thermal", torch.tensor(thermal, dtype=torch.float32))

    def forward(self, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        rest, memory = self.carry_on(features, memory)
        return features[:, :THERMAL_FEATURES] @ self.thermal + rest, memory


class ThermalFit:
    """For one choice of spans. A run's first temperatures are known in training, so a warm start does not mislead."""

    def __init__(self, runs: list[Run], scales: Array, slowest: float, spin_cooling: float) -> None:
        self.spans, self.spin_cooling, self._runs = np.array([*_FASTER_SPANS, slowest], float), spin_cooling, runs
        self.features = [MotorFeatures(scales, self.spans, spin_cooling).add(run.inputs) for run in runs]
        self._decays = []
        for run in runs:
            paces = np.ones((len(run.inputs), len(self.spans)))
            paces[:, -1] = [cooling(speed, spin_cooling) for speed in run.inputs[:, SPEED] / scales[SPEED]]
            self._decays.append(np.exp(-np.cumsum(paces / self.spans, axis=0)))

    def regressors(self, run: int, point: int) -> Array:
        return np.hstack(
            [self.features[run][:, :THERMAL_FEATURES], self._decays[run] * self._runs[run].rises[0, point]]
        )

    def weights(self, point: int, among: list[int]) -> Array:
        rows = np.vstack([self.regressors(run, point)[::_THINNING] for run in among])
        rises = np.concatenate([self._runs[run].rises[::_THINNING, point] for run in among])
        # The normal equations' factor stands for all the rows.
        factor = np.linalg.cholesky(rows.T @ rows / len(rows) + _RIDGE * np.eye(rows.shape[1]))
        return nnls(factor.T, np.linalg.solve(factor, rows.T @ rises / len(rows)), maxiter=10_000)[0]

    def residual(self, run: int, point: int, weights: Array) -> Array:
        return self._runs[run].rises[:, point] - self.regressors(run, point) @ weights

    def left_out_error(self, point: int) -> float:
        runs = range(len(self._runs))
        fits = (self.weights(point, [other for other in runs if other != run] or [run]) for run in runs)
        return float(np.mean([np.sqrt(np.mean(self.residual(run, point, fit) ** 2)) for run, fit in enumerate(fits)]))


def train(job: Job, folder: Path) -> dict[str, Any]:
    rng, first = job.start(), Log(job.training[0], [])
    known = [point for points in POINTS.values() for point in points]
    if not (points := [point for point in known if first.has(point)]):
        raise InputError(f"{first.path}: has no measured temperature to learn. Expected one of {', '.join(known)}")
    runs, held_out = read_runs(job.training, points), read_runs(job.held_out, points)
    card = job.card(INPUTS, [run.inputs for run in runs], outputs=points)
    scales = input_scales(*np.array(list(card.ranges.values())).T)

    choices = list(itertools.product(_SLOWEST_SPANS, _SPIN_COOLINGS))
    fits = (ThermalFit(runs, scales, *choice) for choice in with_progress(choices, "Choosing the spans"))
    fit = min(fits, key=lambda each: each.left_out_error(0))
    card.constants = {"spans_s": fit.spans.tolist(), "spin_cooling": [fit.spin_cooling]}
    weights = np.stack([fit.weights(point, list(range(len(runs)))) for point in range(len(points))], axis=1)
    residuals = [
        np.stack([fit.residual(run, point, each) for point, each in enumerate(weights.T)], axis=1)
        for run in range(len(runs))
    ]

    network = MotorNetwork(np.concatenate(fit.features), weights[:THERMAL_FEATURES])
    windows = Windows([np.hstack(pair) for pair in zip(fit.features, residuals, strict=True)], _WINDOW, rng)

    def loss() -> Tensor:
        features, wanted = windows.draw(_BATCH).split([len(network.mean), len(points)], dim=-1)
        noise = _INPUT_NOISE * network.spread * torch.randn(features.shape[1:])
        return torch.nn.functional.smooth_l1_loss(network.over(features + noise), wanted)

    descend(network, loss, job.steps(_STEPS), 5e-3, "Training the motor's LSTM", decay=0.1)
    example = {"features": torch.from_numpy(fit.features[0][:3]), "memory": torch.zeros(2, MEMORY)}
    model = job.ship(network, example, ["rises", "next_memory"], card, folder)
    return {file.name: _score(model, run) for file, run in zip(job.held_out, held_out, strict=True)}


def estimated_rises(model: HealthModel, run: Run) -> Array:
    """Sample by sample, as on the vehicle."""
    estimator, rises = MotorEstimator(model), []
    for time, inputs in enumerate(run.inputs):
        estimator.add(time, inputs)
        rises.append(estimator.temperatures - inputs[WATER])
    return np.array(rises)


def _score(model: HealthModel, run: Run) -> dict[str, float]:
    errors = (estimated_rises(model, run) - run.rises)[min(SETTLING, len(run.rises) // 2) :]
    return {
        f"{point}_rmse_k": round(float(np.sqrt(np.mean(each**2))), 2)
        for point, each in zip(model.card.outputs, errors.T, strict=True)
    }
