"""The coils' loss from the displacement sensors' noise, on the whole model, for rigs whose groups are coupled."""

import math

import numpy as np

from flywheel_control.design.axis_model import frequencies
from flywheel_control.design.law_response import law_response
from flywheel_control.machine.axes import AXIAL, CHANNEL_COUNT, GROUP_COUNT, GROUP_OF_AXIS
from flywheel_control.machine.responses import plant_response
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array


def noise_losses(rig: Rig, gains: Array, speed: float) -> Array:
    """[group]: the mean loss (W) of the currents that make each group's force, beside that of any bias."""
    frequency, amplifier = frequencies(rig), rig.amplifier
    law = law_response(rig, gains, speed, frequency, adapts=False)
    commands = np.linalg.solve(np.eye(CHANNEL_COUNT) + law @ plant_response(rig, frequency, speed), law)
    decay = math.exp(-2 * math.pi * amplifier.bandwidth_hz * rig.period)
    coil = (1 - decay) / (np.exp(1j * frequency * rig.period) - decay)
    noise = rig.displacement_sensor.noise_m**2 * np.gradient(frequency) * rig.period / math.pi
    resistance = amplifier.coil_resistance_ohm * np.where(rig.bias > 0, 2, 1)  # opposed magnets both carry the current

    to_forces, losses = rig.channels_from_axes.T * rig.ki, np.zeros(GROUP_COUNT)
    for group in range(GROUP_COUNT):
        currents = np.linalg.solve(to_forces, np.equal(GROUP_OF_AXIS, group)[:, None] * to_forces) @ commands
        losses[group] = (noise * np.abs(coil) ** 2) @ (np.abs(currents) ** 2).sum(axis=2) @ resistance
    losses[AXIAL] *= rig.axial is not None
    return losses
