"""Between requests for gains and the law: checks them, falls back without them, and limits how fast gains move."""

from flywheel_control.compiled import Array, Record, all_finite, compiled, record_type
from flywheel_control.gain_set import distance_from_set, nearest_member, speed_band
from flywheel_control.law import GAINS_SHAPE, D, P

REQUEST_LIFETIME = 0.1  # s of bench time

# A network's answer lands near the set's edge, on either side. Within this share, a request is trimmed onto the edge.
TRIM_LIMIT = 0.2

# Relative change per second. Gains stiffen in time for a bump, but soften slowly against the closed loop's own decay,
# so that no pattern of requests can pump energy into the rotor.
RISE_RATE = 150.0
FALL_RATE = 10.0

GUARD_STATE = record_type(
    gains=("f8", GAINS_SHAPE),  # in force
    requested=("f8", GAINS_SHAPE),
    time_left="f8",  # of the request
)


@compiled
def is_acceptable(gain_set: Record, gains: Array, speed: float) -> bool:
    return all_finite(gains) and distance_from_set(gain_set, speed_band(gain_set, speed), gains) <= TRIM_LIMIT


@compiled
def request(guard: Record, gain_set: Record, gains: Array, speed: float) -> bool:
    """Take a request as a whole, or refuse it and leave the previous one to run out."""
    if not is_acceptable(gain_set, gains, speed):
        return False
    for group in range(3):
        guard.requested[group, P], guard.requested[group, D] = gains[group, P], gains[group, D]
    guard.time_left = REQUEST_LIFETIME
    return True


@compiled
def step(guard: Record, gain_set: Record, speed: float, dt: float) -> None:
    """Move the gains in force towards the request or the fallback, without leaving the set."""
    band = speed_band(gain_set, speed)
    guard.time_left = max(guard.time_left - dt, 0.0)
    for group in range(3):
        if guard.time_left > 0:
            requested_p, requested_d = guard.requested[group, P], guard.requested[group, D]
            target_p, target_d = nearest_member(gain_set, band, group, requested_p, requested_d)
        else:
            target_p, target_d = gain_set.fallback[band, group, P], gain_set.fallback[band, group, D]
        p, d = guard.gains[group, P], guard.gains[group, D]
        if p == 0:  # the first sample
            p, d = target_p, target_d
        share = min(_allowed_share(p, target_p, dt), _allowed_share(d, target_d, dt))
        p, d = nearest_member(gain_set, band, group, p + share * (target_p - p), d + share * (target_d - d))
        guard.gains[group, P], guard.gains[group, D] = p, d


@compiled
def _allowed_share(value: float, target: float, dt: float) -> float:
    """How much of the way to its target a gain may go in this step."""
    allowed = (RISE_RATE if target > value else FALL_RATE) * value * dt
    return 1.0 if abs(target - value) <= allowed else allowed / abs(target - value)
