"""The plant and the controller as sampled systems between the sensors (m) and the current commands (A).

They have one input and one output for each channel that the machine has. The controller includes its sign, so the loop
closes with positive feedback. It is the linear part: without feedforward, and without the adaptation to unbalance.
"""

import math

import numpy as np
import scipy

from flywheel_control.core import controller
from flywheel_control.core.controller.linear_form import StateSpace, linear_form
from flywheel_control.core.controller.pid import Pid, new_pid
from flywheel_control.design.gain_region import admissible_region, as_designed, lateral_design
from flywheel_control.design.lateral_plant import NOMINAL, RADIAL_BEARINGS, Variation, frequency_scale, sampled_plant
from flywheel_control.design.own_gains import running_gains
from flywheel_control.machine.axes import AXIAL_BEARING, MIRRORED_CHANNELS
from flywheel_control.machine.modal_model import as_real
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

_FREQUENCY_COUNT = 400


def new_controller(rig: Rig, **tables: Array) -> Pid:
    """The designed one."""
    region, design = admissible_region(rig), lateral_design(rig)
    lateral = {"lateral": design.controller} if design else {}
    return new_pid(
        as_designed(rig), cross=region.cross, unknown_speed_cross=region.unknown_speed_cross, **lateral, **tables
    )


def linear_plant(rig: Rig, speed: float, variation: Variation = NOMINAL) -> StateSpace:
    """With the link's one sample of delay. It needs no design, so a refused rig has one too."""
    lateral = sampled_plant(rig, RADIAL_BEARINGS, speed, variation)
    parts = [[as_real(each) for each in (lateral.a, lateral.b, lateral.c, lateral.d)]]
    if rig.axial:
        axial = sampled_plant(rig, [AXIAL_BEARING], speed, variation)
        parts.append([each.real for each in (axial.a, axial.b, axial.c, axial.d)])
    a, b, c, d = (scipy.linalg.block_diag(*each) for each in zip(*parts, strict=True))
    per_current = rig.ki[: rig.channel_count] / (rig.rotor.mass_kg * frequency_scale(rig) ** 2)
    return StateSpace(a, b * per_current, c, d, rig.period)


def linear_controller(rig: Rig, speed: float, gains: Array | None = None) -> StateSpace:
    """What the loop runs: the user's controller, or else the designed one on `running_gains`.

    With `gains`, it is the designed one on those. The states are the same at every speed.
    """
    count = rig.channel_count
    if rig.controller and gains is None:
        a, b, c, d = rig.controller.at(abs(speed))
        signs = np.array(MIRRORED_CHANNELS[:count]) if speed < 0 else np.ones(count)
        return StateSpace(a, b * signs, signs[:, None] * c, signs[:, None] * d * signs, rig.period)
    law, geometry = new_controller(rig), rig.channels_from_axes
    controller.schedule(law, np.array(running_gains(rig, speed) if gains is None else gains, float), float(speed), True)
    by_axis, position = linear_form(law, rig.period), np.linalg.inv(rig.sensors_from_axes)
    to_currents = np.linalg.inv(geometry).T / rig.ki[:, None]
    cancellation = (rig.kx / rig.ki)[:, None] * geometry @ position
    d = -to_currents @ by_axis.d @ position - cancellation
    return StateSpace(by_axis.a, -by_axis.b @ position, to_currents @ by_axis.c, d, rig.period).part(slice(count))


def closed_loop_poles(rig: Rig, speed: float) -> Array:
    """In the z-plane."""
    return feedback_poles(linear_plant(rig, speed), linear_controller(rig, speed))


def feedback_poles(plant: StateSpace, law: StateSpace) -> Array:
    return np.linalg.eigvals(
        np.block([[plant.a + plant.b @ law.d @ plant.c, plant.b @ law.c], [law.b @ plant.c, law.a]])
    )


def peak_sensitivity(rig: Rig, speed: float) -> float:
    """The worst of any channel, with the other loops closed."""
    plant, law = linear_plant(rig, speed), linear_controller(rig, speed)
    resonances = np.abs(np.angle(feedback_poles(plant, law))) / rig.period
    frequency = np.concatenate([np.geomspace(1, math.pi / rig.period, _FREQUENCY_COUNT), resonances[resonances > 1]])
    sensitivity = np.linalg.inv(
        np.eye(rig.channel_count) - swept_response(law, frequency) @ swept_response(plant, frequency)
    )
    return float(np.abs(sensitivity.diagonal(axis1=1, axis2=2)).max())


def swept_response(system: StateSpace, frequency: Array) -> Array:
    """As `StateSpace.response`, but by back substitution in the Schur form, which is ten times quicker for a sweep."""
    if not len(system.a):
        return system.response(frequency)
    balanced, (scale, _) = scipy.linalg.matrix_balance(system.a, permute=False, separate=True)
    triangle, basis = scipy.linalg.schur(balanced, output="complex")
    b, z = basis.conj().T / scale @ system.b, np.exp(1j * frequency * system.period)[:, None]
    states = np.zeros((len(b), len(frequency), b.shape[1]), complex)
    for row in reversed(range(len(b))):
        states[row] = (b[row] + np.tensordot(triangle[row, row + 1 :], states[row + 1 :], 1)) / (z - triangle[row, row])
    return np.tensordot(system.c * scale @ basis, states, 1).swapaxes(0, 1) + system.d
