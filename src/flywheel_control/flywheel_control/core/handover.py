"""Knows when the bench's backup controller has the rotor, and takes it back without a jolt.

Meanwhile the controller's steady force tracks the force that the measured currents give.
"""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.core.bearing_force import force_of
from flywheel_control.core.controller.signals import ControllerInputs
from flywheel_control.core.faults import Fault, Faults, count, watch
from flywheel_control.core.parameters import Parameters
from flywheel_control.link.frames import BACKUP_IN_CHARGE, FIELD_SHIFT, SensorFrame
from flywheel_control.machine.axes import AXIS_COUNT, CHANNEL_COUNT
from flywheel_control.records import Array, Record

_BRIEF = 0.5e-3  # s, in which the load hardly changes
_SPOILS_PROBES = 3e-3  # s without their force
_CALM_TIME = 0.5  # s
_TRACKING_TIME = 1.5e-3  # s


class Handover(Record):
    identity: Final[int]  # of a firmware core that was made for this rig
    backup_time: float = 0.0  # s for which the backup controller has been acting
    calm_time: float = math.inf  # s since that last spoilt a probe
    expected_current: Array = np.zeros(CHANNEL_COUNT)  # A: the command, or what flows if that was not applied


@compiled
def step(
    handover: Handover, parameters: Parameters, faults: Faults, frame: SensorFrame, commanded: Array, dt: float
) -> None:
    identity, acts = frame.flag_bits >> FIELD_SHIFT, frame.flag_bits & BACKUP_IN_CHARGE != 0
    watch(faults, Fault.WRONG_FIRMWARE, identity != 0 and identity != handover.identity, dt)
    handover.backup_time = handover.backup_time + dt if acts else 0.0
    handover.calm_time = 0.0 if handover.backup_time > _SPOILS_PROBES else handover.calm_time + dt
    if acts:
        count(faults, Fault.BACKUP_IN_CHARGE, round(dt / parameters.period))
    for channel in range(CHANNEL_COUNT):
        is_measured = acts and abs(frame.current[channel]) <= 2 * parameters.max_current  # false for NaN
        handover.expected_current[channel] = frame.current[channel] if is_measured else commanded[channel]


@compiled
def has_taken_over(handover: Handover) -> bool:
    return handover.backup_time > _BRIEF


@compiled
def is_calm(handover: Handover) -> bool:
    """If not, stalls may be too frequent for any measurement of the speed to finish."""
    return handover.calm_time > _CALM_TIME


@compiled
def track(handover: Handover, parameters: Parameters, displacement: Array, inputs: ControllerInputs) -> None:
    """Before the controller's step."""
    rate = has_taken_over(handover) * parameters.period / _TRACKING_TIME
    for axis in range(AXIS_COUNT):
        inputs.load_change[axis] -= rate * inputs.total_force[axis]
    for channel in range(CHANNEL_COUNT if rate else 0):
        force = force_of(parameters, channel, displacement[channel], handover.expected_current[channel])
        for axis in range(AXIS_COUNT):
            inputs.load_change[axis] += rate * parameters.channels_from_axes[channel, axis] * force
