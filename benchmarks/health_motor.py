"""The shipped motor model beside simpler ones, on the two held-out profiles of its data set."""

import argparse
from pathlib import Path

import numpy as np
import torch

from flywheel_control.records import Array
from flywheel_health.model import HealthModel
from flywheel_health.motor import MEMORY, POINTS
from flywheel_health.motor_features import THERMAL_FEATURES, MotorFeatures
from flywheel_tools.health.motor_training import SETTLING, Run, ThermalFit, estimated_rises, read_runs
from flywheel_tools.health.training_job import Recurrent, Windows
from flywheel_tools.training.networks import descend

HELD_OUT = ("profile_06", "profile_15")


def ridge(features: list[Array], runs: list[Run], tests: list[Array]) -> list[Array]:
    """Its penalty is chosen by leaving out each run in turn."""
    mean, spread = np.concatenate(features).mean(axis=0), np.concatenate(features).std(axis=0)
    rows, test_rows = (
        [np.c_[(each - mean) / spread, np.ones(len(each))] for each in part] for part in (features, tests)
    )
    squares, products = (
        np.array([each.T @ each for each in rows]),
        np.array([each.T @ run.rises for each, run in zip(rows, runs, strict=True)]),
    )

    def weights(penalty: float, left_out: int | None) -> Array:
        kept = np.arange(len(runs)) != left_out
        return np.linalg.solve(
            squares[kept].sum(axis=0) + penalty * np.eye(squares.shape[1]), products[kept].sum(axis=0)
        )

    def error(penalty: float) -> float:
        return sum(np.sqrt(np.mean((rows[at] @ weights(penalty, at) - run.rises) ** 2)) for at, run in enumerate(runs))

    return [each @ weights(min(np.geomspace(1, 1e6, 13), key=error), None) for each in test_rows]


def lstm_alone(features: list[Array], runs: list[Run], tests: list[Array], noise: float) -> list[Array]:
    torch.manual_seed(0)
    network = Recurrent(np.concatenate(features), MEMORY, runs[0].rises.shape[1])
    windows = Windows(
        [np.hstack([each, run.rises / 20]) for each, run in zip(features, runs, strict=True)],
        128,
        np.random.default_rng(0),
    )

    def loss() -> torch.Tensor:
        inputs, wanted = windows.draw(48).split([len(network.mean), runs[0].rises.shape[1]], dim=-1)
        shaken = inputs + noise * network.spread * torch.randn(inputs.shape[1:])
        return torch.nn.functional.smooth_l1_loss(network.over(shaken), wanted, beta=0.05)

    descend(network, loss, 1500, 1e-2, "Training an LSTM alone", decay=0.1)
    return [20 * network.over(torch.from_numpy(each)[:, None])[:, 0].detach().numpy() for each in tests]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    files, model = sorted(parser.parse_args().folder.glob("*.csv*")), HealthModel(None, "motor")
    torch.set_num_threads(1)
    points, constants, scales = model.card.outputs, model.card.constants, model.scales
    runs, tests = (
        read_runs([file for file in files if file.name.startswith(HELD_OUT) == out], points) for out in (False, True)
    )
    spans, spin_cooling = np.array(constants["spans_s"]), constants["spin_cooling"][0]
    fit = ThermalFit(runs, scales, spans[-1], spin_cooling)
    assert (fit.spans == spans).all(), "the shipped model is not of this code"
    thermal = np.stack(
        [fit.weights(point, list(range(len(runs))))[:THERMAL_FEATURES] for point in range(len(points))], axis=1
    )
    plain, plain_tests, test_features = (
        [MotorFeatures(scales, spans, cooling).add(run.inputs) for run in part]
        for part, cooling in ((runs, 0), (tests, 0), (tests, spin_cooling))
    )
    rows = {
        "Thermal network and LSTM (shipped)": [estimated_rises(model, run) for run in tests],
        "Thermal network alone": [each[:, :THERMAL_FEATURES] @ thermal for each in test_features],
        **{
            f"LSTM alone, input noise {noise}": lstm_alone(fit.features, runs, test_features, noise)
            for noise in (0.1, 0.4)
        },
        "Ridge regression": ridge(fit.features, runs, test_features),
        "Ridge regression, without cooling by spin": ridge(plain, runs, plain_tests),
    }
    print(
        "| RMSE (K), profiles 6 / 15 | rotor | winding, mean | winding, worst | outer yoke | bearing |\n"
        + "|---" * 6
        + "|"
    )
    winding = [index for index, point in enumerate(points) if point in POINTS["winding"]]
    for name, estimates in rows.items():
        errors = np.array(
            [
                np.sqrt(np.mean((each - run.rises)[SETTLING:] ** 2, axis=0))
                for each, run in zip(estimates, tests, strict=True)
            ]
        )
        rotor, yoke, bearing = (errors[:, points.index(point)] for point in ("rotor", "outer_yoke", "bearing"))
        cells = (rotor, errors[:, winding].mean(axis=1), errors[:, winding].max(axis=1), yoke, bearing)
        print(f"| {name} |", " | ".join(f"{first:.2f} / {second:.2f}" for first, second in cells), "|")


if __name__ == "__main__":
    main()
