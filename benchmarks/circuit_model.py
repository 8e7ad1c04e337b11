"""The battery model's opponent: a two-RC circuit, fitted by least squares, under an extended Kalman filter."""

import itertools

import numba
import numpy as np
from scipy.signal import lfilter

from flywheel_control.records import Array
from flywheel_health.online_fit import OnlineFit

CHARGES, TEMPERATURES = np.linspace(0, 1, 21), np.array([-20.0, -10, 0, 10, 20, 35])
_RESISTANCE_CHARGES = np.array([0.0, 0.1, 0.2, 0.35, 0.6, 1])


def _hats(values: Array, knots: Array) -> Array:
    return np.stack([np.interp(values, knots, row) for row in np.eye(len(knots))], axis=1)


class Circuit:
    """Runs are [second, (voltage, current, temperature, soc)]. Resistances depend on charge and temperature."""

    def __init__(self, runs: list[Array], capacity_ah: float) -> None:
        self._capacity = 3600 * capacity_ah
        fits = [(*self._fit(runs, times), times) for times in itertools.product((3, 10, 30), (100, 400))]
        _, self._open_circuit, self._resistances, self._times = min(fits, key=lambda fit: fit[0])
        self.noises = (0.0, 0.0)

    def _fit(self, runs: list[Array], times: tuple[int, int]) -> tuple[float, Array, Array]:
        rows, voltages = [], np.concatenate([run[:: len(run) // 1200 + 1, 0] for run in runs])
        for run in runs:
            currents = [
                run[:, 1],
                *(lfilter([1 - np.exp(-1 / time)], [1, -np.exp(-1 / time)], run[:, 1]) for time in times),
            ]
            _, _, temperature, soc = run[:: len(run) // 1200 + 1].T
            table = (_hats(soc, _RESISTANCE_CHARGES)[:, :, None] * _hats(temperature, TEMPERATURES)[:, None]).reshape(
                len(soc), -1
            )
            rows.append(
                np.hstack([_hats(soc, CHARGES), *(table * each[:: len(run) // 1200 + 1, None] for each in currents)])
            )
        matrix = np.concatenate(rows)
        # Where the data is silent, a table stays smooth.
        steps = np.diff(np.eye(matrix.shape[1]), axis=0)[len(CHARGES) :]
        weights = np.linalg.solve(
            matrix.T @ matrix + 0.3 * steps.T @ steps + 1e-6 * np.eye(len(steps.T)), matrix.T @ voltages
        )
        tables = weights[len(CHARGES) :].reshape(3, len(_RESISTANCE_CHARGES), len(TEMPERATURES))
        return float(np.std(matrix @ weights - voltages)), weights[: len(CHARGES)], tables

    def corrected(self, run: Array) -> Array:
        """Like `estimate`, with the online correction of the voltage that the LSTM has."""
        estimates, fit = self.estimate(run), OnlineFit(5, prior_samples=1, memory_samples=300)
        misses = (run[:, 0] - estimates[:, 1]) / 0.3
        rates, changes = (
            run[:, 1] * 3600 / self._capacity,
            np.diff(run[:, 1], prepend=run[0, 1]) * 3600 / self._capacity,
        )
        for now in range(1, len(run)):
            features = np.array([changes[now], rates[now], 1, changes[now - 1], 10 * misses[now - 1]])
            estimates[now, 1] += 0.3 * fit(features)
            fit.learn(features, misses[now])
        return estimates

    def estimate(self, run: Array) -> Array:
        """[second, (soc, predicted voltage)], with the charge unknown at the start."""
        by_temperature = np.einsum("rct,st->src", self._resistances, _hats(run[:, 2], TEMPERATURES))
        decays = np.exp(-1 / np.array(self._times))
        return _filter(run, self._open_circuit, by_temperature, decays, self._capacity, *self.noises)


@numba.njit
def _filter(
    run: Array, open_circuit: Array, tables: Array, decays: Array, capacity: float, measured: float, wander: float
) -> Array:
    """The state is the charge, the currents through the two resistors, and a voltage for all else."""
    estimates = np.empty((len(run), 2))
    first = run[0, 0] - run[0, 1] * tables[0, :2, 3].sum()
    state = np.array([np.interp(first, open_circuit, CHARGES), run[0, 1] / 2, -0.7, 0.0])
    covariance, moves = np.diag(np.array([0.04, 1.0, 0.5, 1e-4])), np.array([1.0, decays[0], decays[1], 0.99])
    for now in range(len(run)):
        voltage, current = run[now, 0], run[now, 1]
        state = moves * state + current * np.array([1 / capacity, 1 - decays[0], 1 - decays[1], 0.0])
        covariance = covariance * np.outer(moves, moves) + np.diag(np.array([1e-9, 1e-6, 1e-6, wander**2]))
        soc = min(max(state[0], 0.03), 0.97)
        resistances = np.array([np.interp(soc, _RESISTANCE_CHARGES, tables[now, each]) for each in range(3)])
        slope = (np.interp(soc + 0.03, CHARGES, open_circuit) - np.interp(soc - 0.03, CHARGES, open_circuit)) / 0.06
        predicted = (
            np.interp(state[0], CHARGES, open_circuit)
            + resistances[0] * current
            + (resistances[1:] * state[1:3]).sum()
            + state[3]
        )
        gradient = np.array([max(slope, 0.2), resistances[1], resistances[2], 1.0])
        shared = (covariance * gradient).sum(axis=1)
        total = (gradient * shared).sum() + measured**2
        state, covariance = (
            state + shared * (voltage - predicted) / total,
            covariance - np.outer(shared, shared) / total,
        )
        state[0] = min(max(state[0], 0.0), 1.0)
        estimates[now, 0], estimates[now, 1] = state[0], predicted
    return estimates
