"""Between requests for gains and the law: checks them, falls back without them, and limits how fast gains move."""

import math

from flywheel_control.compiled import Array, Record, all_finite, compiled, copy_into, record_type
from flywheel_control.cross_feedback import fill_factors
from flywheel_control.gain_set import distance_from_set, nearest_member, speed_band
from flywheel_control.rig import GAINS_SHAPE, TILT, D, P

REQUEST_SHAPE = (3, *GAINS_SHAPE)  # gains for each source of feedforward
REQUEST_LIFETIME = 0.1  # s of bench time

# A network's answer lands near the set's edge, on either side. Within this share, a request is trimmed onto the edge.
TRIM_LIMIT = 0.2

# Relative change per second. Gains stiffen in time for a bump, but soften slowly against the closed loop's own decay,
# so that no pattern of requests can pump energy into the rotor.
RISE_RATE = 150.0
FALL_RATE = 10.0

# Through an outage the bench holds a command that was meant for a moment, so stiff gains overshoot. Outages in a row
# then swing the rotor ever wider, unless the gains are soft.
_OUTAGE, _STUTTER_TIME = 1e-3, 0.02  # s

GUARD_STATE = record_type(
    gains=("f8", GAINS_SHAPE),  # in force
    requested=("f8", REQUEST_SHAPE),
    time_left="f8",  # of the request
    settled_on="i8",  # the band and source whose target the gains have reached, or 0
    outage_time="f8",  # left, in which another outage makes a stutter
    stutter_time="f8",
)


@compiled
def is_acceptable(gain_set: Record, gains: Array, speed: float) -> bool:
    return all_finite(gains) and distance_from_set(gain_set, speed_band(gain_set, speed), gains) <= TRIM_LIMIT


@compiled
def copy_request(target: Array, gains: Array) -> None:
    for source in range(len(gains)):
        for group in range(3):
            copy_into(target[source, group], gains[source, group])


@compiled
def request(guard: Record, gain_set: Record, gains: Array, speed: float) -> bool:
    """Take a request as a whole, or refuse it and leave the previous one to run out."""
    for source in range(len(gains)):
        if not is_acceptable(gain_set, gains[source], speed):
            return False
    copy_request(guard.requested, gains)
    guard.time_left, guard.settled_on = REQUEST_LIFETIME, 0
    return True


@compiled
def stutters(guard: Record, is_gap: bool, dt: float) -> bool:
    guard.outage_time, guard.stutter_time = guard.outage_time - dt, guard.stutter_time - dt
    if is_gap and dt > _OUTAGE:
        guard.stutter_time = _STUTTER_TIME if guard.outage_time > 0 else 0.0
        guard.outage_time = _STUTTER_TIME
    return guard.stutter_time > 0


@compiled
def step(guard: Record, gain_set: Record, source: int, ceiling: Array, speed: float, dt: float) -> None:
    """Move the gains in force towards the request or the fallback, without leaving the set.

    `ceiling` is on each group's D, and takes effect at once.
    """
    band = speed_band(gain_set, speed)
    guard.time_left = max(guard.time_left - dt, 0.0)
    aim = 4 * band + 1 + (source if guard.time_left > 0 else 3)
    is_free = ceiling[0] == ceiling[1] == math.inf
    if is_free and guard.settled_on == aim:
        return
    guard.settled_on = aim if is_free else 0
    for group in range(3):
        if guard.time_left > 0:
            requested_p, requested_d = guard.requested[source, group, P], guard.requested[source, group, D]
            target_p, target_d = nearest_member(gain_set, band, group, requested_p, requested_d)
        else:
            target_p, target_d = gain_set.fallback[band, group, P], gain_set.fallback[band, group, D]
        target_p, target_d = _under_ceiling(gain_set, band, group, target_p, target_d, ceiling[group])
        p, d = _under_ceiling(gain_set, band, group, guard.gains[group, P], guard.gains[group, D], ceiling[group])
        if p == 0:  # the first sample
            p, d = target_p, target_d
        share = min(_allowed_share(p, target_p, dt), _allowed_share(d, target_d, dt))
        p, d = nearest_member(gain_set, band, group, p + share * (target_p - p), d + share * (target_d - d))
        guard.gains[group, P], guard.gains[group, D] = p, d
        if share < 1:
            guard.settled_on = 0


@compiled
def choose_cross_feedback(guard: Record, gain_set: Record, speed: float, blind: bool, cross: Array) -> None:
    """After `step`. `blind` says that the rotor may be turning at any speed below this one, which needs other gains."""
    if not blind:
        fill_factors(gain_set.cross, speed, cross)
    else:
        fill_factors(gain_set.blind_cross, speed, cross)
        copy_into(guard.gains[TILT], gain_set.blind)
        guard.settled_on = 0


@compiled
def _under_ceiling(gain_set: Record, band: int, group: int, p: float, d: float, ceiling: float) -> tuple[float, float]:
    """At the same damping ratio."""
    return nearest_member(gain_set, band, group, p * (ceiling / d) ** 2, ceiling) if d > ceiling else (p, d)


@compiled
def _allowed_share(value: float, target: float, dt: float) -> float:
    """How much of the way to its target a gain may go in this step."""
    allowed = (RISE_RATE if target > value else FALL_RATE) * value * dt
    return 1.0 if abs(target - value) <= allowed else allowed / abs(target - value)
