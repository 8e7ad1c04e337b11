"""What the method needs to know of a plant."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_discrete_are

from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

Components = Sequence[Any]  # each a number, an array over runs, or a symbol of the solver's
Controller = Callable[[Array], Array]  # from windows [run, step, state] to inputs [run, input]
# Runs in closed loop, one for each row of parameters. It gives their true states and inputs, [step, run, component].
Trial = Callable[[Array, np.random.Generator], tuple[Array, Array]]


@dataclass(frozen=True)
class Plant:
    name: str
    # One period on. The last argument is the module that has sin and cos for such components.
    step: Callable[[Components, Components, Components, Any], list[Any]]
    changes: dict[str, tuple[float, float]]  # the range of each parameter, as a factor on the nominal
    random_starts: Callable[[np.random.Generator, int], Array]
    trial: Callable[[Controller, Array, np.random.Generator], tuple[Array, Array]]  # a Trial, given its controller
    is_settled: Callable[[Array], Array]  # for each state
    settled_steps: int  # a run succeeds if it ends with so many
    state_weights: Array
    input_weights: Array
    input_limits: Array
    state_scales: Array  # below which a state counts as small
    history_noise: Array  # added in training, lest a network extrapolate its past instead of feeding back
    period: float  # s
    horizon: int  # steps of an optimal trajectory
    window: int  # states that the recurrent network sees
    memory: tuple[int, int]  # its LSTM's width and layers
    baselines: dict[str, Trial]  # under laws of the plant's own
    rig: Rig | None = None  # that it is a model of

    def parameters(self, rng: np.random.Generator, runs: int, *, changed: bool) -> Array:
        lows, highs = np.array(list(self.changes.values())).T
        return rng.uniform(lows, highs, (runs, len(lows))) if changed else np.ones((runs, len(lows)))

    def advance(self, states: Array, inputs: Array, parameters: Array) -> Array:
        """All are [run, component]."""
        return np.stack(self.step(list(states.T), list(inputs.T), list(parameters.T), np), axis=1)

    def regulator(self, parameters: Array) -> tuple[Array, Array]:
        """The LQR's gain and cost matrix, for the plant linearised at rest."""
        states, sizes = len(self.state_weights), 1e-5 * np.concatenate([self.state_scales, self.input_limits])
        nudges = np.diag(sizes)
        slopes = self.advance(nudges[:, :states], nudges[:, states:], np.tile(parameters, (len(sizes), 1))).T / sizes
        a, b, weights = slopes[:, :states], slopes[:, states:], np.diag(self.input_weights)
        cost = solve_discrete_are(a, b, np.diag(self.state_weights), weights)
        return np.linalg.solve(weights + b.T @ cost @ b, b.T @ cost @ a), cost
