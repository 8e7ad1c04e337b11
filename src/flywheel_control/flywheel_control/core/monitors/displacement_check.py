"""Checks each displacement reading by what a rotor can do, and stands in for a sensor that has failed."""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.core.faults import Fault, Faults, count
from flywheel_control.link.frames import SensorFrame, largest_displacement
from flywheel_control.machine.axes import AXIAL_CHANNEL, CHANNEL_COUNT, OTHER_PLANE, X
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record

QUIET_SAMPLES = 20.0  # the threshold of the test for a vanished noise, and the least time that it takes

_REACH = 4.0  # clearances, beyond which a reading cannot be the rotor
_FASTEST_MOTION = 0.05  # m/s, that passes the spike test with no history
_FASTEST_ROTOR = 0.2  # m/s, that a calm rotor cannot reach between two samples
_SPIKE_NOISE = 10.0  # standard deviations
_LONGEST_SPIKE = 2  # samples
_LEAST_STEP = 0.15  # of the clearance
# Without housing sensors, a reading that is off by less than this holds the rotor better than the virtual sensor does.
_UNAIDED_LOST_STEP = 0.8  # of the clearance
_MOST_NOISE = 10.0  # times the rig's
_FAILED_AFTER = 3e-3  # s without a new, possible reading
_REPLACED_AFTER = 1.05e-3  # s without a possible one, where the virtual sensor is ready
_LEAST_NOISE = 0.3  # of the rig's: a sensor that had this much cannot repeat itself for long
_QUIET_CHANGE = 0.4  # of the noise. A sound sensor passes the threshold about once in 1e12 samples.
_NOISE_MEMORY = 2000  # samples
_TELLING_CURRENT = 0.25  # of the limit: a rotor that is pushed this much harder must move


class DisplacementCheck(Record):
    centre: Final[Array] = np.zeros(CHANNEL_COUNT)
    reach: Final[Array] = np.zeros(CHANNEL_COUNT)
    spike_size: Final[float]
    least_step: Final[Array] = np.zeros(CHANNEL_COUNT)
    lost_step: Final[Array] = np.zeros(CHANNEL_COUNT)
    noise: Final[float]
    least_noise: Final[float]
    most_roughness: Final[float]
    telling_current: Final[float]
    bearings_from_sensors: Final[Array] = np.zeros((CHANNEL_COUNT, CHANNEL_COUNT))
    # The results.
    displacement: Array = np.zeros(CHANNEL_COUNT)  # in the bearings' planes
    largest: float = 0.0  # of the three bearings
    faulty: int = 0  # channels
    lost: int = 0  # of those, the ones whose reading says nothing of the rotor
    isolated: int = 0  # channels that get no current; `monitoring` sets them
    # From `sensor_loss`.
    can_replace: bool = False
    replaced: int = 0  # the channel that the virtual sensor has taken over, even if it has given up since
    # Between samples.
    reading: Array = np.zeros(CHANNEL_COUNT)  # the last that was believed
    has_reading: bool = False
    calm: bool = False
    spike_samples: int = 0
    jump: Array = np.zeros(CHANNEL_COUNT)  # m, at the start of a spike
    steps: Array = np.zeros(CHANNEL_COUNT)  # m, the sum of those since lift-off
    change: Array = np.zeros(CHANNEL_COUNT)  # m, from one reading to the next
    noise_level: Array = np.zeros(CHANNEL_COUNT)  # m, the mean size of that
    roughness: Array = np.zeros(
        CHANNEL_COUNT
    )  # m, the mean size of its own change: twice the noise, however the rotor moves
    usual_noise: Array = np.zeros(CHANNEL_COUNT)  # m, as measured over a longer time
    quietness: Array = np.zeros(CHANNEL_COUNT)  # samples
    invalid_time: Array = np.zeros(CHANNEL_COUNT)
    frozen_time: Array = np.zeros(CHANNEL_COUNT)
    current_at_freeze: Array = np.zeros(CHANNEL_COUNT)
    failed: Array = np.zeros(CHANNEL_COUNT, np.uint8)  # Numba has no arrays of booleans in records


def new_displacement_check(rig: Rig) -> DisplacementCheck:
    sensor, clearance = rig.displacement_sensor, rig.clearances
    hardest_motion = 5 * rig.largest_forces[X] / rig.rotor.mass_kg * rig.period**2
    is_aided = rig.housing_sensors is not None and rig.housing_sensors.axes_confirmed
    return DisplacementCheck(
        centre=np.array(sensor.centre_m),
        bearings_from_sensors=rig.channels_from_axes @ np.linalg.inv(rig.sensors_from_axes),
        reach=_REACH * clearance,
        spike_size=_SPIKE_NOISE * math.sqrt(2) * sensor.noise_m,
        least_step=_LEAST_STEP * clearance,
        lost_step=(_LEAST_STEP if is_aided else _UNAIDED_LOST_STEP) * clearance,
        most_roughness=_MOST_NOISE * 2 * sensor.noise_m + hardest_motion + 0.01 * rig.radial_clearance,
        noise=sensor.noise_m,
        least_noise=_LEAST_NOISE * sensor.noise_m or math.inf,
        telling_current=_TELLING_CURRENT * rig.amplifier.max_current_a,
    )


@compiled
def is_usable(
    check: DisplacementCheck, faults: Faults, frame: SensorFrame, levitated: bool, dt: float, since_usable: float
) -> bool:
    """Whether the controller may step on this frame. If so, `check.displacement` is what it should use."""
    usable, jumps = True, False
    for channel in range(CHANNEL_COUNT):
        reading = frame.displacement[channel] - check.centre[channel]
        valid = abs(reading) <= check.reach[channel]  # false for NaN
        # It drains slowly, so that a sensor cannot stall all five axes by being valid now and then.
        invalid_time = check.invalid_time[channel] + (-dt / 4 if valid else dt)
        check.invalid_time[channel] = clamp(invalid_time, 0.0, 2 * _FAILED_AFTER)
        patience = _REPLACED_AFTER if check.can_replace and channel != AXIAL_CHANNEL else _FAILED_AFTER
        usable &= valid or check.invalid_time[channel] > patience
        change = abs(reading - check.reading[channel])
        jumps |= valid and not check.failed[channel] and change > check.spike_size + _FASTEST_MOTION * since_usable
    if not usable:
        count(faults, Fault.UNUSABLE_FRAME, 1)
        return False
    # A jump that stays is followed. So is one from a rotor that is already moving fast.
    if jumps and check.has_reading and check.calm and check.spike_samples < _LONGEST_SPIKE:
        count(faults, Fault.SPIKE, check.spike_samples == 0)
        if check.spike_samples == 0:
            for channel in range(CHANNEL_COUNT):
                jump = frame.displacement[channel] - check.centre[channel] - check.reading[channel]
                check.jump[channel] = jump if abs(jump) > _FASTEST_ROTOR * since_usable else 0.0
        check.spike_samples += 1
        return False
    if jumps and check.spike_samples > 0:
        _note_steps(check, frame)
    check.calm, check.spike_samples, check.has_reading = not jumps, 0, True

    _take_readings(check, frame, levitated, dt)
    check.faulty, check.lost = check.isolated, 0
    for channel in range(CHANNEL_COUNT):
        check.steps[channel] *= levitated or check.replaced >> channel & 1 == 1
        step, is_noisy = abs(check.steps[channel]), check.roughness[channel] > check.most_roughness
        check.lost |= (check.failed[channel] > 0 or step > check.lost_step[channel]) << channel
        check.faulty |= check.lost | (step > check.least_step[channel] or is_noisy) << channel
        _refer(check, channel, _believed(check, channel), _believed(check, OTHER_PLANE[channel]))
    check.largest = largest_displacement(check.displacement)
    return True


@compiled
def substitute(check: DisplacementCheck, channel: int, estimate: float) -> None:
    """Use an estimate in place of a radial sensor's reading."""
    other_plane = OTHER_PLANE[channel]
    _refer(check, channel, estimate, check.reading[other_plane])
    _refer(check, other_plane, check.reading[other_plane], estimate)
    check.largest = largest_displacement(check.displacement)


@compiled
def _refer(check: DisplacementCheck, channel: int, own: float, other: float) -> None:
    """From the readings in both sensors' planes to the displacement in this channel's bearing."""
    check.displacement[channel] = check.bearings_from_sensors[channel, channel] * own
    if channel != AXIAL_CHANNEL:
        check.displacement[channel] += check.bearings_from_sensors[channel, OTHER_PLANE[channel]] * other


@compiled
def _note_steps(check: DisplacementCheck, frame: SensorFrame) -> None:
    """A rotor that had jumped would have gone on moving. A reading that stays where it jumped to is the sensor's."""
    for channel in range(CHANNEL_COUNT):
        change = frame.displacement[channel] - check.centre[channel] - check.reading[channel]
        if abs(change - check.jump[channel]) < abs(check.jump[channel]) / 2:
            check.steps[channel] += change


@compiled
def _take_readings(check: DisplacementCheck, frame: SensorFrame, levitated: bool, dt: float) -> None:
    for channel in range(CHANNEL_COUNT):
        reading = frame.displacement[channel] - check.centre[channel]
        if not abs(reading) <= check.reach[channel]:
            check.failed[channel] = True
            continue
        is_quiet = _is_quiet(check, channel, reading - check.reading[channel], levitated)
        if reading != check.reading[channel]:
            change = reading - check.reading[channel]
            roughness = min(abs(change - check.change[channel]), 3 * check.most_roughness)
            check.roughness[channel] += (roughness - check.roughness[channel]) / 100
            check.noise_level[channel] += (min(abs(change), check.spike_size) - check.noise_level[channel]) / 50
            check.change[channel] = change
            check.reading[channel], check.current_at_freeze[channel] = reading, frame.current[channel]
            check.frozen_time[channel], check.failed[channel] = 0.0, False
        elif levitated:  # on its backup bearings, a rotor may well lie still
            check.frozen_time[channel] += dt
            pushed = abs(frame.current[channel] - check.current_at_freeze[channel]) > check.telling_current
            was_noisy = check.noise_level[channel] > check.least_noise
            check.failed[channel] |= check.frozen_time[channel] > _FAILED_AFTER and (pushed or was_noisy)
        # Nothing can stand in for the axial sensor, so a weak one is kept, and left to the response check.
        check.failed[channel] |= is_quiet and channel != AXIAL_CHANNEL


@compiled
def _is_quiet(check: DisplacementCheck, channel: int, change: float, levitated: bool) -> bool:
    """A CUSUM test for a sensor whose noise has vanished, which finds it before the rotor has had time to move."""
    noise, quietness = min(check.usual_noise[channel], check.noise), check.quietness[channel]
    if quietness < QUIET_SAMPLES:  # by the second difference, which the rotor's motion hardly enters
        seen = min(abs(change - check.change[channel]) / 2, 2 * check.noise)
        check.usual_noise[channel] += (seen - check.usual_noise[channel]) / _NOISE_MEMORY
    expected = 1.0 if levitated or quietness >= QUIET_SAMPLES else 0.0  # a landed rotor may well lie still
    evidence = expected - (change / (_QUIET_CHANGE * noise)) ** 2 if noise > check.noise / 2 else -math.inf
    # Once past the threshold it starts from well beyond it, so that the verdict cannot flicker.
    is_found = quietness < QUIET_SAMPLES <= quietness + evidence
    check.quietness[channel] = 2 * QUIET_SAMPLES if is_found else clamp(quietness + evidence, 0.0, 2 * QUIET_SAMPLES)
    return check.quietness[channel] >= QUIET_SAMPLES


@compiled
def _is_lost(check: DisplacementCheck, channel: int) -> bool:
    return check.failed[channel] > 0 or (check.isolated | check.replaced) >> channel & 1 == 1


@compiled
def _believed(check: DisplacementCheck, channel: int) -> float:
    """For a lost sensor, the other plane's reading or the centre: neither winds the controller up."""
    if not _is_lost(check, channel):
        return check.reading[channel]
    other_plane = OTHER_PLANE[channel]
    return check.reading[other_plane] if channel != AXIAL_CHANNEL and not _is_lost(check, other_plane) else 0.0
