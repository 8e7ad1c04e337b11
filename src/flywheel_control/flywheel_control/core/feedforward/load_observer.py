"""The load on each of the rotor's axes as the bearings feel it: their force, less what accelerates the rotor.

It reads no motion sensor, so it can judge them.
"""

import math

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.core.bearing_force import force_of
from flywheel_control.core.controller.signals import ControllerInputs, ControllerOutputs
from flywheel_control.core.parameters import Parameters
from flywheel_control.machine.axes import AXIS_COUNT, CHANNEL_COUNT, TILT_X, TILT_Y
from flywheel_control.records import Array, Record

# A chain of first-order lags keeps out sensor noise, and most of the unbalance.
_CORNER = 2 * math.pi * 150  # rad/s
STAGE_COUNT, LAST_STAGE = 3, 2


class LoadObserver(Record):
    running: bool = False
    position: Array = np.zeros(AXIS_COUNT)
    velocity: Array = np.zeros(AXIS_COUNT)
    force: Array = np.zeros(AXIS_COUNT)
    stages: Array = np.zeros((STAGE_COUNT, AXIS_COUNT))  # the last is the result
    change: Array = np.zeros(AXIS_COUNT)  # of the result, in the last step


@compiled
def smooth(stages: Array, axis: int, value: float, dt: float) -> float:
    """The observer's own lag, for signals that are to be compared with it."""
    coefficient = _CORNER * dt / (1 + _CORNER * dt)
    for stage in range(STAGE_COUNT):
        value = stages[stage, axis] = stages[stage, axis] + coefficient * (value - stages[stage, axis])
    return value


@compiled
def step(
    observer: LoadObserver,
    parameters: Parameters,
    inputs: ControllerInputs,
    outputs: ControllerOutputs,
    displacement: Array,
    current: Array,
    speed: float,
) -> None:
    """The controller has just stepped on the same displacement. `current` is what flowed since its last step."""
    position, dt = inputs.position, inputs.dt
    for axis in range(AXIS_COUNT):
        observer.force[axis] = 0.0
    for channel in range(CHANNEL_COUNT):
        force = force_of(parameters, channel, displacement[channel], current[channel])
        for axis in range(AXIS_COUNT):
            observer.force[axis] += parameters.channels_from_axes[channel, axis] * force
    momentum, per_second = parameters.polar_inertia * speed, 1 / dt
    observer.force[TILT_X] -= momentum * (position[TILT_Y] - observer.position[TILT_Y]) * per_second
    observer.force[TILT_Y] += momentum * (position[TILT_X] - observer.position[TILT_X]) * per_second

    for axis in range(AXIS_COUNT):
        velocity = (position[axis] - observer.position[axis]) * per_second if observer.running else 0.0
        if observer.running:
            load = observer.force[axis] - parameters.inertia[axis] * (velocity - observer.velocity[axis]) * per_second
            before = observer.stages[LAST_STAGE, axis]
            observer.change[axis] = smooth(observer.stages, axis, load, dt) - before
        else:
            observer.stages[:, axis] = outputs.steady_force[axis] + inputs.feedforward[axis]
            observer.change[axis] = 0.0
        observer.position[axis], observer.velocity[axis] = position[axis], velocity
    observer.running = True
