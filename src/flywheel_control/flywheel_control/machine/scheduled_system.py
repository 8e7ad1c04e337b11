"""A sampled linear system whose matrices depend on the rotor's speed: a user's controller, or an export."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flywheel_control.records import Array


@dataclass(frozen=True, eq=False)
class ScheduledSystem:
    """x⁺ = A·x + B·u and y = C·x + D·u. The first axis of each matrix is the speed."""

    a: Array
    b: Array
    c: Array
    d: Array
    period: float  # s
    speeds: Array  # rad/s, ascending

    def at(self, speed: float) -> tuple[Array, ...]:
        """A, B, C and D: interpolated linearly between the speeds, and constant beyond them."""
        weights = np.array([np.interp(speed, self.speeds, row) for row in np.eye(len(self.speeds))])
        return tuple(np.tensordot(weights, matrix, 1) for matrix in (self.a, self.b, self.c, self.d))

    @cached_property
    def digest(self) -> str:
        arrays = (self.a, self.b, self.c, self.d, np.round(self.speeds, 6))
        return hashlib.sha256(b"".join(np.asarray(each, float).tobytes() for each in arrays)).hexdigest()[:16]

    # By value, since the design's results are cached by rig.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, ScheduledSystem) and (self.digest, self.period) == (other.digest, other.period)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        states, speeds = self.a.shape[1], len(self.speeds)
        return f"{states} state{'s' * (states != 1)} at {speeds} speed{'s' * (speeds != 1)}, digest {self.digest}"
