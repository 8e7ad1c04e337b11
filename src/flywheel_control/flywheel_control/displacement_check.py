"""Checks the displacement sensors, and stands in for one that has failed."""

import math

import numpy as np

from flywheel_control.compiled import Record, clamp, compiled, new_record, record_type
from flywheel_control.faults import Fault, count, watch
from flywheel_control.rig import Rig

_REACH = 4.0  # clearances, beyond which a reading cannot be the rotor
_FASTEST_MOTION = 0.05  # m/s, that passes the spike test with no history
_SPIKE_NOISE = 10.0  # standard deviations
_LONGEST_SPIKE = 2  # samples
_FAILED_AFTER = 3e-3  # s without a new, possible reading
_LEAST_NOISE = 0.3  # of the rig's: a sensor that had this much cannot repeat itself for long
_TELLING_CURRENT = 0.25  # of the limit: a rotor that is pushed this much harder must move

DISPLACEMENT_CHECK = record_type(
    centre=("f8", 5),
    reach=("f8", 5),
    spike_size="f8",
    least_noise="f8",
    telling_current="f8",
    bearings_from_sensors=("f8", (5, 5)),
    displacement=("f8", 5),  # the result, in the bearings' planes
    reading=("f8", 5),  # the last that was believed
    has_reading="?",
    calm="?",
    spike_samples="i8",
    liveliness=("f8", 5),  # m, the mean change from one reading to the next
    invalid_time=("f8", 5),
    frozen_time=("f8", 5),
    current_at_freeze=("f8", 5),
    failed=("u1", 5),  # Numba has no arrays of booleans in records
)


def new_displacement_check(rig: Rig) -> Record:
    sensor = rig.displacement_sensor
    return new_record(
        DISPLACEMENT_CHECK,
        centre=sensor.centre_m,
        bearings_from_sensors=rig.channels_from_axes @ np.linalg.inv(rig.sensors_from_axes),
        reach=[_REACH * bearing.clearance_m for bearing in rig.bearings],
        spike_size=_SPIKE_NOISE * math.sqrt(2) * sensor.noise_m,
        least_noise=_LEAST_NOISE * sensor.noise_m or math.inf,
        telling_current=_TELLING_CURRENT * rig.amplifier.max_current_a,
    )


@compiled
def is_usable(check: Record, faults: Record, frame: Record, floating: bool, dt: float, since_usable: float) -> bool:
    """Whether the law may step on this frame. If so, `check.displacement` is what it should use."""
    usable, jumps = True, False
    for channel in range(5):
        reading = frame.displacement[channel] - check.centre[channel]
        valid = abs(reading) <= check.reach[channel]  # false for NaN
        # It drains slowly, so that a sensor cannot stall all five axes by being valid now and then.
        invalid_time = check.invalid_time[channel] + (-dt / 4 if valid else dt)
        check.invalid_time[channel] = clamp(invalid_time, 0.0, 2 * _FAILED_AFTER)
        usable &= valid or check.invalid_time[channel] > _FAILED_AFTER
        change = abs(reading - check.reading[channel])
        jumps |= valid and not check.failed[channel] and change > check.spike_size + _FASTEST_MOTION * since_usable
    if not usable:
        count(faults, Fault.UNUSABLE_FRAME, 1)
        return False
    # A jump that stays is real. So is one from a rotor that is already moving fast.
    if jumps and check.has_reading and check.calm and check.spike_samples < _LONGEST_SPIKE:
        count(faults, Fault.SPIKE, check.spike_samples == 0)
        check.spike_samples += 1
        return False
    check.calm, check.spike_samples, check.has_reading = not jumps, 0, True

    _take_readings(check, frame, floating, dt)
    any_failed = False
    for channel in range(5):
        any_failed |= check.failed[channel] > 0
        displacement = check.bearings_from_sensors[channel, channel] * _believed(check, channel)
        if channel < 4:
            displacement += check.bearings_from_sensors[channel, channel ^ 2] * _believed(check, channel ^ 2)
        check.displacement[channel] = displacement
    watch(faults, Fault.DISPLACEMENT_SENSOR, any_failed, dt)
    return True


@compiled
def _take_readings(check: Record, frame: Record, floating: bool, dt: float) -> None:
    for channel in range(5):
        reading = frame.displacement[channel] - check.centre[channel]
        if not abs(reading) <= check.reach[channel]:
            check.failed[channel] = True
        elif reading != check.reading[channel]:
            change = min(abs(reading - check.reading[channel]), check.spike_size)
            check.liveliness[channel] += (change - check.liveliness[channel]) / 50
            check.reading[channel], check.current_at_freeze[channel] = reading, frame.current[channel]
            check.frozen_time[channel], check.failed[channel] = 0.0, False
        elif floating:  # on its backup bearings, a rotor may well lie still
            check.frozen_time[channel] += dt
            pushed = abs(frame.current[channel] - check.current_at_freeze[channel]) > check.telling_current
            was_noisy = check.liveliness[channel] > check.least_noise
            check.failed[channel] |= check.frozen_time[channel] > _FAILED_AFTER and (pushed or was_noisy)


@compiled
def _believed(check: Record, channel: int) -> float:
    """For a failed sensor, the other plane's reading or the centre: neither winds the law up."""
    if not check.failed[channel]:
        return check.reading[channel]
    other_plane = channel ^ 2
    return check.reading[other_plane] if channel < 4 and not check.failed[other_plane] else 0.0
