"""Checks the requests for gains, falls back without them, and limits how fast the controller's gains move."""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import all_finite, compiled, copy_into
from flywheel_control.core.gain_region import SPEED_BANDS, GainRegion, distance_from_region, nearest_member, speed_band
from flywheel_control.machine.axes import AXIAL, GAINS_SHAPE, GROUP_COUNT, RADIAL, TILT, D, P
from flywheel_control.records import Array, Record

REQUEST_SHAPE = (3, *GAINS_SHAPE)  # gains for each source of feedforward
REQUEST_LIFETIME = 0.1  # s of bench time

# A network's output lands near the region's edge, on either side. Within this fraction, it is trimmed onto the edge.
TRIM_LIMIT = 0.2

# Relative change per second. Gains stiffen in time for a bump, but soften slowly against the closed loop's own decay,
# so that no pattern of requests can pump energy into the rotor.
RISE_RATE = 150.0
FALL_RATE = 10.0

# Through an outage the bench holds a command that was meant for a moment, so stiff gains overshoot. Outages in a row
# then swing the rotor ever wider, unless the gains are soft.
_OUTAGE, _BURST_TIME = 1e-3, 0.02  # s


class GainGuard(Record):
    has_own: Final[bool] = False  # gains in the rig file, which hold while there is no request and no trouble
    own: Final[Array] = np.zeros((SPEED_BANDS, *GAINS_SHAPE))
    must_fall_back: bool = False  # in this step
    is_on_fallback: bool = True
    gains: Array = np.zeros(GAINS_SHAPE)  # in force
    requested: Array = np.zeros(REQUEST_SHAPE)
    time_left: float = 0.0  # of the request
    settled_on: int = 0  # the band and source whose target the gains have reached, or 0
    outage_time: float = 0.0  # left, in which another outage makes a burst loss
    burst_time: float = 0.0


@compiled
def is_acceptable(region: GainRegion, gains: Array, speed: float) -> bool:
    return all_finite(gains) and distance_from_region(region, speed_band(region, speed), gains) <= TRIM_LIMIT


@compiled
def copy_request(target: Array, gains: Array) -> None:
    for source in range(len(gains)):
        for group in range(GROUP_COUNT):
            copy_into(target[source, group], gains[source, group])


@compiled
def request(guard: GainGuard, region: GainRegion, gains: Array, speed: float) -> bool:
    """Take a request as a whole, or refuse it and leave the previous one to run out."""
    for source in range(len(gains)):
        if not is_acceptable(region, gains[source], speed):
            return False
    copy_request(guard.requested, gains)
    guard.time_left, guard.settled_on = REQUEST_LIFETIME, 0
    return True


@compiled
def is_burst_loss(guard: GainGuard, is_gap: bool, dt: float) -> bool:
    guard.outage_time, guard.burst_time = guard.outage_time - dt, guard.burst_time - dt
    if is_gap and dt > _OUTAGE:
        guard.burst_time = _BURST_TIME if guard.outage_time > 0 else 0.0
        guard.outage_time = _BURST_TIME
    return guard.burst_time > 0


@compiled
def step(guard: GainGuard, region: GainRegion, source: int, ceiling: Array, speed: float, dt: float) -> None:
    """Move the gains in force towards the request, the rig's own or the fallback, without leaving the region.

    `ceiling` is on each group's D, and takes effect at once.
    """
    band = speed_band(region, speed)
    guard.time_left = max(guard.time_left - dt, 0.0)
    guard.is_on_fallback = guard.time_left == 0 and (guard.must_fall_back or not guard.has_own)
    guard.must_fall_back = False
    aim = 5 * band + 1 + (source if guard.time_left > 0 else 3 + guard.is_on_fallback)
    is_free = ceiling[RADIAL] == ceiling[AXIAL] == math.inf
    if is_free and guard.settled_on == aim:
        return
    guard.settled_on = aim if is_free else 0
    for group in range(GROUP_COUNT):
        if guard.time_left > 0:
            requested_p, requested_d = guard.requested[source, group, P], guard.requested[source, group, D]
            target_p, target_d = nearest_member(region, band, group, requested_p, requested_d)
        else:
            table = region.fallback if guard.is_on_fallback else guard.own
            target_p, target_d = table[band, group, P], table[band, group, D]
        target_p, target_d = _under_ceiling(region, band, group, target_p, target_d, ceiling[group])
        p, d = _under_ceiling(region, band, group, guard.gains[group, P], guard.gains[group, D], ceiling[group])
        if p == 0:  # the first sample
            p, d = target_p, target_d
        fraction = min(_allowed_fraction(p, target_p, dt), _allowed_fraction(d, target_d, dt))
        p, d = nearest_member(region, band, group, p + fraction * (target_p - p), d + fraction * (target_d - d))
        guard.gains[group, P], guard.gains[group, D] = p, d
        if fraction < 1:
            guard.settled_on = 0


@compiled
def allow_for_unknown_speed(guard: GainGuard, region: GainRegion) -> None:
    """After `step`, for a rotor that may be turning at any speed below its bound."""
    copy_into(guard.gains[TILT], region.unknown_speed_gains)
    guard.settled_on = 0


@compiled
def fall_back(guard: GainGuard) -> None:
    guard.time_left, guard.must_fall_back = 0.0, True


@compiled
def _under_ceiling(
    region: GainRegion, band: int, group: int, p: float, d: float, ceiling: float
) -> tuple[float, float]:
    """At the same damping ratio."""
    return nearest_member(region, band, group, p * (ceiling / d) ** 2, ceiling) if d > ceiling else (p, d)


@compiled
def _allowed_fraction(value: float, target: float, dt: float) -> float:
    """How much of the way to its target a gain may go in this step."""
    allowed = (RISE_RATE if target > value else FALL_RATE) * value * dt
    return 1.0 if abs(target - value) <= allowed else allowed / abs(target - value)
