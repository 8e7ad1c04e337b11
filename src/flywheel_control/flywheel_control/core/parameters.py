"""What every part of the control step may know of the rig. None of it changes while the loop runs."""

from typing import Final

import numpy as np

from flywheel_control.machine.axes import AXIS_COUNT, CHANNEL_COUNT
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record
from flywheel_control.units import RPM

OVERSPEED = 1.05  # of the top speed

_EXCURSION, _LARGEST_EXCURSION = 2.0, 0.5  # of the displacement limit, and of the clearance


class Parameters(Record):
    period: Final[float]  # s
    channels_from_axes: Final[Array] = np.zeros((CHANNEL_COUNT, AXIS_COUNT))
    axes_from_channels: Final[Array] = np.zeros((AXIS_COUNT, CHANNEL_COUNT))
    inertia: Final[Array] = np.zeros(AXIS_COUNT)
    polar_inertia: Final[float]
    largest_forces: Final[Array] = np.zeros(AXIS_COUNT)  # that the bearings can give
    weight: Final[Array] = np.zeros(AXIS_COUNT)  # that the coils carry in a level vehicle
    kx: Final[Array] = np.zeros(CHANNEL_COUNT)
    ki: Final[Array] = np.zeros(CHANNEL_COUNT)
    bias: Final[Array] = np.zeros(CHANNEL_COUNT)  # A, or 0 for a linear bearing
    air_gap: Final[Array] = np.zeros(CHANNEL_COUNT)
    has_axial: Final[bool]
    has_model: Final[bool]  # of the rotor's modes, against which a probe's response can be judged
    machine_from_body: Final[Array] = np.zeros((6, 6))
    clearance: Final[Array] = np.zeros(CHANNEL_COUNT)
    max_current: Final[float]
    displacement_limit: Final[float]  # m
    excursion: Final[float]  # m, beyond which the loop stops trusting feedforward and requested gains
    overspeed: Final[float]  # rad/s


def new_parameters(rig: Rig) -> Parameters:
    clearance, limit = rig.clearances, rig.offset_limit_m
    return Parameters(
        period=rig.period,
        channels_from_axes=rig.channels_from_axes,
        axes_from_channels=np.linalg.inv(rig.channels_from_axes),
        inertia=rig.inertias,
        polar_inertia=rig.rotor.polar_inertia_kg_m2,
        largest_forces=rig.largest_forces,
        weight=rig.weight,
        kx=rig.kx,
        ki=rig.ki,
        bias=rig.bias,
        air_gap=rig.air_gaps,
        has_axial=rig.axial is not None,
        has_model=not rig.cautious,
        machine_from_body=rig.machine_from_body,
        clearance=clearance,
        # Rounded down, so that a command stays within the limit as a 32-bit float.
        max_current=float(np.nextafter(np.float32(rig.amplifier.max_current_a), np.float32(0))),
        displacement_limit=limit,
        excursion=min(_EXCURSION * limit, max(_LARGEST_EXCURSION * clearance.min(), limit)),
        overspeed=OVERSPEED * rig.motor.top_speed_rpm * RPM,
    )
