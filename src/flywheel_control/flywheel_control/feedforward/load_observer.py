"""The load on each of the rotor's axes as the bearings feel it: their force, less what accelerates the rotor.

It reads no motion sensor, so it can judge them.
"""

import math

from flywheel_control.compiled import Array, Record, compiled, record_type

_CORNER = 2 * math.pi * 150  # rad/s, of each of three lags: they keep out sensor noise, and most of the unbalance

LOAD_OBSERVER = record_type(
    running="?",
    position=("f8", 5),
    velocity=("f8", 5),
    force=("f8", 5),
    stages=("f8", (3, 5)),  # the last is the result
    change=("f8", 5),  # of the result, in the last step
)


@compiled
def smooth(stages: Array, axis: int, value: float, dt: float) -> float:
    """The observer's own lag, for signals that are to be compared with it."""
    share = _CORNER * dt / (1 + _CORNER * dt)
    for stage in range(3):
        value = stages[stage, axis] = stages[stage, axis] + share * (value - stages[stage, axis])
    return value


@compiled
def step(
    observer: Record, law: Record, parameters: Record, displacement: Array, current: Array, speed: float, dt: float
) -> None:
    """`law` has just stepped on the same displacement. `current` is what flowed since the last step."""
    for axis in range(5):
        observer.force[axis] = 0.0
    for channel in range(5):
        force = parameters.kx[channel] * displacement[channel] + parameters.ki[channel] * current[channel]
        for axis in range(5):
            observer.force[axis] += parameters.channels_from_axes[channel, axis] * force
    momentum, per_second = parameters.polar_inertia * speed, 1 / dt
    observer.force[3] -= momentum * (law.position[4] - observer.position[4]) * per_second
    observer.force[4] += momentum * (law.position[3] - observer.position[3]) * per_second

    for axis in range(5):
        velocity = (law.position[axis] - observer.position[axis]) * per_second if observer.running else 0.0
        if observer.running:
            load = observer.force[axis] - parameters.inertia[axis] * (velocity - observer.velocity[axis]) * per_second
            before = observer.stages[2, axis]
            observer.change[axis] = smooth(observer.stages, axis, load, dt) - before
        else:
            observer.stages[0, axis] = observer.stages[1, axis] = observer.stages[2, axis] = law.integral[axis]
            observer.change[axis] = 0.0
        observer.position[axis], observer.velocity[axis] = law.position[axis], velocity
    observer.running = True
