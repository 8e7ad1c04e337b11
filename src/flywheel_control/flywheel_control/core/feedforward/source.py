"""One source of feedforward: from predicted motion to a limited change of force, checked against the observed load."""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.core.feedforward import attenuation
from flywheel_control.core.feedforward.load_observer import LAST_STAGE, STAGE_COUNT, LoadObserver, smooth
from flywheel_control.core.parameters import Parameters
from flywheel_control.machine.axes import (
    AXIAL,
    AXIS_COUNT,
    FIRST_AXIS,
    GROUP_COUNT,
    GROUP_OF_AXIS,
    LAST_AXIS,
    TILT_X,
    TILT_Y,
    TRANSLATION_COUNT,
)
from flywheel_control.machine.rig import SOFT_MOUNT_HZ, Rig
from flywheel_control.records import Array, Record

LEAST_GAIN, MOST_GAIN = 0.6, 1.7  # a rotor 30 % heavier than its file, in bearings 20 % weaker, needs 1.63

_RISE_TIME = 0.015  # s, at the quickest, to the bearings' largest force

# The rest is in fractions of the bearings' largest force.
_TOLERANCE = 0.03  # beside the source's own fraction of the recent load
_LARGEST_TOLERANCE = 0.3
_PEAK_MEMORY = 0.1  # s
_LEAST_TO_LEARN = 0.005  # smaller loads are partly noise, which would shrink the gain
_FIRST_EVIDENCE, _MOST_EVIDENCE = 2e-5, 1e-2  # s times the square of a load

_QUALIFICATION_TIME = (
    0.02  # s of unbroken work before a source is used, so that none can slip past the observer in bursts
)
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0  # s with a small residual, before the source is used again


class SourceState(Record):
    confirmed: Final[bool]  # by the rig file
    is_fed: Final[Array] = np.zeros(GROUP_COUNT, np.uint8)
    largest: Final[Array] = np.zeros(AXIS_COUNT)
    tolerated_fraction: Final[float]
    memory: Final[float]  # s. Slower differences, such as a sensor's bias, are the integral's business.
    attenuation: attenuation.Attenuation
    gain: Array = np.ones(GROUP_COUNT)
    evidence: Array = np.full(GROUP_COUNT, _FIRST_EVIDENCE)
    isolated_for: float = 0.0  # s
    next_pause: float = _FIRST_PAUSE
    # Since it last began to work.
    running_for: float = 0.0  # s
    slope: Array = np.zeros(AXIS_COUNT)
    pending: Array = np.zeros(AXIS_COUNT)  # held back by the limit on the rate
    asked: Array = np.zeros(AXIS_COUNT)
    stages: Array = np.zeros((STAGE_COUNT, AXIS_COUNT))
    observed: Array = np.zeros(AXIS_COUNT)
    peak: Array = np.zeros(GROUP_COUNT)
    # The results.
    healthy: bool = False
    change: Array = np.zeros(AXIS_COUNT)  # N and N·m


def fed_groups(rig: Rig) -> Array:
    """The bearings themselves move a softly mounted housing, so there feedforward would only close a second loop."""
    is_fed = np.array([mount is None or mount.frequency_hz >= SOFT_MOUNT_HZ for mount in rig.mounts])
    is_fed[AXIAL] &= rig.axial is not None
    return is_fed


def new_source(rig: Rig, is_fed: Array, *, confirmed: bool, tolerated_fraction: float, memory: float) -> SourceState:
    return SourceState(
        confirmed=confirmed and not rig.cautious,
        is_fed=is_fed,
        largest=rig.largest_forces,
        tolerated_fraction=tolerated_fraction,
        memory=memory,
        attenuation=attenuation.new_attenuation(rig),
    )


@compiled
def idle(source: SourceState) -> None:
    source.running_for, source.healthy = 0.0, False


@compiled
def step(
    source: SourceState, slope: Array, observer: LoadObserver, parameters: Parameters, speed: float, dt: float
) -> bool:
    """Returns whether its residual against the observed load has exceeded the tolerance."""
    if source.running_for == 0:
        _restart(source, slope)
    source.running_for += dt
    momentum, kept = parameters.polar_inertia * speed, 1 - dt / source.memory
    source.pending[TILT_X] += momentum * slope[TILT_Y] * dt
    source.pending[TILT_Y] -= momentum * slope[TILT_X] * dt
    for axis in range(AXIS_COUNT):
        gained = (
            slope[axis] * dt if axis < TRANSLATION_COUNT else slope[axis] - source.slope[axis]
        )  # of the axis's acceleration
        largest, gain = source.largest[axis], source.gain[GROUP_OF_AXIS[axis]]
        pending = clamp(source.pending[axis] + parameters.inertia[axis] * gained, -largest, largest)
        change = clamp(pending, -largest * dt / _RISE_TIME, largest * dt / _RISE_TIME)
        source.slope[axis], source.pending[axis] = slope[axis], pending - change
        source.change[axis] = gain * change
        source.asked[axis] = kept * source.asked[axis] + change / largest
        asked, observed = source.stages[LAST_STAGE, axis], source.observed[axis]
        source.observed[axis] = kept * observed + observer.change[axis] / largest
        asked_change = smooth(source.stages, axis, source.asked[axis], dt) - asked
        attenuation.note(source.attenuation, axis, gain * asked_change, source.observed[axis] - observed, dt)
    attenuation.apply(source.attenuation, source.change, dt)

    exceeded = False
    for group in range(GROUP_COUNT):
        exceeded |= source.is_fed[group] > 0 and _residual_exceeds(source, group, dt)
    if exceeded:
        isolate(source)
    elif source.isolated_for > 0:
        source.isolated_for -= dt
    else:
        source.next_pause = max(source.next_pause - dt, _FIRST_PAUSE)
    source.healthy = source.isolated_for <= 0 and source.running_for >= _QUALIFICATION_TIME
    return exceeded


@compiled
def isolate(source: SourceState) -> None:
    """For longer each time. What it has learnt meanwhile is suspect too."""
    if source.isolated_for <= 0:
        source.isolated_for, source.next_pause = source.next_pause, min(4 * source.next_pause, _LONGEST_PAUSE)
    source.isolated_for = max(source.isolated_for, _FIRST_PAUSE)
    for group in range(GROUP_COUNT):
        source.gain[group], source.evidence[group] = 1.0, _FIRST_EVIDENCE
    idle(source)


@compiled
def _restart(source: SourceState, slope: Array) -> None:
    for axis in range(AXIS_COUNT):
        source.slope[axis] = slope[axis]
        source.pending[axis] = source.asked[axis] = source.observed[axis] = 0.0
        source.stages[:, axis] = 0.0


@compiled
def _residual_exceeds(source: SourceState, group: int, dt: float) -> bool:
    """Compare one group's axes with the observer, and fit the gain between the two by recursive least squares."""
    load = expected = error = lacking = 0.0
    for axis in range(FIRST_AXIS[group], LAST_AXIS[group] + 1):
        observed, asked = source.observed[axis], source.stages[LAST_STAGE, axis]
        miss = observed - source.gain[group] * asked
        load, expected = load + observed**2, expected + asked**2
        error, lacking = error + miss**2, lacking + miss * asked
    source.peak[group] = max(math.sqrt(load), source.peak[group] * (1 - dt / _PEAK_MEMORY))
    if not error <= min(_TOLERANCE + source.tolerated_fraction * source.peak[group], _LARGEST_TOLERANCE) ** 2:
        return True
    if min(load, expected) > _LEAST_TO_LEARN**2:
        source.evidence[group] = min(source.evidence[group] + expected * dt, _MOST_EVIDENCE)
        source.gain[group] = clamp(source.gain[group] + lacking * dt / source.evidence[group], LEAST_GAIN, MOST_GAIN)
    return False
