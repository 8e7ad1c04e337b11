"""The stress at the weld of an assumed bracket, on which the flywheel sits in rubber that hardens and has friction."""

import math

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.records import Array
from flywheel_sim.driving.course import STEP

_FREQUENCIES = (9.0, 9.0, 12.0)  # Hz along x, y and z, for small motion
_DAMPING_RATIO = 0.1
_HARDENING = 2.5e-3  # m, at which the rubber is twice as stiff in compression; in tension it takes twice that
_FRICTION, _FRICTION_TRAVEL = 0.6, 1.5e-4  # m/s² of the supported mass, m
_STRESS_PER_FORCE = (2.0e6, 1.2e6, 3.5e6)  # Pa per m/s²
_SUBSTEPS = 4


@compiled
def mount_stress(motion: Array) -> Array:
    """In Pa, beside that of the weight, for each step of a drive's motion."""
    stress, dt = np.zeros(len(motion)), STEP / _SUBSTEPS
    for axis in range(3):
        frequency = 2 * math.pi * _FREQUENCIES[axis]
        squeeze = rate = friction = force = 0.0
        for now in range(len(motion)):
            shaking = motion[now, axis] - (9.81 if axis == 2 else 0.0)
            for _ in range(_SUBSTEPS):
                travel = _HARDENING if squeeze > 0 or axis < 2 else 2 * _HARDENING
                # Dahl's model: friction builds up over a short travel, and turns round with the motion.
                slip = min(abs(rate) * dt / _FRICTION_TRAVEL, 1.0)
                friction += slip * (math.copysign(_FRICTION, rate) - friction)
                spring = frequency**2 * squeeze * (1 + (squeeze / travel) ** 2 / 3)
                force = spring + 2 * _DAMPING_RATIO * frequency * rate + friction
                rate += (shaking - force) * dt
                squeeze += rate * dt
            stress[now] += _STRESS_PER_FORCE[axis] * force
    return stress
