"""The steps of a Kalman filter whose Jacobians are sparse, done in place."""

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.records import Array

# The states on which a measurement depends, each with the derivative by it.
Jacobian = tuple[tuple[int, float], ...]


@compiled
def variance(covariance: Array, jacobian: Jacobian) -> float:
    """Of the predicted measurement."""
    total = 0.0
    for row, by_row in jacobian:
        for column, by_column in jacobian:
            total += by_row * covariance[row, column] * by_column
    return total


@compiled
def measurement_update(state: Array, covariance: Array, jacobian: Jacobian, innovation: float, total: float) -> None:
    """`total` is the innovation's variance: the prediction's and the measurement's together."""
    cross_covariance = np.zeros(len(state))
    for source, derivative in jacobian:
        for row in range(len(state)):
            cross_covariance[row] += covariance[source, row] * derivative
    for row in range(len(state)):
        gain = cross_covariance[row] / total
        state[row] += gain * innovation
        for column in range(len(state)):
            covariance[row, column] -= gain * cross_covariance[column]


@compiled
def couple(covariance: Array, target: int, source: int, fraction: float) -> None:
    """For a step in which one state gains a fraction of another."""
    for other in range(len(covariance)):
        covariance[target, other] += fraction * covariance[source, other]
    for other in range(len(covariance)):
        covariance[other, target] += fraction * covariance[other, source]
