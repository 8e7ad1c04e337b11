"""Lowers the permitted speed once the housing has tilted faster than the rig file says that it does."""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.core.monitors.force_balance import ForceBalance
from flywheel_control.core.parameters import Parameters
from flywheel_control.machine.axes import RADIAL_CHANNEL_COUNT, TILT_X, TILT_Y
from flywheel_control.records import Array, Record

_BLOCKS = 3  # in a row, so that a spike is no tilt
_MOST_BY_MOMENT = 2.0  # times the rate that the bearings' moment shows, at the most


class TiltLimit(Record):
    rated_speed: Final[float]  # rad/s, by the rig file
    allowance: Final[float]  # N·m
    rates: Array = np.zeros(_BLOCKS)
    blocks: int = 0
    highest_rate: float = 0.0  # rad/s, measured
    permitted_speed: float = 0.0  # the result


def new_tilt_limit(rated_speed: float, allowance: float) -> TiltLimit:
    return TiltLimit(rated_speed=rated_speed, allowance=allowance, permitted_speed=rated_speed)


@compiled
def set_highest_rate(limit: TiltLimit, parameters: Parameters, rate: float) -> None:
    limit.highest_rate = rate
    limit.permitted_speed = min(limit.rated_speed, limit.allowance / (parameters.polar_inertia * rate))


@compiled
def note(limit: TiltLimit, parameters: Parameters, balance: ForceBalance, speed: float) -> None:
    """For each block of the force balance. Without a gyroscope, only a moment beyond the allowance counts."""
    about_x = about_y = 0.0
    for channel in range(RADIAL_CHANNEL_COUNT):
        about_x += parameters.channels_from_axes[channel, TILT_X] * balance.force[channel]
        about_y += parameters.channels_from_axes[channel, TILT_Y] * balance.force[channel]
    moment = math.hypot(about_x, about_y)
    by_moment = moment / (parameters.polar_inertia * max(speed, 1.0))
    if balance.has_motion:
        rate = min(math.hypot(balance.motion[TILT_X], balance.motion[TILT_Y]), _MOST_BY_MOMENT * by_moment)
    else:
        rate = by_moment * (moment > limit.allowance and speed > limit.rated_speed / 4)
    limit.rates[limit.blocks % _BLOCKS], limit.blocks = rate, limit.blocks + 1
    set_highest_rate(limit, parameters, max(limit.highest_rate, min(limit.rates[0], limit.rates[1], limit.rates[2])))
