"""What the recovery policy would give the loop, and what it would cost.

On the shocks of `flywheel policy evaluate --plant bearing`: how long the rotor is on its backup bearings. And the time
of the robust network's forward pass in Numba, beside a simulated sample. It needs the `train` extra.
"""

import timeit

import numba
import numpy as np
import onnx

from flywheel_control.inference.network import Network
from flywheel_control.records import Array
from flywheel_tools.policy import closed_loop, shocks
from flywheel_tools.policy.bearing import bearing_plant
from flywheel_tools.policy.plots import LABELS
from live import RIG

RUNS, REPEATS = 500, 2000


def show_contact() -> None:
    print("| Controller | Touched | Mean time in contact | Last contact: median, worst |\n|---|---|---|---|")
    for name, trial in closed_loop.trials(bearing_plant(), closed_loop.SHIPPED_POLICIES).items():
        if name in ("robust", "lqr", "law"):
            rng = np.random.default_rng(0)
            states = trial(bearing_plant().parameters(rng, RUNS, changed=True), rng)[0]
            touches = shocks.largest(states[..., :5]) >= RIG.radial.clearance_m
            ms = 1e3 * bearing_plant().period
            last = (touches * np.arange(len(touches))[:, None]).max(axis=0) * ms
            print(
                f"| {LABELS[name]} | {touches.any(axis=0).mean():.0%} | {touches.sum(axis=0).mean() * ms:.2f} ms "
                f"| {np.median(last):.1f}, {last.max():.1f} ms |"
            )


@numba.njit(fastmath=True)
def layer(weights: Array, biases: Array, values: Array) -> Array:
    sums = biases.copy()
    for row in range(len(weights)):
        total = np.float32(0)
        for column in range(len(values)):
            total += weights[row, column] * values[column]
        sums[row] += total
    return sums


@numba.njit(fastmath=True)
def sigmoid(value: float) -> float:
    return 1 / (1 + np.exp(-value))


@numba.njit(fastmath=True)
def half(scaled: Array, weights: tuple[Array, ...], biases: tuple[Array, ...]) -> Array:
    width, features = len(biases[0]) // 4, scaled.shape[1]
    joined, cell = np.zeros(features + width, np.float32), np.zeros(width)
    for state in scaled:
        joined[:features] = state
        gates = layer(weights[0], biases[0], joined)  # in ONNX's order: input, output, forget, cell
        for unit in range(width):
            news = sigmoid(gates[unit]) * (2 * sigmoid(2 * gates[3 * width + unit]) - 1)
            cell[unit] = sigmoid(gates[2 * width + unit]) * cell[unit] + news
            joined[features + unit] = sigmoid(gates[width + unit]) * (2 * sigmoid(2 * cell[unit]) - 1)
    for index in (1, 2):
        joined = np.maximum(layer(weights[index], biases[index], joined), np.float32(0))
    return layer(weights[3], biases[3], joined)


@numba.njit
def forward(scaled: Array, weights: tuple[Array, ...], biases: tuple[Array, ...], repeats: int) -> Array:
    for _ in range(repeats):
        shares = half(scaled, weights, biases) - half(-scaled, weights, biases)
    return np.clip(shares, -1, 1)


def show_speed() -> None:
    path = closed_loop.policy_file(closed_loop.SHIPPED_POLICIES, bearing_plant(), "robust")
    graph = onnx.load(path).graph
    stored = {each.name: onnx.numpy_helper.to_array(each).copy() for each in graph.initializer}
    by_input, by_memory, both = (
        stored[name][0] for node in graph.node if node.op_type == "LSTM" for name in node.input[1:4]
    )
    weights = (np.hstack([by_input, by_memory]), *(stored[f"head.{index}.weight"] for index in (0, 2, 4)))
    biases = (both.reshape(2, -1).sum(axis=0), *(stored[f"head.{index}.bias"] for index in (0, 2, 4)))
    rng = np.random.default_rng(0)
    scaled = rng.normal(0, 0.2, (bearing_plant().window, len(bearing_plant().state_scales))).astype(np.float32)
    expected = Network(path, "policy")(window=3 * bearing_plant().state_scales * scaled[None])[0]
    np.testing.assert_allclose(bearing_plant().input_limits * forward(scaled, weights, biases, 1), expected, atol=1e-3)

    loop = shocks.levitating(RIG, np.ones((1, len(bearing_plant().changes))), rng)
    policy, sample = (
        min(timeit.repeat(job, number=1, repeat=10)) / REPEATS
        for job in (lambda: forward(scaled, weights, biases, REPEATS), lambda: shocks.hold(*loop, rng, REPEATS))
    )
    print(
        f"A forward pass takes {policy * 1e6:.1f} µs: {policy / sample:.0f} times a sample of the loop and simulator."
    )


if __name__ == "__main__":
    show_contact()
    show_speed()
