"""The steady once-a-turn response to unbalance and runout, with and without the loop's adaptive filters."""

import itertools
from dataclasses import dataclass

import numpy as np

from flywheel_control.core.controller.linear_form import StateSpace
from flywheel_control.core.feedforward import synchronous, unbalance
from flywheel_control.design.gain_region import as_designed
from flywheel_control.design.law_response import new_notch
from flywheel_control.machine.axes import CHANNEL_COUNT, FIRST_AXIS, GROUP_OF_AXIS, RADIAL, RADIAL_CHANNEL_COUNT
from flywheel_control.machine.modal_model import modal_model
from flywheel_control.machine.responses import actuator, lag
from flywheel_control.machine.rig import Rig
from flywheel_control.machine.scheduled_system import ScheduledSystem
from flywheel_control.records import Array

_FORWARD = np.array([1, -1j])  # the phasors of x and y in a forward circle
_RUNOUT_PHASES = np.array(list(itertools.product(np.exp(2j * np.pi * np.arange(8) / 8), repeat=2))).T
_LATERAL = slice(RADIAL_CHANNEL_COUNT)


@dataclass(frozen=True)
class Amplitudes:
    """[speed, upper or lower bearing], at the worst phase of the runout."""

    displacement: Array  # m, the shaft's own in the bearing
    current: Array  # A
    voltage: Array  # V


@dataclass(frozen=True)
class UnbalanceResponse:
    speeds: Array  # rad/s
    linear: Amplitudes  # with the linear controller alone, as just after a change of speed
    settled: Amplitudes  # once the adaptive filters have settled
    compensates: Array  # [speed]: whether unbalance compensation runs, which cancels the motion
    rejects: Array  # whether synchronous rejection does, which cancels the current


def adaptive_filters(rig: Rig, speed: float) -> tuple[bool, bool]:
    """Whether unbalance compensation, and whether synchronous rejection, runs at that speed."""
    rejects = bool(synchronous.rejects(new_notch(rig), float(speed)))
    return not (rejects or rig.controller) and bool(
        speed > unbalance.new_unbalance(as_designed(rig)).least_speed
    ), rejects


def unbalance_response(rig: Rig, controller: ScheduledSystem, speeds: Array) -> UnbalanceResponse:
    """The speeds are above zero."""
    compensates, rejects = np.array([adaptive_filters(rig, speed) for speed in speeds]).T
    linear, settled = np.stack([_amplitudes(rig, controller, speed) for speed in speeds], 2)
    return UnbalanceResponse(speeds, Amplitudes(*linear), Amplitudes(*settled), compensates, rejects)


def _amplitudes(rig: Rig, controller: ScheduledSystem, speed: float) -> Array:
    """[linear or settled, quantity, bearing]. Each column of the phasors below is one phase of the runout."""
    model, frequency, unit = modal_model(rig), np.array([speed]), np.eye(RADIAL_CHANNEL_COUNT)
    shapes, kx = (model.at_bearings, model.at_sensors), rig.kx[_LATERAL, None]
    modes = (
        model.receptance(frequency, speed)[0, :, [RADIAL]].T * rig.rotor.mass_kg * rig.rotor.eccentricity_m * speed**2
    )
    free, free_at_sensors = (np.kron(each @ modes, _FORWARD[:, None])[_LATERAL] for each in shapes)
    pushed, sensed = (model.compliance(each, frequency, speed)[0, _LATERAL, _LATERAL] for each in shapes)
    drive = np.array([each.ki * actuator(rig, each, frequency) for each in rig.bearings[_LATERAL]])
    to_forces, sensor = np.linalg.inv(unit - kx * pushed), lag(frequency, rig.displacement_sensor.bandwidth_hz)

    plant = sensor * sensed @ to_forces * drive.T
    runout = sum(rig.displacement_sensor.runout_m[:1]) * np.kron(_RUNOUT_PHASES, _FORWARD[:, None])
    reading = sensor * (free_at_sensors + sensed @ to_forces @ (kx * free)) + runout  # without any current
    a, b, c, d = controller.at(speed)
    law = StateSpace(a, b, c, d, rig.period).response(frequency)[0, _LATERAL, _LATERAL]
    sensitivity = np.linalg.inv(unit - law @ plant)
    linear, (compensates, rejects) = sensitivity @ law @ reading, adaptive_filters(rig, speed)
    settled = 0 * linear if rejects else linear
    if compensates:
        settled = linear + sensitivity @ _within_limit(rig, -np.linalg.solve(plant, reading))

    amplifier, results = rig.amplifier, []
    for command in (linear, settled):
        displacement = free + pushed @ to_forces @ (drive * command + kx * free)
        current = command * lag(frequency, amplifier.bandwidth_hz)
        voltage = current * (amplifier.coil_resistance_ohm + 1j * speed * amplifier.coil_inductance_h)
        results.append([np.abs(each).reshape(2, -1).max(axis=1) for each in (displacement, current, voltage)])
    return np.array(results)


def _within_limit(rig: Rig, currents: Array) -> Array:
    """Compensation learns a force and a moment, each up to a fraction of the bearings' largest."""
    to_axes = rig.channels_from_axes.T * rig.ki
    forces = to_axes[:, _LATERAL] @ currents
    sizes = np.abs(forces)[np.take(FIRST_AXIS, GROUP_OF_AXIS)]
    largest = unbalance.LARGEST_FRACTION * rig.largest_forces.reshape(CHANNEL_COUNT, 1)
    return np.linalg.solve(to_axes, forces * largest / np.maximum(sizes, largest))[_LATERAL]
