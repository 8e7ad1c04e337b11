"""Two networks fitted to optimal trajectories: feed-forward on the nominal plant, recurrent on changed ones."""

import functools
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from flywheel_control.records import Array
from flywheel_tools.policy.closed_loop import policy_file
from flywheel_tools.policy.examples import optimal_run
from flywheel_tools.policy.plant import Plant
from flywheel_tools.terminal.progress import with_progress
from flywheel_tools.training.networks import descend, export

_NOMINAL_RUNS, _CHANGED_RUNS = 300, 500
_WIDTH, _BATCH, _STEPS = 64, 128, 4000


class Policy(nn.Module):
    """From a window of states [run, step, state] to inputs. Like its plant it is odd, so at rest it gives nothing."""

    scales: Tensor
    limits: Tensor

    def __init__(self, plant: Plant, *, recurrent: bool) -> None:
        super().__init__()
        self.register_buffer("scales", torch.tensor(plant.state_scales, dtype=torch.float32))
        self.register_buffer("limits", torch.tensor(plant.input_limits, dtype=torch.float32))
        features = len(plant.state_scales)
        self.lstm = nn.LSTM(features, *plant.memory, batch_first=True) if recurrent else None
        layers = [nn.Linear(features + recurrent * plant.memory[0], _WIDTH), nn.ReLU()]
        for _ in range(1 if recurrent else 2):
            layers += [nn.Linear(_WIDTH, _WIDTH), nn.ReLU()]
        self.head = nn.Sequential(*layers, nn.Linear(_WIDTH, len(plant.input_weights)))

    def unlimited(self, window: Tensor) -> Tensor:
        """In fractions of the limit."""
        scaled = torch.cat([window, -window]) / self.scales / 3
        features = (
            scaled[:, -1] if self.lstm is None else torch.cat([scaled[:, -1], self.lstm(scaled)[0][:, -1]], dim=1)
        )
        as_given, mirrored = self.head(features).chunk(2)
        return as_given - mirrored

    def forward(self, window: Tensor) -> Tensor:
        return self.limits * self.unlimited(window).clamp(-1, 1)


def train_policies(plant: Plant, folder: Path, seed: int, effort: float) -> dict[str, int]:
    """Writes both into `folder`. Returns how many trajectories were solved."""
    runs = {}
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), multiprocessing.get_context("spawn")) as pool:
        for name, count in (("nominal", _NOMINAL_RUNS), ("changed", _CHANGED_RUNS)):
            count = max(round(count * effort), 4)
            solved = pool.map(functools.partial(optimal_run, plant.name, seed, name == "changed"), range(count))
            runs[name] = [run for run in with_progress(solved, f"Solving on {name} plants", count) if run]
    for name, examples in (("nominal", runs["nominal"]), ("robust", runs["nominal"] + runs["changed"])):
        policy = _fit(plant, examples, name, max(round(_STEPS * effort), 300), seed)
        example = {"window": torch.zeros(2, plant.window, len(plant.state_scales))}
        export(policy, example, policy_file(folder, plant, name), kind="policy")
    return {name: len(solved_runs) for name, solved_runs in runs.items()}


def _fit(plant: Plant, examples: list[tuple[Array, Array]], name: str, steps: int, seed: int) -> Policy:
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    windows, inputs = (
        torch.tensor(np.concatenate(parts), dtype=torch.float32) for parts in zip(*examples, strict=True)
    )
    policy, wanted = Policy(plant, recurrent=name == "robust"), inputs / torch.tensor(plant.input_limits).float()
    noise = torch.tensor(plant.history_noise, dtype=torch.float32).repeat(plant.window, 1)
    noise[-1] = 0  # the present state is exact

    def loss() -> Tensor:
        batch = torch.randint(len(wanted), (_BATCH,))
        found = policy.unlimited(windows[batch] + noise * torch.randn(_BATCH, *noise.shape))
        # Beyond the limit is as good as on it.
        is_beyond = (wanted[batch].abs() > 0.999) & (found * wanted[batch] > 1)
        return nn.functional.smooth_l1_loss(torch.where(is_beyond, wanted[batch], found), wanted[batch], beta=0.1)

    descend(policy, loss, steps, 5e-3, f"Training the {name} policy")
    return policy
