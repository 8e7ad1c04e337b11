"""A rig's controller, and the frequency response from the sensors to the coils with all that lies between."""

import functools
import math

import numpy as np

from flywheel_control.core import controller
from flywheel_control.core.controller import Controller
from flywheel_control.core.controller.linear_form import linear_form
from flywheel_control.core.feedforward import synchronous, unbalance
from flywheel_control.core.feedforward.synchronous import NOTCH_RATE, SynchronousNotch
from flywheel_control.core.gain_region import SPEED_BANDS
from flywheel_control.core.parameters import new_parameters
from flywheel_control.design.coupled_design import rejection_gain
from flywheel_control.design.gain_region import admissible_region, as_designed, lateral_design
from flywheel_control.design.linear_loop import new_controller
from flywheel_control.design.own_tables import on_axes
from flywheel_control.machine.axes import (
    AXIS_COUNT,
    BEARING_COUNT,
    CHANNEL_COUNT,
    FIRST_AXIS,
    LAST_AXIS,
    RADIAL,
    RADIAL_CHANNEL_COUNT,
    P,
)
from flywheel_control.machine.modal_model import in_x_and_y
from flywheel_control.machine.responses import plant_response
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

_REJECTS_FROM = 1.5  # times the rigid rotor's natural frequency on the fallback gains


@functools.lru_cache(maxsize=16)
def new_notch(rig: Rig) -> SynchronousNotch:
    """For the user's controller if there is one."""
    notch = SynchronousNotch(band_width=admissible_region(rig).band_width)
    design = None if rig.controller else lateral_design(rig)
    if rig.motor.direction_confirmed:
        notch.gains[:] = design.rejection if design else [_rejection(rig, band) for band in range(SPEED_BANDS)]
    return notch


def _rejection(rig: Rig, band: int) -> Array:
    """For any admissible gains, and for resonances that are a little off."""
    region = admissible_region(rig)
    speed, fallback = (band + 0.5) * region.band_width, region.fallback[band]
    is_slow = speed < _REJECTS_FROM * math.sqrt(fallback[RADIAL, P] / rig.rotor.mass_kg)
    if band >= region.bands or (is_slow and as_designed(rig).uses_pid):
        return np.zeros((2, 2))
    ends = (np.column_stack([region.p_range[band, :, end], region.d_range[band, :, end, end]]) for end in (0, -1))
    laws = [law_response(rig, gains, speed, np.array([speed]), adapts=False) for gains in (fallback, *ends)]
    loops = np.concatenate([plant_response(rig, speed * np.array([1, 0.97, 1.03]), speed) @ law for law in laws])
    to_planes = rig.channels_from_axes @ np.linalg.inv(rig.sensors_from_axes)
    loops = (to_planes @ loops @ np.linalg.inv(to_planes))[:, :RADIAL_CHANNEL_COUNT, :RADIAL_CHANNEL_COUNT]
    return rejection_gain(np.eye(2) + loops[:, ::2, ::2] + 1j * loops[:, 1::2, ::2])  # in forward whirl


def law_response(rig: Rig, gains: Array, speed: float, frequency: Array, *, adapts: bool = True) -> Array:
    """A/m, [frequency, coil, sensor], with the sign of negative feedback. `adapts` adds the unbalance's part.

    If the rig has the user's controller, this is its response, and `gains` play no part.
    """
    law, geometry = new_controller(rig), rig.channels_from_axes
    controller.schedule(law, np.array(gains, float), float(speed), True)
    by_axis = (on_axes(rig, speed) if rig.controller else linear_form(law, rig.period)).response(frequency)
    rejects = adapts and synchronous.rejects(new_notch(rig), float(speed))
    if adapts and not (rejects or rig.controller) and speed > unbalance.new_unbalance(as_designed(rig)).least_speed:
        by_axis += _unbalance_compensation(rig, law, speed, frequency)
    by_channel = (np.linalg.inv(geometry).T @ by_axis @ np.linalg.inv(geometry) + np.diag(rig.kx)) / rig.ki[:, None]
    if rejects:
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
    gains = np.pad(notch.gains[min(int(abs(speed) / notch.band_width), SPEED_BANDS - 1)], (0, 1))
    gains = NOTCH_RATE * (gains if speed >= 0 else gains.conj())
    distances = (1j * (whirl[:, None, None] - speed) + 1e-9 for whirl in (frequency, -frequency))
    return in_x_and_y(*(np.linalg.inv(np.eye(BEARING_COUNT) + gains / each) for each in distances))[
        :, :CHANNEL_COUNT, :CHANNEL_COUNT
    ]
