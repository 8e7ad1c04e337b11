"""The rotor's true behaviour over a run, in rows of 5 ms that keep the peaks of every sample."""

import math

import numpy as np

from flywheel_control.compiled import compiled, copy_into, scaled
from flywheel_control.machine.axes import (
    AXIAL_CHANNEL,
    CHANNEL_COUNT,
    GAINS_SHAPE,
    GROUP_COUNT,
    LOWER_BEARING,
    LOWER_X,
    LOWER_Y,
    TILT,
    UPPER_BEARING,
    UPPER_X,
    UPPER_Y,
)
from flywheel_control.records import Array, Float32, Record, UInt8, UInt16
from flywheel_control.units import NS_PER_S
from flywheel_sim.plant.rotor import SimulatedRotor, coil_loss, rigid_motion

ROW_NS = 5_000_000
ROW = ROW_NS / NS_PER_S

# By then the rotor has had time to lift off and settle. Displacements and touchdowns count from here in any case.
LIFT_OFF_TIME = 0.4  # s


class TraceRow(Record):
    offset: Float32 = 0.0  # m, the peak of `largest_displacement`
    plane_offset: Float32 = 0.0  # m, the peak at the two radial bearings
    forward_range: Array = np.zeros(2, np.float32)  # m, the least and the most of upper x
    group_offset: Array = np.zeros(
        GROUP_COUNT, np.float32
    )  # m, the peaks that radial, axial and tilt motion give alone at a bearing
    displacement: Array = np.zeros(CHANNEL_COUNT, np.float32)  # m, at that peak
    current: Array = np.zeros(CHANNEL_COUNT, np.float32)  # A, mean
    current_envelope: Array = np.zeros(CHANNEL_COUNT, np.float32)  # A, the peak of each magnitude
    peak_current: Float32 = 0.0  # A
    loss: Float32 = 0.0  # W, mean
    speed: Float32 = 0.0  # rad/s
    contact: bool = False
    samples: UInt16 = 0


# What the controller was using.
class ControlStatus(Record):
    gains: Array = np.zeros(GAINS_SHAPE)
    fallback: bool = False
    source: UInt8 = 0


def new_trace(duration: float) -> Array:
    return np.zeros(math.ceil(duration / ROW - 1e-9), TraceRow.dtype)


@compiled
def note_sample(trace: Array, time_ns: int, rotor: SimulatedRotor) -> None:
    row = trace[min(time_ns // ROW_NS, len(trace) - 1)]
    at, is_first = rotor.displacement, row.samples == 0
    plane_offset = math.sqrt(max(at[UPPER_X] ** 2 + at[UPPER_Y] ** 2, at[LOWER_X] ** 2 + at[LOWER_Y] ** 2))
    offset, row.plane_offset = max(plane_offset, abs(at[AXIAL_CHANNEL])), max(row.plane_offset, plane_offset)
    row.forward_range[0] = at[UPPER_X] if is_first else min(row.forward_range[0], at[UPPER_X])
    row.forward_range[1] = at[UPPER_X] if is_first else max(row.forward_range[1], at[UPPER_X])
    if offset > row.offset:
        row.offset = offset
        copy_into(row.displacement, rotor.displacement)
    lever = max(abs(rotor.at_bearings[UPPER_BEARING, TILT]), abs(rotor.at_bearings[LOWER_BEARING, TILT]))
    for group in range(GROUP_COUNT):
        motion = scaled(rigid_motion(rotor, rotor.position, group), lever if group == TILT else 1.0)
        square = motion.real**2 + motion.imag**2
        if square > row.group_offset[group] ** 2:
            row.group_offset[group] = math.sqrt(square)

    row.samples += 1
    fraction, loss, peak = 1 / row.samples, 0.0, 0.0
    for channel in range(CHANNEL_COUNT):
        current = rotor.current[channel]
        row.current[channel] += fraction * (current - row.current[channel])
        row.current_envelope[channel] = max(row.current_envelope[channel], abs(current))
        loss, peak = loss + coil_loss(rotor, channel), max(peak, abs(current))
    row.loss += fraction * (loss - row.loss)
    row.peak_current = max(row.peak_current, peak)
    row.speed = rotor.speed
    row.contact |= rotor.in_contact


def after_lift_off(trace: Array) -> Array:
    return trace[round(LIFT_OFF_TIME / ROW) :]


def peak_offset(trace: Array) -> float:
    return float(after_lift_off(trace)["offset"].max(initial=0))


def touchdowns(trace: Array) -> int:
    """Contacts with a backup bearing. Bounces less than a row apart count as one."""
    return int(np.count_nonzero(np.diff(after_lift_off(trace)["contact"].astype(int), prepend=0) == 1))


def mean_loss(trace: Array, start: float = LIFT_OFF_TIME) -> float:
    rows = trace[round(start / ROW) :]
    return float(rows["loss"].mean()) if len(rows) else 0.0
