"""One source of feedforward: from predicted motion to a limited change of force, checked against the observed load."""

import math

from flywheel_control.compiled import Array, Record, clamp, compiled, new_record, record_type
from flywheel_control.feedforward.load_observer import smooth
from flywheel_control.rig import GROUP_OF_AXIS, Rig

LEAST_GAIN, MOST_GAIN = 0.6, 1.7  # a rotor 30 % heavier than its file, in bearings 20 % weaker, needs 1.63

_RISE_TIME = 0.015  # s, at the quickest, to the bearings' largest force

# The rest is in shares of the bearings' largest force.
_TOLERANCE = 0.03  # beside the source's share of the recent load
_LARGEST_TOLERANCE = 0.3
_PEAK_MEMORY = 0.1  # s
_LEAST_TO_LEARN = 0.005  # smaller loads are partly noise, which would shrink the gain
_FIRST_EVIDENCE, _MOST_EVIDENCE = 2e-5, 1e-2  # s times the square of a load

_PROBATION = 0.02  # s of unbroken work before a source is used, so that none can slip past the observer in bursts
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0  # s without a contradiction, before the source is used again

SOURCE = record_type(
    confirmed="?",  # by the rig file
    largest=("f8", 5),
    tolerated_share="f8",
    memory="f8",  # s. Slower differences, such as a sensor's bias, are the integral's business.
    gain=("f8", 3),
    evidence=("f8", 3),
    withdrawn_for="f8",  # s
    next_pause="f8",
    # Since it last began to work.
    running_for="f8",  # s
    slope=("f8", 5),
    pending=("f8", 5),  # held back by the limit on the rate
    asked=("f8", 5),
    stages=("f8", (3, 5)),
    observed=("f8", 5),
    peak=("f8", 3),
    # The results.
    healthy="?",
    change=("f8", 5),  # N and N·m
)


def new_source(rig: Rig, *, confirmed: bool, tolerated_share: float, memory: float) -> Record:
    return new_record(
        SOURCE,
        confirmed=confirmed,
        largest=rig.largest_forces,
        tolerated_share=tolerated_share,
        memory=memory,
        gain=1,
        evidence=_FIRST_EVIDENCE,
        next_pause=_FIRST_PAUSE,
    )


@compiled
def idle(source: Record) -> None:
    source.running_for, source.healthy = 0.0, False


@compiled
def step(source: Record, slope: Array, observer: Record, parameters: Record, speed: float, dt: float) -> bool:
    """Returns whether the observer contradicts the source."""
    if source.running_for == 0:
        _restart(source, slope)
    source.running_for += dt
    momentum, kept = parameters.polar_inertia * speed, 1 - dt / source.memory
    source.pending[3] += momentum * slope[4] * dt
    source.pending[4] -= momentum * slope[3] * dt
    for axis in range(5):
        gained = slope[axis] * dt if axis < 3 else slope[axis] - source.slope[axis]  # of the axis's acceleration
        largest, gain = source.largest[axis], source.gain[GROUP_OF_AXIS[axis]]
        pending = clamp(source.pending[axis] + parameters.inertia[axis] * gained, -largest, largest)
        change = clamp(pending, -largest * dt / _RISE_TIME, largest * dt / _RISE_TIME)
        source.slope[axis], source.pending[axis], source.change[axis] = slope[axis], pending - change, gain * change
        source.asked[axis] = kept * source.asked[axis] + change / largest
        source.observed[axis] = kept * source.observed[axis] + observer.change[axis] / largest
        smooth(source.stages, axis, source.asked[axis], dt)

    contradicted = _judge(source, 0, 0, 2, dt) | _judge(source, 1, 2, 3, dt) | _judge(source, 2, 3, 5, dt)
    if contradicted:
        withdraw(source)
    elif source.withdrawn_for > 0:
        source.withdrawn_for -= dt
    else:
        source.next_pause = max(source.next_pause - dt, _FIRST_PAUSE)
    source.healthy = source.withdrawn_for <= 0 and source.running_for >= _PROBATION
    return contradicted


@compiled
def withdraw(source: Record) -> None:
    """For longer each time. What it has learnt meanwhile is suspect too."""
    if source.withdrawn_for <= 0:
        source.withdrawn_for, source.next_pause = source.next_pause, min(4 * source.next_pause, _LONGEST_PAUSE)
    source.withdrawn_for = max(source.withdrawn_for, _FIRST_PAUSE)
    for group in range(3):
        source.gain[group], source.evidence[group] = 1.0, _FIRST_EVIDENCE
    idle(source)


@compiled
def _restart(source: Record, slope: Array) -> None:
    for axis in range(5):
        source.slope[axis] = slope[axis]
        source.pending[axis] = source.asked[axis] = source.observed[axis] = 0.0
        source.stages[0, axis] = source.stages[1, axis] = source.stages[2, axis] = 0.0


@compiled
def _judge(source: Record, group: int, first_axis: int, end_axis: int, dt: float) -> bool:
    """Compare one group's axes with the observer, and fit the gain between the two by recursive least squares."""
    load = expected = error = lacking = 0.0
    for axis in range(first_axis, end_axis):
        observed, asked = source.observed[axis], source.stages[2, axis]
        miss = observed - source.gain[group] * asked
        load, expected, error, lacking = (
            load + observed**2,
            expected + asked**2,
            error + miss**2,
            lacking + miss * asked,
        )
    source.peak[group] = max(math.sqrt(load), source.peak[group] * (1 - dt / _PEAK_MEMORY))
    if not error <= min(_TOLERANCE + source.tolerated_share * source.peak[group], _LARGEST_TOLERANCE) ** 2:
        return True
    if min(load, expected) > _LEAST_TO_LEARN**2:
        source.evidence[group] = min(source.evidence[group] + expected * dt, _MOST_EVIDENCE)
        source.gain[group] = clamp(source.gain[group] + lacking * dt / source.evidence[group], LEAST_GAIN, MOST_GAIN)
    return False
