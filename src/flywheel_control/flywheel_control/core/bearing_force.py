"""A channel's force from its current and displacement, and the current for a force.

With the bias current b, the control current i and the air gap g, two opposed magnets give

    F = ki·g²/(4·b) · (max(b + i, 0)² / (g − d)² − max(b − i, 0)² / (g + d)²)
"""

import math

from flywheel_control.compiled import clamp, compiled
from flywheel_control.core.parameters import Parameters

_FURTHEST = 0.8  # of the air gap. A reading beyond it is wrong, and the force would have no bound.


@compiled
def differential_force(ki: float, bias: float, gap: float, displacement: float, current: float) -> float:
    pulls, opposes = _magnet_gains(ki, bias, gap, displacement)
    return pulls * max(bias + current, 0.0) ** 2 - opposes * max(bias - current, 0.0) ** 2


@compiled
def force_of(parameters: Parameters, channel: int, displacement: float, current: float) -> float:
    if parameters.bias[channel] == 0:
        return parameters.kx[channel] * displacement + parameters.ki[channel] * current
    return differential_force(
        parameters.ki[channel], parameters.bias[channel], parameters.air_gap[channel], displacement, current
    )


@compiled
def current_for(parameters: Parameters, channel: int, displacement: float, force: float) -> float:
    bias = parameters.bias[channel]
    if bias == 0:
        return (force - parameters.kx[channel] * displacement) / parameters.ki[channel]
    pulls, opposes = _magnet_gains(parameters.ki[channel], bias, parameters.air_gap[channel], displacement)
    if force > 4 * bias**2 * pulls:  # the other magnet is off
        return math.sqrt(force / pulls) - bias
    if force < -4 * bias**2 * opposes:
        return bias - math.sqrt(-force / opposes)
    half_slope, rest = bias * (pulls + opposes), force - (pulls - opposes) * bias**2
    return rest / (half_slope + math.sqrt(half_slope**2 + (pulls - opposes) * rest))


@compiled
def _magnet_gains(ki: float, bias: float, gap: float, displacement: float) -> tuple[float, float]:
    """N/A², of the magnet on the positive side and of the other."""
    fraction = clamp(displacement / gap, -_FURTHEST, _FURTHEST)
    return ki / (4 * bias * (1 - fraction) ** 2), ki / (4 * bias * (1 + fraction) ** 2)
