"""A line through the admissible gain region from soft to stiff, and what the simulated rotor does on each level."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from flywheel_control.core.controller.cross_feedback import factors
from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.core.gain_region import nearest_member, speed_band
from flywheel_control.design.axis_model import axis_model
from flywheel_control.design.gain_region import admissible_region, as_designed
from flywheel_control.imu.resampling import AT_REST
from flywheel_control.machine.axes import GAINS_SHAPE, GROUP_COUNT, RADIAL, D, P, X
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_sim.driving.course import STEP, STOP_TIME
from flywheel_sim.driving.drive import Drive
from flywheel_sim.runs.node_inputs import Schedule
from flywheel_sim.runs.offline import simulate
from flywheel_tools.tuning.noise_loss import noise_losses

_MOTION_FRACTION = 0.1  # that is simulated, since a touchdown on a soft level would spoil the rest of the drive

LEVELS = np.linspace(0, 1, 129)
TOP = len(LEVELS) - 1
_SIMULATED_LEVELS = np.linspace(0, 1, 3)


def _smoothing(levels: Array, degree: int) -> Array:
    """The matrix from values at some levels to a fitted polynomial's at LEVELS.

    The optimum between radial and tilt gains is flat, and any kink in displacement or loss would make it jump about.
    """
    return (np.vander(LEVELS, degree + 1) @ np.linalg.pinv(np.vander(levels, degree + 1))).T


@dataclass(frozen=True)
class GainSweep:
    """P rises evenly in its logarithm. Each group's D lies at a fixed fraction of the range that its P allows."""

    rig: Rig
    speed: float  # rad/s
    damping_fractions: tuple[float, ...]

    @cached_property
    def gains(self) -> Array:
        """[level, group, term]"""
        return self._gains_at(LEVELS)

    def at(self, levels: Array) -> Array:
        """The gains [..., group, term] for a level [..., group] of each group."""
        return self.gains[levels, np.arange(GROUP_COUNT)]

    def loss(self, levels: Array) -> float:
        return float(self.losses[levels, np.arange(GROUP_COUNT)].sum())

    def _gains_at(self, levels: Array) -> Array:
        region = admissible_region(self.rig)
        band = speed_band(region, self.speed)
        gains = np.empty((len(levels), *GAINS_SHAPE))
        for group, fraction in enumerate(self.damping_fractions):
            lowest, highest = region.p_range[band, group]
            for index, p in enumerate(lowest * (highest / lowest) ** levels):
                least, most = (nearest_member(region, band, group, p, d)[1] for d in (0.0, np.inf))
                gains[index, group] = p, least + fraction * (most - least)
        return gains

    @cached_property
    def losses(self) -> Array:
        """[level, group]: the loss (W) from sensor noise. Carrying the load costs the same on every level."""
        if (designed := as_designed(self.rig)).uses_pid:
            levels, gains, cross = LEVELS, self.gains, factors(admissible_region(self.rig).cross, self.speed)
            models = [axis_model(designed, group, self.speed, cross) for group in range(GROUP_COUNT)]
            losses = [model.noise_loss(gains[:, group, P], gains[:, group, D]) for group, model in enumerate(models)]
        else:
            levels = _SIMULATED_LEVELS
            losses = list(np.transpose([noise_losses(self.rig, each, self.speed) for each in self._gains_at(levels)]))
        return np.exp(np.log(np.maximum(losses, 1e-12)) @ _smoothing(levels, 2)).T

    def simulated_displacements(
        self, drive: Drive, levels: Array = _SIMULATED_LEVELS, source: Source = Source.NONE
    ) -> Array:
        """[trace row, group, level]: each group's displacement on fixed gains, without the housing sensors.

        This is the vehicle's doing alone: a network cannot know the sensors' noise, and neither unbalance nor the
        sag under the weight grows.
        """
        quiet_sensor = self.rig.displacement_sensor.model_copy(update={"noise_m": 0.0, "runout_m": ()})
        balanced = self.rig.rotor.model_copy(update={"eccentricity_m": 0.0})
        plant = self.rig.model_copy(
            update={
                "displacement_sensor": quiet_sensor,
                "rotor": balanced,
                "housing_sensors": None,
                "weight_carried_by": "magnets",
            }
        )
        small = replace(drive, motion=AT_REST + _MOTION_FRACTION * (drive.motion - AT_REST))
        schedules = [Schedule.fixed(gains, drive.duration) for gains in self._gains_at(levels)]
        fed = with_only(self.rig, source)
        quiet_imu = fed.imu.model_copy(update={"force_noise_density": 1e-6, "rate_noise_density": 1e-7})
        fed = fed.model_copy(update={"imu": quiet_imu})  # not silent, which would count as frozen
        displacements = [simulate(fed, small, schedule, plant=plant)["group_offset"] for schedule in schedules]
        return np.stack(displacements, axis=-1) / _MOTION_FRACTION

    def release_displacements(self, template: Drive, levels: Array) -> Array:
        """[level]: the radial displacement from 1 m/s² of load that changes as fast as braking ends."""
        motion = np.tile(AT_REST, (round(1 / STEP), 1))
        load = np.interp(np.arange(len(motion)) * STEP, [0.8, 0.8 + STOP_TIME], [0, 1])
        motion += np.outer(load, self.rig.machine_from_body[X])
        at_rest = replace(self, speed=0.0)  # the same radial gains, with tilt gains that the loop accepts at rest
        loaded = replace(template, duration=0.99, rotor_speed=0.0, initial_rotor_speed=0.0, motion=motion)
        peaks = at_rest.simulated_displacements(loaded, levels)
        return peaks[-len(peaks) // 4 :, RADIAL].max(axis=0)


def stiffest_gains(rig: Rig, speed: float) -> Array:
    """[group, term]: the highest P that the loop accepts at a speed (rad/s), with the least D."""
    return GainSweep(rig, speed, (0.0,) * GROUP_COUNT).gains[TOP]


def on_all_levels(displacements: Array) -> Array:
    """From the simulated levels, on the last axis, to LEVELS. No level counts as worse than a softer one."""
    fitted = np.exp(np.log(np.maximum(displacements, 1e-12)) @ _smoothing(_SIMULATED_LEVELS, 2))
    return np.minimum.accumulate(fitted, axis=-1)
