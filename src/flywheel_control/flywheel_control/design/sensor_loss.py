"""A rig's virtual sensor, if the fallback controller is stable on its estimate at every speed. It is cached on disk."""

import itertools
import math

import numpy as np

from flywheel_control.core import controller
from flywheel_control.core.controller.linear_form import StateSpace, linear_form
from flywheel_control.core.gain_region import SPEED_BANDS
from flywheel_control.core.monitors.displacement_check import QUIET_SAMPLES
from flywheel_control.core.virtual_sensor import HISTORY, INPUT_COUNT, SPEED_POINTS, VirtualSensor
from flywheel_control.design.disk_cache import cached
from flywheel_control.design.gain_region import admissible_region, highest_admissible_speed
from flywheel_control.design.lateral_plant import Variation, lateral_plant
from flywheel_control.design.linear_loop import new_controller
from flywheel_control.design.sensor_observer import SensorObserver, sensor_observer
from flywheel_control.machine.axes import AXIAL_BEARING, RADIAL, RADIAL_CHANNEL_COUNT, TILT
from flywheel_control.machine.identity import digest
from flywheel_control.machine.modal_model import as_real, modal_model
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, copy_of

_VARIATIONS = (Variation(bending=1.01, ki=1.02, kx=0.98), Variation(bending=0.99, ki=0.98, kx=1.02))
_CHECKED_POINTS = (0, 2, 4, 6, 8, 12, 16)
_SEEDING_TIME, _SUSPECT_TIME = 0.015, 0.004  # s
_MARGINAL = 1e-7  # of a pole's magnitude, for a state that the loop neither drives nor sees


def new_virtual_sensor(rig: Rig) -> VirtualSensor:
    """One without states if the rig cannot spare a sensor."""
    return copy_of(cached(__file__, digest(rig), lambda: np.array([_designed(rig)]))[0])


def _designed(rig: Rig) -> VirtualSensor:
    suspect_rows = max(round(_SUSPECT_TIME / rig.period), round(2.5 * QUIET_SAMPLES))
    top_speed = highest_admissible_speed(admissible_region(rig))
    if rig.cautious or not rig.motor.direction_confirmed or suspect_rows > HISTORY // 2 or top_speed == 0:
        return VirtualSensor()
    speeds = top_speed * np.linspace(0, 1, SPEED_POINTS) ** 2
    try:
        observers = [sensor_observer(rig, speed) for speed in speeds]
    except np.linalg.LinAlgError:  # three sensors do not observe the rotor
        return VirtualSensor()
    if not all(_is_stable(rig, speeds[point], observers[point]) for point in _CHECKED_POINTS):
        return VirtualSensor()
    states = len(observers[0].model)
    sensor = VirtualSensor(
        states=states,
        top_speed=top_speed,
        lead=_lead(rig),
        seeding_rows=min(round(_SEEDING_TIME / rig.period), HISTORY - suspect_rows - 1),
        suspect_rows=suspect_rows,
    )
    sensor.model_table[:, :states, : states + INPUT_COUNT] = [each.model for each in observers]
    sensor.gain_table[:, :, :states] = np.stack([each.gains for each in observers], axis=1)
    return sensor


def _lead(rig: Rig) -> float:
    """From the housing sensors' reading to the middle of the last period."""
    if (sensors := rig.housing_sensors) is None or not sensors.axes_confirmed:
        return 0.0
    return (sensors.latency_s + 1 / (2 * math.pi * sensors.bandwidth_hz)) / rig.period - 0.5


def _is_stable(rig: Rig, speed: float, observer: SensorObserver) -> bool:
    region, law = admissible_region(rig), new_controller(rig)
    controller.schedule(law, region.fallback[min(int(speed / region.band_width), SPEED_BANDS - 1)].copy(), speed, True)
    linear = linear_form(law, rig.period)
    loops = (_closed_loop(rig, speed, linear, observer, *case) for case in itertools.product(range(2), _VARIATIONS))
    return all(np.abs(np.linalg.eigvals(each)).max() < 1 + _MARGINAL for each in loops)


def _closed_loop(
    rig: Rig, speed: float, law: StateSpace, observer: SensorObserver, plane: int, variation: Variation
) -> Array:
    """The transition matrix without that plane's x sensor. Each signal is a matrix that gives it from the states."""
    plant, pairs = lateral_plant(rig, speed, variation), RADIAL_CHANNEL_COUNT
    a, b, c = (as_real(each) for each in (plant.system.a, plant.system.b, plant.system.c))
    modes, newtons, sensors = plant.relative.shape[1], plant.force_scale[0], rig.housing_sensors
    delay = round(sensors.latency_s / rig.period) if sensors else 0
    sizes = [len(a), 2 * len(observer.model), len(law.a), pairs, pairs * delay, pairs, pairs]
    machine, estimate, law_state, last_force, delayed, sensed, last_motion = np.split(
        np.eye(sum(sizes)), np.cumsum(sizes)[:-1]
    )

    # The bearings move a mounted housing, so its sensors close a loop too.
    model = modal_model(rig)
    lateral = model.at_bearings[AXIAL_BEARING] == 0
    shapes = model.housing[[RADIAL, TILT]] * np.sqrt(rig.rotor.mass_kg / (model.mass * variation.housing))
    delayed = np.vstack([as_real(shapes[:, lateral] * plant.frequency_scale) @ machine[2 * modes : 4 * modes], delayed])
    is_used = sensors and sensors.axes_confirmed
    coefficient = -math.expm1(-2 * math.pi * sensors.bandwidth_hz * rig.period) if sensors and is_used else 1.0
    velocity = sensed + coefficient * (bool(is_used) * delayed[-pairs:] - sensed)
    motion = np.vstack([(velocity - sensed)[:2] / rig.period, velocity[2:]])

    force, gain = newtons * machine[4 * modes : 4 * modes + pairs], observer.gains[plane]
    inputs = np.vstack([estimate, (force + last_force) / 2, motion + _lead(rig) * (motion - last_motion)])
    predicted, readings = as_real(observer.model) @ inputs, c @ machine
    corrected = predicted + np.stack([gain.real, gain.imag], axis=1).reshape(-1, pairs) @ (
        readings - predicted[-pairs:]
    )
    readings[2 * plane] = corrected[2 * plane - pairs]

    position, geometry = np.linalg.inv(rig.sensors_from_axes)[:, :pairs] @ readings, rig.channels_from_axes
    command = np.linalg.solve(geometry.T, law.c @ law_state - law.d @ position) - rig.kx[:, None] * geometry @ position
    next_machine, next_law = a @ machine + b @ command[:pairs] / newtons, law.a @ law_state - law.b @ position
    return np.vstack([next_machine, corrected, next_law, force, delayed[:-pairs], velocity, motion])
