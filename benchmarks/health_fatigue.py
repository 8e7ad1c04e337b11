"""The shipped stress LSTM beside a linear filter, a feed-forward network and NARX, on the same simulated drives."""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from flywheel_bringup.shipped import find
from flywheel_control.imu.resampling import IMU_PERIOD_NS
from flywheel_control.machine.rig import load_rig
from flywheel_control.records import Array
from flywheel_health.fatigue import Rainflow
from flywheel_health.model import HealthModel
from flywheel_health.stress import WARM_UP, StressEstimator
from flywheel_tools.health.fatigue_training import Run, runs_of, score, training_windows
from flywheel_tools.health.training_job import Job
from flywheel_tools.training.networks import descend

TAPS = 48  # 0.24 s, nearly all that the warm-up allows
NARX_DELAYS = 8
AT_REST, SCALES = torch.tensor([0, 0, 9.81, 0, 0, 0, 0]), torch.tensor([4, 4, 4, 0.3, 0.3, 0.3, 2e7])


def scaled(table: Tensor) -> Tensor:
    return (table - AT_REST[: table.shape[-1]]) / SCALES[: table.shape[-1]]


def lagged(values: Tensor, taps: int) -> Tensor:
    """[step, window, column] to [step, window, column × tap]."""
    return torch.cat([values[:1].expand(taps - 1, -1, -1), values]).unfold(0, taps, 1).flatten(2)


class Perceptron(nn.Module):
    """With a linear path, so that it is never worse than the filter."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.direct = nn.Linear(inputs, 1)
        self.deep = nn.Sequential(
            nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, width // 2), nn.Tanh(), nn.Linear(width // 2, 1)
        )
        nn.init.zeros_(self.direct.weight)

    def forward(self, inputs: Tensor) -> Tensor:
        return (self.direct(inputs) + self.deep(inputs))[..., 0]


def narx(network: Perceptron, samples: Tensor, first_stresses: Tensor) -> Tensor:
    """In closed loop, on its own outputs."""
    past, outputs = first_stresses, []
    for inputs in lagged(samples, NARX_DELAYS):
        outputs.append(network(torch.cat([inputs, past], dim=-1)))
        past = torch.cat([past[:, 1:], outputs[-1][:, None].clamp(-20, 20)], dim=-1)
    return torch.stack(outputs)


def opponents(runs: list[Run], tests: list[Run]) -> dict[str, list[Array]]:
    sources = training_windows(runs, np.random.default_rng(0))

    def draw(count: int) -> tuple[Tensor, Tensor]:
        table = scaled(torch.cat([each.draw(count // 2) for each in sources], dim=1))
        return table[..., :-1], table[..., -1]

    def error(found: Tensor, wanted: Tensor) -> Tensor:
        return (found - wanted).square().mean(0).add(1e-5).sqrt().mean()

    samples, wanted = draw(1500)
    rows = lagged(samples, TAPS)[WARM_UP:].flatten(0, 1).double()
    rows = torch.cat([rows, torch.ones(len(rows), 1)], dim=1)
    taps = torch.linalg.solve(
        rows.T @ rows + 1e-3 * torch.eye(rows.shape[1]), rows.T @ wanted[WARM_UP:].flatten().double()
    ).float()

    forward, recurrent = Perceptron(6 * TAPS, 100), Perceptron(7 * NARX_DELAYS, 60)

    def forward_loss() -> Tensor:
        samples, wanted = draw(64)
        return error(forward(lagged(samples, TAPS)[WARM_UP::4]), wanted[WARM_UP::4])

    def open_loss() -> Tensor:
        samples, wanted = draw(32)
        past = lagged(wanted[:-1, :, None] + 0.003 * torch.randn_like(wanted[:-1, :, None]), NARX_DELAYS)
        return error(
            recurrent(torch.cat([lagged(samples, NARX_DELAYS)[1:], past], dim=-1))[NARX_DELAYS:],
            wanted[1 + NARX_DELAYS :],
        )

    def closed_loss() -> Tensor:
        samples, wanted = draw(64)
        found = narx(recurrent, samples[NARX_DELAYS:90], wanted[:NARX_DELAYS].T)
        return error(found[20:], wanted[NARX_DELAYS + 20 : 90])

    descend(forward, forward_loss, 5000, 3e-3, "Training the feed-forward network", decay=0)
    descend(recurrent, open_loss, 2000, 5e-3, "Training NARX, in open loop", decay=0)
    descend(recurrent, closed_loss, 1000, 1.5e-3, "Training NARX, in closed loop", decay=0)

    streams = [scaled(torch.tensor(run.samples, dtype=torch.float32))[:, None] for run in tests]
    with torch.no_grad():
        together = nn.utils.rnn.pad_sequence([stream[:, 0] for stream in streams])
        closed = narx(recurrent, together, torch.zeros(len(tests), NARX_DELAYS))
        found = {
            "Linear filter": [lagged(stream, TAPS)[:, 0] @ taps[:-1] + taps[-1] for stream in streams],
            "Feed-forward network": [forward(lagged(stream, TAPS))[:, 0] for stream in streams],
            "NARX": [closed[: len(stream), index] for index, stream in enumerate(streams)],
        }
    return {name: [(each * SCALES[-1]).double().numpy() for each in stresses] for name, stresses in found.items()}


def count_sea(file: Path) -> None:
    elevations = np.loadtxt(file, delimiter=",", skiprows=1)[:, 1]
    print("| Chunk | Cycles | Residue | Sum of cubed ranges | With the half cycles |\n" + "|---" * 5 + "|")
    for chunk in (1, 2, 7, 240, len(elevations)):
        rainflow = Rainflow()
        ranges = np.concatenate([rainflow.add(elevations[at : at + chunk]) for at in range(0, len(elevations), chunk)])
        closed, halves = (ranges**3).sum(), (rainflow.half_cycles**3).sum() / 2
        print(f"| {chunk} | {len(ranges)} | {len(rainflow.residue)} | {closed:.5f} | {closed + halves:.5f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sea", type=Path, help="Instead, count this record of time and elevation in chunks.")
    if sea := parser.parse_args().sea:
        count_sea(sea)
        return
    rig, model = load_rig(find("rig", "reference")), HealthModel(None, "fatigue")
    job = Job("fatigue", rig, [], [], "", "", "", seed=0, effort=1)
    job.start()
    runs, tests = runs_of(job)
    ours = [
        StressEstimator(model).add(np.arange(2, len(run.samples) + 2) * IMU_PERIOD_NS, run.samples) for run in tests
    ]
    print("| Model | R² | Error of all the damage | Of a drive's: median | worst |\n" + "|---" * 5 + "|")
    for name, estimates in ({"LSTM (shipped)": ours} | opponents(runs, tests)).items():
        found = score(rig.health.fatigue, tests, estimates)
        print(
            f"| {name} | {found['r2']:.4f} | {found['total_damage_error_percent']:+.1f} % "
            f"| {found['median_run_error_percent']:.1f} % | {found['worst_run_error_percent']:+.1f} % |"
        )


if __name__ == "__main__":
    main()
