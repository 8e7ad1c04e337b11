"""A housing that someone nudges by hand, along and about each axis in turn, as commissioning asks."""

import math

import numpy as np

from flywheel_control.imu.resampling import AT_REST
from flywheel_control.machine.mounting import BODY_AXES, body_from_sensor
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.drive import Drive

_DURATION = 600.0  # s
_EACH = 2.0  # s
_HERTZ = 2.5
_SIZES = np.array([1.5, 1.5, 1.5, 0.3, 0.3])  # m/s² and rad/s


def nudged(rotor_speed: float, axes: str = BODY_AXES) -> Drive:
    """`axes` are the machine's, as in its rig file."""
    time = np.arange(round(_DURATION / STEP)) * STEP
    axis = (time // _EACH).astype(int) % len(_SIZES)
    wave = np.sin(2 * math.pi * _HERTZ * time) * np.sin(math.pi * time / _EACH) ** 2
    motion = AT_REST + body_from_sensor(axes).T[axis] * (_SIZES[axis] * wave)[:, None]
    return Drive(_DURATION, 0, rotor_speed, motion, np.zeros_like(time), np.zeros(len(time), np.uint8))
