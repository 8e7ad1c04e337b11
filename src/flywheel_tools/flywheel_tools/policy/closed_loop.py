"""The policies and their baselines in closed loop, from fresh starts. It needs neither PyTorch nor the solver."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from flywheel_control.inference.network import Network
from flywheel_control.records import Array
from flywheel_tools.policy.bearing import bearing_plant
from flywheel_tools.policy.pendulum import PENDULUM
from flywheel_tools.policy.plant import Controller, Plant, Trial

SHIPPED_POLICIES = Path(__file__).parent / "models"

_STREAM = 1  # training draws from 0


@dataclass(frozen=True)
class Outcome:
    parameters: Array
    succeeded: Array
    times: Array  # s after which each run stayed settled
    costs: Array


def plant_named(name: str) -> Plant:
    return PENDULUM if name == PENDULUM.name else bearing_plant()


def policy_file(folder: Path, plant: Plant, name: str) -> Path:
    return folder / f"{plant.name}-{name}.onnx"


def trials(plant: Plant, folder: Path) -> dict[str, Trial]:
    nominal, robust = (Network(policy_file(folder, plant, name), "policy") for name in ("nominal", "robust"))
    gain = plant.regulator(np.ones(len(plant.changes)))[0]
    controllers: dict[str, Controller] = {
        "nominal": lambda windows: nominal(window=windows),
        "robust": lambda windows: robust(window=windows),
        "lqr": lambda windows: (-windows[:, -1] @ gain.T).clip(-plant.input_limits, plant.input_limits),
        "nothing": lambda windows: np.zeros((len(windows), len(gain))),
    }
    return {name: functools.partial(plant.trial, each) for name, each in controllers.items()} | plant.baselines


def run(plant: Plant, trial: Trial, runs: int, seed: int, *, changed: bool) -> Outcome:
    """Every controller meets the same starts and plants."""
    rng = np.random.default_rng([seed, _STREAM, changed])
    parameters = plant.parameters(rng, runs, changed=changed)
    states, inputs = trial(parameters, rng)
    settled_steps = np.logical_and.accumulate(plant.is_settled(states)[::-1]).sum(axis=0)
    costs = (states**2 @ plant.state_weights + inputs**2 @ plant.input_weights).sum(axis=0)
    return Outcome(
        parameters, settled_steps >= plant.settled_steps, (len(states) - settled_steps) * plant.period, costs
    )
