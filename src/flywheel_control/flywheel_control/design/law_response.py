"""A rig's controller, and the frequency response from the sensors to the coils with all that lies between."""

from typing import Any

import numpy as np

from flywheel_control.core import controller
from flywheel_control.core.controller import Controller
from flywheel_control.core.controller.linear_form import linear_form
from flywheel_control.core.controller.pid import new_pid
from flywheel_control.core.feedforward import unbalance
from flywheel_control.core.feedforward.synchronous import NOTCH_RATE, SynchronousNotch
from flywheel_control.core.gain_region import SPEED_BANDS
from flywheel_control.core.parameters import new_parameters
from flywheel_control.design.coupled_design import coupled_design
from flywheel_control.design.gain_region import admissible_region, as_designed
from flywheel_control.machine.axes import AXIS_COUNT, BEARING_COUNT, CHANNEL_COUNT, FIRST_AXIS, LAST_AXIS
from flywheel_control.machine.modal_model import in_x_and_y
from flywheel_control.machine.responses import plant_response
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array


def new_controller(rig: Rig, **tables: Any) -> Controller:
    region = admissible_region(rig)
    if not rig.has_separate_groups:
        tables["lateral"] = coupled_design(as_designed(rig)).controller
    return new_pid(rig, cross=region.cross, unknown_speed_cross=region.unknown_speed_cross, **tables)


def new_notch(rig: Rig) -> SynchronousNotch:
    if rig.has_separate_groups:
        return SynchronousNotch()
    return SynchronousNotch(
        band_width=admissible_region(rig).band_width, gains=coupled_design(as_designed(rig)).rejection
    )


def law_response(rig: Rig, gains: Array, speed: float, frequency: Array, *, adapts: bool = True) -> Array:
    """A/m, [frequency, coil, sensor], with the sign of negative feedback. `adapts` adds the unbalance's part."""
    law, geometry = new_controller(rig), rig.channels_from_axes
    controller.schedule(law, np.array(gains, float), float(speed), True)
    by_axis = linear_form(law, rig.period).response(frequency)
    if adapts and rig.has_separate_groups and speed > unbalance.LEAST_SPEED:
        by_axis += _unbalance_compensation(rig, law, speed, frequency)
    by_channel = (np.linalg.inv(geometry).T @ by_axis @ np.linalg.inv(geometry) + np.diag(rig.kx)) / rig.ki[:, None]
    if adapts and not rig.has_separate_groups:
        by_channel = by_channel @ _notch_response(new_notch(rig), speed, frequency)
    return by_channel @ geometry @ np.linalg.inv(rig.sensors_from_axes)


def closed_loop_stiffnesses(rig: Rig, frequency: Array) -> Array:
    """The added forces that move each axis by one unit, on the fallback gains: [speed band, frequency, axis, axis]."""
    region, stiffnesses = admissible_region(rig), []
    for band in range(SPEED_BANDS):
        speed = (band + 0.5) * region.band_width
        law = law_response(rig, region.fallback[band], speed, frequency, adapts=False)
        currents = np.linalg.inv(plant_response(rig, frequency, speed)) + law
        stiffnesses.append(rig.channels_from_axes.T * rig.ki @ currents @ rig.sensors_from_axes)
    return np.array(stiffnesses)


def _unbalance_compensation(rig: Rig, law: Controller, speed: float, frequency: Array) -> Array:
    """It integrates in axes that turn with the rotor."""
    by_axis, lag = np.zeros((len(frequency), AXIS_COUNT, AXIS_COUNT), complex), unbalance.new_unbalance(rig).lag
    for group in unbalance.LATERAL_GROUPS:
        stiffness = unbalance.closed_loop_stiffness(law, new_parameters(rig), lag, group, speed, speed)
        whirls = (unbalance.LEARNING_RATE * stiffness / (1j * (whirl - speed)) for whirl in (frequency, -frequency))
        axes = slice(FIRST_AXIS[group], LAST_AXIS[group] + 1)
        by_axis[:, axes, axes] = in_x_and_y(*(each[:, None, None] for each in whirls))
    return by_axis


def _notch_response(notch: SynchronousNotch, speed: float, frequency: Array) -> Array:
    gains = np.pad(notch.gains[min(int(abs(speed) / notch.band_width), SPEED_BANDS - 1)], (0, 1)) * (speed != 0)
    gains = NOTCH_RATE * (gains if speed >= 0 else gains.conj())
    distances = (1j * (whirl[:, None, None] - speed) + 1e-9 for whirl in (frequency, -frequency))
    return in_x_and_y(*(np.linalg.inv(np.eye(BEARING_COUNT) + gains / each) for each in distances))[
        :, :CHANNEL_COUNT, :CHANNEL_COUNT
    ]
