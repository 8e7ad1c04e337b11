"""The shipped battery model beside a circuit model; and offline, online and both, on a second type of cell."""

import argparse
import itertools
import json
import tempfile
from pathlib import Path

import numpy as np
import torch

from circuit_model import Circuit
from flywheel_control.machine.health_settings import BatterySettings
from flywheel_control.records import Array
from flywheel_health.battery import INPUTS, BatteryEstimator
from flywheel_health.model import SHIPPED_HEALTH_MODELS, HealthModel
from flywheel_tools.health.battery_training import SETTLING, STARTS, BatteryNetwork, read_run, score
from flywheel_tools.recordings.named_columns import Log
from flywheel_tools.training.networks import export

SECOND_CELL = BatterySettings(cell_capacity_ah=2.0)


def circuit_errors(circuit: Circuit, runs: list[Array], *, corrected: bool = False) -> tuple[float, float]:
    """The charge's MAE in per cent, and the voltage's RMSE in mV, scored as the LSTM is."""
    estimate = circuit.corrected if corrected else circuit.estimate
    parts = [run[round(start * len(run)) :] for run in runs for start in STARTS]
    errors = np.concatenate([(estimate(part) - part[:, [3, 0]])[SETTLING:] for part in parts])
    return 100 * np.abs(errors[:, 0]).mean(), 1000 * np.sqrt(np.mean(errors[:, 1] ** 2))


def against_circuit(folder: Path) -> None:
    scores = json.loads((SHIPPED_HEALTH_MODELS / "battery-scores.json").read_text())["held_out"]
    runs = {file.name: read_run(file, 2.9) for file in sorted(folder.glob("*.csv*"))}
    training = [run for name, run in runs.items() if name not in scores]
    circuit, tuning = Circuit(training, 2.9), {}
    for circuit.noises in itertools.product((0.003, 0.01, 0.03, 0.1), (3e-4, 1e-3, 3e-3, 1e-2)):
        tuning[circuit.noises] = circuit_errors(circuit, [run for run in training if len(run) < 20_000][::3])
    print(
        "| Held-out run | Charge MAE (%): ours | its window alone | circuit | Voltage RMSE (mV): ours | circuit |\n"
        + "|---" * 6
        + "|"
    )
    for name, ours in scores.items():
        theirs = []
        for figure in range(2):  # the filter is tuned once for the charge, and once for the voltage
            circuit.noises = min(tuning, key=lambda noises: tuning[noises][figure])
            theirs.append(circuit_errors(circuit, [runs[name]], corrected=True)[figure])
        label = name.removesuffix(".csv.gz").replace("degC_", " °C, ").replace("n", "−", name.startswith("n"))
        print(
            f"| {label} | {ours['soc_mae_percent']:.2f} | {ours['window_alone_mae_percent']:.2f} | {theirs[0]:.2f} "
            f"| {ours['voltage_rmse_mv']:.1f} | {theirs[1]:.1f} |"
        )


def read_second_cell(file: Path) -> tuple[Array, int]:
    """A run, and where its drive cycle begins. The cell is taken to be at the chamber's temperature."""
    voltage, current, charged, discharged, step = (
        Log(file, []).whole(["voltage_v", "current_a", "charge_ah", "discharge_ah", "step"], 1.0).T
    )
    soc = 1 + (charged - discharged - (charged - discharged).max()) / SECOND_CELL.cell_capacity_ah
    temperature = np.full(len(soc), float(file.name.partition("deg")[0]))
    return np.column_stack([voltage, current, temperature, soc]), int(np.argmax(step >= 7))


def second_cell(folder: Path, untrained: HealthModel) -> None:
    """Online, it first lives through the DST run from its charge on, and never sees the true charge.

    Every row counts charge. "Online" has the LSTM's random first weights, and learns only the linear corrections.
    """
    print(
        "\n| Training | "
        + " | ".join(f"{degrees} °C: charge MAE (%), voltage RMSE (mV)" for degrees in (0, 25, 45))
        + " |\n"
        + "|---" * 4
        + "|"
    )
    shipped = HealthModel(None, "battery")
    for name, model, online in (("Offline", shipped, False), ("Online", untrained, True), ("Both", shipped, True)):
        cells = []
        for degrees in (0, 25, 45):
            estimator = BatteryEstimator(model, SECOND_CELL, online=online)
            for time, second in enumerate(read_second_cell(folder / f"{degrees}degC_DST.csv.gz")[0] if online else ()):
                estimator.add(time, second[:-1])
            run, start = read_second_cell(folder / f"{degrees}degC_FUDS.csv.gz")
            found = score(estimator, run[start:])
            cells.append(f"{found['soc_mae_percent']:.1f}, {found['voltage_rmse_mv']:.1f}")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="It holds panasonic_18650pf and calce_inr18650_20r.")
    folder = parser.parse_args().folder
    against_circuit(folder / "panasonic_18650pf")
    with tempfile.TemporaryDirectory() as models:
        torch.manual_seed(0)
        card, outputs = HealthModel(None, "battery").network.metadata["card"], ["charge", "coefficients", "hidden"]
        export(
            BatteryNetwork(),
            {"window": torch.zeros(5, len(INPUTS))},
            Path(models) / "battery.onnx",
            outputs,
            kind="battery",
            card=card,
        )
        second_cell(folder / "calce_inr18650_20r", HealthModel(Path(models), "battery"))


if __name__ == "__main__":
    main()
