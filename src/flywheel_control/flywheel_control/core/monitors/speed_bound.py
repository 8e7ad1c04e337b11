"""An upper bound on the rotor's speed that no encoder can lower. The rotor lands only once this is low.

The bound rises by the motor's torque while the spin permit is set, and falls as a coasting rotor slows. A gyroscopic
measurement lowers it sooner, and checks the encoder. This module decides when to make one.
"""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.core.faults import ANGLE, SPEED, Fault, Faults, latch
from flywheel_control.core.monitors import gyroscopic_speed
from flywheel_control.core.monitors.gyroscopic_speed import GyroscopicSpeed
from flywheel_control.core.monitors.speed_check import MEDIAN_WINDOWS, SpeedCheck
from flywheel_control.core.parameters import OVERSPEED
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record
from flywheel_control.units import RPM

_SLOW = 0.9  # of the landing speed
_SCALE_ERROR = 1.4  # of a measurement, and of the motor's torque, on a machine that differs from its file
_DEVIATIONS = 5.0

# When the encoder is checked, and how closely. Speeds are fractions of the top speed.
_CHECK_PERIOD = 20.0  # s
_UNSEEN_SPEED = 0.15  # that a rotor may gain while its encoder stands still
_LARGE_RISE = 0.3
_RESOLUTION = 0.08
_FALLEN = 0.85  # of the highest speed since the last check


class SpeedBound(Record):
    top_speed: Final[float]
    acceleration: Final[float]  # rad/s², at the motor's torque
    bound: float = 0.0  # the result, in rad/s
    may_land: bool = False  # the result: the bound is low, and has been tested
    tested: bool = False
    # Since the encoder was last checked.
    unchecked_time: float = 0.0
    checked_speed: float = 0.0
    highest_speed: float = 0.0
    # What the encoder said during the measurement.
    least_reading: float = 0.0
    most_reading: float = 0.0
    # The last measurement, if the motor cannot have driven since.
    last_speed: float = 0.0
    last_deviation: float = math.inf
    noise: Array = np.zeros(2)  # at each tone: its last uncertainty times the tilt that gave it


def new_speed_bound(rig: Rig) -> SpeedBound:
    acceleration = rig.motor.torque_n_m / rig.rotor.polar_inertia_kg_m2
    return SpeedBound(top_speed=rig.motor.top_speed_rpm * RPM, acceleration=acceleration)


@compiled
def forget(bound: SpeedBound) -> None:
    """For a rotor whose past is unknown."""
    bound.bound, bound.last_deviation = max(bound.bound, OVERSPEED * bound.top_speed), math.inf


@compiled
def step(bound: SpeedBound, encoder: SpeedCheck, permit: bool, can_measure: bool, dt: float) -> None:
    if permit:
        reachable = min(bound.bound + _SCALE_ERROR * bound.acceleration * dt, OVERSPEED * bound.top_speed)
        bound.bound, bound.tested, bound.last_deviation = max(bound.bound, reachable), False, math.inf
    else:
        bound.bound = max(bound.bound - encoder.coasting * dt, 0.0)
    if encoder.turning and encoder.windows >= MEDIAN_WINDOWS:
        bound.bound = max(bound.bound, min(encoder.speed, 2 * bound.top_speed))
    if encoder.isolated:
        encoder.speed = min(encoder.speed, bound.bound)

    bound.unchecked_time += dt
    bound.highest_speed = max(bound.highest_speed, encoder.speed)
    bound.least_reading = min(bound.least_reading, abs(encoder.by_angle))
    bound.most_reading = max(bound.most_reading, abs(encoder.by_angle))
    slow = _SLOW * encoder.landing_speed
    bound.may_land = bound.bound < slow and (bound.tested or not can_measure) and _seems_slow(encoder)


@compiled
def _seems_slow(encoder: SpeedCheck) -> bool:
    return encoder.speed < _SLOW * encoder.landing_speed or not encoder.valid


@compiled
def wants_measurement(
    bound: SpeedBound, encoder: SpeedCheck, probe: GyroscopicSpeed, permit: bool, wanted_up: bool
) -> bool:
    """If so, and none is under way, this also chooses its amplitude."""
    is_urgent = encoder.isolated or (not wanted_up and _seems_slow(encoder) and not bound.may_land)
    if is_urgent and probe.tilt < probe.largest_tilt:
        probe.tilt = probe.largest_tilt
        gyroscopic_speed.stop(probe)
    if not probe.running:
        bound.least_reading = bound.most_reading = abs(encoder.by_angle)
    if is_urgent or bound.unchecked_time > _CHECK_PERIOD or (probe.running and wanted_up):
        return True
    if not permit:
        return False
    if encoder.speed < encoder.landing_speed:
        return bound.bound > _UNSEEN_SPEED * bound.top_speed
    has_risen = encoder.speed > bound.checked_speed + _LARGE_RISE * bound.top_speed
    return has_risen or encoder.speed < _FALLEN * bound.highest_speed


@compiled
def _paired_bound(bound: SpeedBound, probe: GyroscopicSpeed) -> float:
    """Without the permit a rotor only slows, so the mean of two measurements bounds its speed too, with less noise."""
    deviation = math.hypot(bound.last_deviation, probe.deviation) / 2
    return _SCALE_ERROR * abs(bound.last_speed + probe.speed) / 2 + _DEVIATIONS * deviation


@compiled
def _resolution(bound: SpeedBound, speed: float) -> float:
    """The uncertainty that a check may have. A result close to the encoder's has not used up the scale error."""
    difference = abs(speed - clamp(speed, bound.least_reading, bound.most_reading))
    unused = max((_SCALE_ERROR - 1) * bound.least_reading - difference, 0.0)
    return _RESOLUTION * bound.top_speed + 0.3 * bound.most_reading + unused


@compiled
def take_measurement(
    bound: SpeedBound, encoder: SpeedCheck, probe: GyroscopicSpeed, faults: Faults, permit: bool
) -> None:
    speed, uncertainty = abs(probe.speed), _DEVIATIONS * probe.deviation
    least, most = (speed - uncertainty) / _SCALE_ERROR, _SCALE_ERROR * speed + uncertainty
    gained = permit * bound.acceleration * gyroscopic_speed.duration(probe)
    lowest = min(bound.bound, most + gained, _paired_bound(bound, probe))
    bound.bound, bound.tested = max(lowest, speed - 2 * probe.deviation), not permit
    bound.last_speed, bound.last_deviation = probe.speed, math.inf if permit else probe.deviation

    slack = encoder.landing_speed / 2
    differs = least > bound.most_reading + slack or most < bound.least_reading - slack
    differs &= uncertainty < bound.top_speed  # or the tone was lost in noise, whose scatter then understates the error
    resolution = _resolution(bound, speed)
    was_largest = probe.tilt >= probe.largest_tilt
    if differs and was_largest:
        encoder.isolated, encoder.valid, encoder.turning, encoder.least_speed = True, False, False, 0.0
        encoder.failed = SPEED | ANGLE if encoder.failed in (0, SPEED) else encoder.failed
        latch(faults, Fault.SPEED_SIGNAL, encoder.failed)
    elif not differs and least > encoder.landing_speed and bound.least_reading > encoder.landing_speed:
        encoder.isolated = False
    if not encoder.valid and math.isfinite(uncertainty):
        encoder.speed = clamp(encoder.speed, 1.2 * speed + gained, bound.bound)
        encoder.direction = math.copysign(1.0, probe.speed) if least > 0 else encoder.direction

    if was_largest or (not differs and uncertainty < resolution):
        bound.unchecked_time, bound.checked_speed, bound.highest_speed = 0.0, encoder.speed, encoder.speed
    bound.noise[probe.tone] = min(uncertainty * probe.tilt, bound.top_speed * probe.largest_tilt)
    if differs:  # to be sure
        probe.tilt = probe.largest_tilt
        bound.unchecked_time = 0.0 if was_largest else math.inf
    elif uncertainty >= resolution:
        may_slip = encoder.speed + slack < bound.highest_speed / 2  # so there is no time to double and double again
        probe.tilt = probe.largest_tilt if may_slip else min(2 * probe.tilt, probe.largest_tilt)
        other = 1 - probe.tone
        bound.noise[other] /= 2  # what masked that tone may have passed
        probe.tone = other if was_largest or bound.noise[other] < bound.noise[probe.tone] else probe.tone
    else:  # next time, with just enough
        probe.tilt = max(probe.tilt * clamp(3 * uncertainty / resolution, 0.1, 1.0), probe.least_tilt)
        probe.tone = probe.tone if permit or uncertainty < max(speed, encoder.landing_speed) else 1 - probe.tone
