"""Optimal trajectories from random starts, as examples for a policy. The processes that solve them need no PyTorch."""

import functools

import numpy as np

from flywheel_control.records import Array
from flywheel_tools.policy.closed_loop import plant_named
from flywheel_tools.policy.optimal import Optimiser

_STREAM = 0  # evaluation draws from 1
_SMALL_STARTS = 0.4  # of the runs: an optimal trajectory nears rest along one line, and a policy must know them all


@functools.cache
def _optimiser(plant_name: str) -> Optimiser:
    return Optimiser(plant_named(plant_name))


def optimal_run(plant_name: str, seed: int, changed: bool, index: int) -> tuple[Array, Array] | None:
    """Windows and optimal inputs of one run. As in closed loop, the first state stands in for the time before it."""
    plant, rng = plant_named(plant_name), np.random.default_rng([seed, _STREAM, changed, index])
    start = plant.random_starts(rng, 1)[0]
    if rng.random() < _SMALL_STARTS:
        start = rng.normal(0, plant.state_scales) * rng.uniform(0.2, 2)
    if (solved := _optimiser(plant_name).solve(start, plant.parameters(rng, 1, changed=changed)[0])) is None:
        return None
    states, inputs = solved
    return states[np.maximum(np.arange(len(states))[:, None] + np.arange(1 - plant.window, 1), 0)], inputs
