"""A first-order lag, stepped exactly for an input that is linear over each step."""

import math

from flywheel_control.compiled import compiled


def lag_weights(bandwidth_hz: float, dt: float) -> tuple[float, float]:
    """What `follow` needs."""
    span = 2 * math.pi * bandwidth_hz * dt
    return math.exp(-span), -math.expm1(-span) / span


@compiled
def follow(output: float, before: float, after: float, decay: float, mean_decay: float) -> float:
    return after + (output - before) * decay - (after - before) * mean_decay
