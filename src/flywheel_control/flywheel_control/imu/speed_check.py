"""Validates the vehicle's speed against the IMU.

The scheduler softens the gains of a slow vehicle, so a speed that reads too low is the dangerous one.
"""

import math

from flywheel_control.compiled import compiled
from flywheel_control.imu import aided_attitude, attitude
from flywheel_control.imu.aided_attitude import AidedAttitude
from flywheel_control.imu.attitude import Attitude
from flywheel_control.imu.resampling import IMU_PERIOD
from flywheel_control.imu.vehicle_speed import FASTEST
from flywheel_control.records import Array, Record

_QUALIFICATION_TIME = 0.5  # s for which every check must have passed
_LONGEST_COAST = 4.0  # s without an accepted reading, after which the aided filter starts afresh
_LONGEST_PERIOD = 1.1  # s between readings
_MOST_REJECTED, _REJECTION_MEMORY = 3.0, 40.0  # s; more isolates the signal
# Any steady reading agrees with an IMU that does not accelerate. So an isolated one has to follow it through a change.
_QUALIFYING_CHANGE = 3.0  # m/s
_PROVING_TIME = 12.0  # s. A filter that has just started can take a wrong speed's steady change for a tilt.

# The road moves a vehicle's body at 0.5 to 2.5 Hz, and an idling engine does not.
_STANDING_HEAVE, _HEAVE_PER_SPEED = 0.035, 0.5  # m/s² RMS, and 1/s: more than the roughest road gives
_FIRST_HEAVE = 0.2  # m/s² RMS, until it has been measured
_HEAVE_OFFSET_TIME, _HEAVE_TIME, _SETTLING_TIME = 0.4, 0.5, 1.0  # s
_STANDING_SPEED, _STANDING_ACCELERATION = 0.2, 0.4  # m/s, m/s²
_MOST_OUTDATED = 1.0  # m/s gained since a slow signal's reading
_STANDING_YAW_RATE, _TIGHTEST_RADIUS = 0.08, 2.5  # rad/s, m


class SpeedCheck(Record):
    aided: AidedAttitude = AidedAttitude()
    coasted: float = _LONGEST_COAST  # s since a reading was accepted
    age: float = 0.0  # s since the aided filter started
    reading: float = 0.0
    held: float = 0.0  # s since it changed
    period: float = 0.0  # s: the shortest time between two changes, once there is one
    rejected: float = 0.0  # s, lately
    isolated: float = 0.0  # 1 until the qualifying change
    lowest: float = 0.0  # m/s, of the readings since the last rejected one
    highest: float = 0.0
    agreed: float = _QUALIFICATION_TIME  # s for which the readings have been accepted
    plausible: float = _QUALIFICATION_TIME  # s for which they have been high enough for the body's motion
    recent_speed: float = 0.0  # m/s, which falls no faster than the body settles
    heave_offset: float = 0.0
    heave_square: float = _FIRST_HEAVE**2
    yaw_rate: float = 0.0  # smoothed


@compiled
def is_aiding(check: SpeedCheck) -> bool:
    """Whether the aided attitude is the one to use."""
    return _is_valid(check) and check.age >= _PROVING_TIME


@compiled
def _is_valid(check: SpeedCheck) -> bool:
    """While the filter coasts its limits widen, so a signal has to agree for as long as it has lately disagreed."""
    is_qualified = min(check.agreed - check.rejected, check.plausible) >= _QUALIFICATION_TIME
    return check.coasted == 0 and is_qualified and not check.isolated


@compiled
def skip(check: SpeedCheck, time: float) -> None:
    """Over a gap in the samples, after which a low speed has to be plausible by itself."""
    attitude.skip(check.aided.covariance, time)
    check.recent_speed = 0.0


@compiled
def update(check: SpeedCheck, unaided: Attitude, sample: Array, speed: float, noise: Array) -> None:
    check.rejected *= 1 - IMU_PERIOD / _REJECTION_MEMORY
    if check.coasted >= _LONGEST_COAST or not attitude.is_aligned(unaided):
        if not math.isfinite(speed):
            check.coasted = _LONGEST_COAST
            return
        aided_attitude.start(check.aided, unaided, speed)
        check.age = check.recent_speed = 0.0
    check.age += IMU_PERIOD
    _time_reading(check, speed)
    # A slow signal holds each reading for a period. One that lasts longer has been repeated, at some unknown time.
    is_repeated = check.held > 1.5 * check.period
    if check.held == 0 or is_repeated:
        check.aided.gained = 0.0
    if aided_attitude.update(check.aided, unaided, sample, speed, is_repeated * check.period, noise):
        check.coasted, check.agreed = 0.0, check.agreed + IMU_PERIOD
        check.lowest, check.highest = min(check.lowest, speed), max(check.highest, speed)
        if check.highest - check.lowest >= _QUALIFYING_CHANGE and check.agreed >= _PROVING_TIME:
            check.isolated = 0.0
        return
    check.coasted += IMU_PERIOD
    if math.isfinite(speed):
        check.rejected, check.agreed, check.lowest, check.highest = check.rejected + IMU_PERIOD, 0.0, FASTEST, -FASTEST
        if check.rejected > _MOST_REJECTED:
            check.isolated = 1.0


@compiled
def _time_reading(check: SpeedCheck, speed: float) -> None:
    check.held += IMU_PERIOD
    if speed != check.reading and math.isfinite(speed):
        if check.held < _LONGEST_PERIOD and check.age > check.held + IMU_PERIOD:
            check.period = min(check.held, check.period or math.inf)
        check.reading, check.held = speed, 0.0


@compiled
def validated(check: SpeedCheck, speed: float, heave: float, yaw_rate: float) -> float:
    """The speed, or NaN. Once for each sample, after `update`, with the body's vertical acceleration and yaw rate."""
    check.heave_offset += (heave - check.heave_offset) * (IMU_PERIOD / _HEAVE_OFFSET_TIME)
    check.heave_square += ((heave - check.heave_offset) ** 2 - check.heave_square) * (IMU_PERIOD / _HEAVE_TIME)
    check.yaw_rate += (yaw_rate - check.yaw_rate) * (IMU_PERIOD / _HEAVE_TIME)
    check.recent_speed *= 1 - IMU_PERIOD / _SETTLING_TIME
    if check.coasted > 0:
        return math.nan
    check.recent_speed = max(check.recent_speed, abs(speed))
    too_low = (
        math.sqrt(check.heave_square) > _STANDING_HEAVE + _HEAVE_PER_SPEED * check.recent_speed
        or abs(check.yaw_rate) > _STANDING_YAW_RATE + check.recent_speed / _TIGHTEST_RADIUS
        or abs(speed + check.aided.gained) > abs(speed) + _MOST_OUTDATED
        or (abs(speed) < _STANDING_SPEED and abs(check.aided.acceleration) > _STANDING_ACCELERATION)
    )
    check.plausible = 0.0 if too_low else check.plausible + IMU_PERIOD
    return speed if _is_valid(check) else math.nan
