"""A linear correction that is learnt while it is used: recursive least squares."""

import numpy as np

from flywheel_control.records import Array


class OnlineFit:
    def __init__(self, features: int, prior_samples: float, memory_samples: float) -> None:
        """It starts at zero, as firmly as that many samples would say so; and keeps adapting at the second's pace."""
        self._weights, self._covariance = np.zeros(features), np.eye(features) / prior_samples
        self._drift, self._widest = np.eye(features) / memory_samples**2, features / prior_samples

    def __call__(self, features: Array) -> float:
        return float(self._weights @ features)

    @property
    def state(self) -> Array:
        return np.vstack([self._weights, self._covariance])

    def resume(self, state: Array) -> None:
        rows = state.reshape(-1, len(self._weights)).copy()
        self._weights, self._covariance = rows[0], rows[1:]

    def learn(self, features: Array, target: float) -> None:
        shared = self._covariance @ features
        total = 1 + features @ shared
        self._weights += shared * ((target - self(features)) / total)
        self._covariance -= np.outer(shared, shared) / total
        if np.trace(self._covariance) < self._widest:  # or a long rest would undo all its certainty
            self._covariance += self._drift
