"""Optimal trajectories under the input limits, by multiple shooting with CasADi and its solver Fatrop."""

from typing import Any

import casadi
import numpy as np

from flywheel_control.records import Array
from flywheel_tools.policy.plant import Plant

_OPTIONS: dict[str, Any] = {
    "print_time": False,
    "structure_detection": "auto",
    "fatrop": {"print_level": 0, "tol": 1e-5, "max_iter": 200},
}


class Optimiser:
    """After the horizon, the cost is that of the plant's own LQR."""

    def __init__(self, plant: Plant) -> None:
        self._plant, states, inputs = plant, len(plant.state_weights), len(plant.input_weights)
        # The unknowns and the cost are scaled, since micrometres and amperes side by side would stall the solver.
        self._scales = np.concatenate([plant.state_scales, plant.input_limits])
        weights = np.concatenate([plant.state_weights, plant.input_weights]) * self._scales**2
        stage, parameters = casadi.SX.sym("", states + inputs), casadi.SX.sym("", len(plant.changes))
        values = casadi.vertsplit(stage * self._scales)
        stepped = plant.step(values[:states], values[states:], casadi.vertsplit(parameters), casadi)
        step = casadi.Function("step", [stage, parameters], [casadi.vertcat(*stepped) / plant.state_scales])

        stages, end = casadi.SX.sym("", states + inputs, plant.horizon), casadi.SX.sym("", states)
        gaps = casadi.horzcat(stages[:states, 1:], end) - step.map(plant.horizon)(stages, parameters)
        end_weights, last = casadi.SX.sym("", states, states), end * plant.state_scales
        cost = casadi.sum2(casadi.DM(weights).T @ stages**2) + casadi.bilin(end_weights, last, last)
        problem = {
            "x": casadi.vertcat(casadi.vec(stages), end),
            "p": casadi.vertcat(parameters, casadi.vec(end_weights)),
            "f": cost / weights.sum(),
            "g": casadi.vec(gaps),
        }
        self._solver = casadi.nlpsol("optimiser", "fatrop", problem, {**_OPTIONS, "equality": [True] * gaps.numel()})
        self._bounds = np.tile([*[np.inf] * states, *[1] * inputs], plant.horizon + 1)[:-inputs]

    def solve(self, start: Array, parameters: Array) -> tuple[Array, Array] | None:
        """The states, and the inputs to give in each. None if the solver fails."""
        plant, states, lows, highs = self._plant, len(start), -self._bounds, self._bounds.copy()
        lows[:states] = highs[:states] = start / plant.state_scales
        given = np.concatenate([parameters, plant.regulator(parameters)[1].ravel()])
        found = self._solver(p=given, lbx=lows, ubx=highs, lbg=0, ubg=0)
        if not self._solver.stats()["success"]:
            return None
        path = np.array(found["x"][:-states]).reshape(plant.horizon, -1) * self._scales
        return path[:, :states], path[:, states:].clip(-plant.input_limits, plant.input_limits)
