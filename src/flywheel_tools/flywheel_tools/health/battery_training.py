"""The battery's model: an LSTM that gives the charge, how sure it is, and how the voltage will respond to a current."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from flywheel_control.files.config import InputError
from flywheel_control.records import Array
from flywheel_health import battery
from flywheel_health.battery import INPUTS, MEMORY, VOLTAGE_TERMS, WINDOW, BatteryEstimator
from flywheel_health.battery_check import TEMPERATURE, VOLTAGE
from flywheel_tools.health.training_job import Job, Windows
from flywheel_tools.recordings.named_columns import Log
from flywheel_tools.training.networks import descend

SETTLING = 300  # s that are not scored
STARTS = (0.1, 0.35, 0.6)  # fractions of a run, at which scoring starts it afresh

_BATCH, _STEPS = 64, 6000
_TEMPERATURE_STEP = 10.0  # K
_CUT_OFF = 0.62  # of the full voltage
_USUALLY_UNUSABLE = (20.0, 0.15)  # °C and state of charge, where no run shows it


def read_run(file: Path, capacity_ah: float) -> Array:
    """[second, (voltage, current, temperature, soc)]"""
    log = Log(file, [])
    if not log.has("soc") and not log.has("ah"):
        raise InputError(f"{file}: expected a column soc, from 0 to 1; or ah, in a run that starts fully charged")
    run = log.whole([*INPUTS, "soc" if log.has("soc") else "ah"], 1.0)
    if not log.has("soc"):
        run[:, -1] = 1 + (run[:, -1] - run[0, -1]) / capacity_ah
    if not -0.2 < run[:, -1].min() <= run[:, -1].max() < 1.2:
        raise InputError(
            f"{file}: its state of charge leaves 0 to 1. Check the column, and health.battery.cell_capacity_ah"
        )
    return run


class BatteryNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(len(INPUTS) + 2, MEMORY)
        self.head = nn.Sequential(
            nn.Linear(MEMORY + len(INPUTS), 2 * MEMORY), nn.Tanh(), nn.Linear(2 * MEMORY, MEMORY), nn.Tanh()
        )
        self.output = nn.Linear(MEMORY, 2 + VOLTAGE_TERMS)

    def over(self, windows: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """At each step: the charge, its spread, the voltage's coefficients, and the last hidden layer."""
        changes = windows[..., :2] - torch.cat([windows[:1, :, :2], windows[:-1, :, :2]])
        states, _ = self.lstm(torch.cat([windows, 3 * changes], dim=-1))
        hidden = self.head(torch.cat([states, windows], dim=-1))
        output = self.output(hidden)
        return 0.5 + 0.3 * output[..., 0], 0.003 + 0.02 * output[..., 1].exp(), 0.3 * output[..., 2:], hidden

    def forward(self, window: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        soc, spread, coefficients, hidden = (each[-1, 0] for each in self.over(window[:, None]))
        return torch.stack([soc, spread]), coefficients, hidden


def train(job: Job, folder: Path) -> dict[str, Any]:
    rng, settings = job.start(), job.rig.health.battery
    runs, held_out = (
        [read_run(file, settings.cell_capacity_ah) for file in files] for files in (job.training, job.held_out)
    )
    scaled = [np.hstack([battery.scaled(run[:, :-1], settings.cell_capacity_ah), run[:, -1:]]) for run in runs]
    # The harshest runs are the shortest.
    network, windows = BatteryNetwork(), Windows(scaled, WINDOW, rng, by_length=False)
    lateness = torch.linspace(0.2, 1.8, WINDOW)[:, None]  # all but the first seconds see a full window

    def loss() -> Tensor:
        inputs, wanted = windows.draw(_BATCH).split([len(INPUTS), 1], dim=-1)
        soc, spread, coefficients, _ = network.over(inputs)
        errors = (soc - wanted[..., 0]).abs()
        terms = torch.from_numpy(battery.voltage_terms(inputs[:-2].numpy(), inputs[1:-1].numpy(), inputs[2:].numpy()))
        voltage_errors = (coefficients[1:-1] * terms).sum(-1) - (inputs[2:, :, VOLTAGE] - inputs[1:-1, :, VOLTAGE])
        surprisal = errors.detach() / spread + spread.log()  # the likelihood of a Laplace distribution
        return (lateness * (errors + 0.003 * surprisal)).mean() + 0.3 * voltage_errors.abs().mean()

    descend(network, loss, job.steps(_STEPS), 8e-3, "Training the battery's LSTM")
    card = job.card(
        INPUTS, [run[:, :-1] for run in runs], constants=_unusable_charge(runs, settings.full_cell_voltage_v)
    )
    model = job.ship(
        network, {"window": torch.zeros(5, len(INPUTS))}, ["charge", "coefficients", "hidden"], card, folder
    )
    return {
        file.name: score(BatteryEstimator(model, settings), run)
        for file, run in zip(job.held_out, held_out, strict=True)
    }


def _unusable_charge(runs: list[Array], full_voltage: float) -> dict[str, list[float]]:
    """What was left when a run reached its cut-off, by temperature. Never less in the cold than in the warm."""
    lowest = [
        run[run[:, -1].argmin(), [TEMPERATURE, -1]] for run in runs if run[:, VOLTAGE].min() < _CUT_OFF * full_voltage
    ]
    ends = np.array(lowest) if lowest else np.array([_USUALLY_UNUSABLE])
    groups = np.round(ends[:, 0] / _TEMPERATURE_STEP) * _TEMPERATURE_STEP
    left = [np.median(ends[groups == group, 1]) for group in np.unique(groups)]
    unusable = np.maximum.accumulate(np.clip(left, 0, 1)[::-1])[::-1]
    return {"temperatures_c": np.unique(groups).tolist(), "unusable_soc": unusable.round(3).tolist()}


def score(original: BatteryEstimator, run: Array) -> dict[str, float]:
    """Started part-way with the charge unknown, sample by sample as on the vehicle."""
    errors = []
    for start in STARTS:
        estimator = original.afresh()
        part = run[round(start * len(run)) :]
        for time, second in enumerate(part):
            estimator.add(time, second[:-1])
            if time >= min(SETTLING, len(part) // 2):
                estimates = (estimator.soc, estimator.network_soc, estimator.predicted_voltage)
                errors.append(np.subtract(estimates, second[[-1, -1, VOLTAGE]]))
    soc, network_soc, voltage = np.abs(errors).T
    return {
        "soc_mae_percent": round(100 * float(soc.mean()), 2),
        "soc_worst_percent": round(100 * float(soc.max()), 2),
        "window_alone_mae_percent": round(100 * float(network_soc.mean()), 2),
        "voltage_rmse_mv": round(1000 * float(np.sqrt(np.mean(voltage**2))), 1),
    }
