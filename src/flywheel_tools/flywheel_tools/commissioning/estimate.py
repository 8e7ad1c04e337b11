"""Refines the lateral model's parameters: least squares with Gaussian priors, by Levenberg and Marquardt's method."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from flywheel_control.records import Array
from flywheel_tools.commissioning.lateral_model import RIGID_MODES, Column, LateralModel, Parameters

_OUTLIER = 4.0  # standard deviations
_CONVERGED = 1.0, 2e-3  # a step that gains less ends the search: in the cost, and of its excess over the noise's
_MOST_STEPS = 30
_LOG_DAMPING_RANGE = np.log([1e-4, 2.0])


@dataclass(frozen=True)
class Estimate:
    values: Parameters
    expected: Parameters  # before the measurement
    spread: Parameters  # the standard deviations of that. A parameter with none is not fitted.
    cost: float = np.inf  # of the measurement alone
    standard_errors: Parameters | None = None  # like the cost, known once it is refined

    def with_only(self, modes: Array) -> Self:
        return type(self)(self.values.with_only(modes), self.expected.with_only(modes), self.spread.with_only(modes))


def cost(errors: Array) -> float:
    """The negative log-likelihood, with heavy tails for lines that a transient or the rotation has spoilt."""
    return float(_OUTLIER**2 / 2 * np.log1p(_squared(errors) / _OUTLIER**2).sum())


def refined(model: LateralModel, start: Estimate) -> Estimate:
    free = start.spread.vector > 0
    spread, expected = start.spread.vector[free], start.expected.vector[free]

    def total(values: Parameters, errors: Array) -> float:
        return cost(errors) + float(np.sum(((values.vector[free] - expected) / spread) ** 2)) / 2

    values, errors, caution = start.values, model.errors(start.values), 1e-4
    for _ in range(_MOST_STEPS):
        trust = (1 + _squared(errors) / _OUTLIER**2) ** -0.5
        jacobian = np.empty((len(spread), *errors.shape), complex)
        for row, derivative in zip(jacobian, model.derivatives(values, start.spread), strict=True):
            np.multiply(derivative, trust, out=row)
        rows = jacobian.reshape(len(spread), -1).view(float)
        curvature = rows @ rows.T * np.outer(spread, spread) + np.eye(len(spread))
        slope = rows @ (errors * trust).ravel().view(float) * spread - (values.vector[free] - expected) / spread
        before = total(values, errors)
        while caution < 1e3:
            vector = values.vector
            vector[free] += spread * np.linalg.solve(curvature + caution * np.diag(curvature.diagonal()), slope)
            tried = _physical(values.with_vector(vector))
            with np.errstate(all="ignore"):
                tried_errors = model.errors(tried)
            if total(tried, tried_errors) < before:
                values, errors, caution = tried, tried_errors, caution / 10
                break
            caution = max(10 * caution, 1e-6)
        if before - total(values, errors) < max(_CONVERGED[0], _CONVERGED[1] * (before - errors.size)):
            break
    standard_errors = np.zeros(len(free))
    standard_errors[free] = spread * np.sqrt(np.abs(np.linalg.inv(curvature).diagonal()))
    return replace(start, values=values, cost=cost(errors), standard_errors=values.with_vector(standard_errors))


def _physical(values: Parameters) -> Parameters:
    """Speed stiffens forward whirl. If it could soften it, a model would fit a rotor that turns the wrong way."""
    elastic = values.modes[RIGID_MODES:]
    elastic[:, Column.LOG_DAMPING] = elastic[:, Column.LOG_DAMPING].clip(*_LOG_DAMPING_RANGE)
    elastic[:, Column.FREQUENCY] = np.abs(elastic[:, Column.FREQUENCY])
    np.fill_diagonal(values.gyroscopic, values.gyroscopic.diagonal().clip(0, 2))
    return values


def _squared(values: Array) -> Array:
    return values.real**2 + values.imag**2
