"""The displacement that a rig aims for with each source of feedforward, and the load that a drive puts on it."""

import numpy as np

from flywheel_control.core.feedforward.selection import Source
from flywheel_control.machine.axes import AXIAL_CHANNEL, TILT
from flywheel_control.machine.rig import SOFT_MOUNT_HZ, Rig
from flywheel_control.records import Array
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.drive import Drive
from flywheel_sim.plant.trace import LIFT_OFF_TIME

# What tuning aims for; the rest is for other roads and the network's error. The IMU also comes late now and then, and
# the housing's target is largely taken up by noise, whose peaks grow with the length of a drive.
_AIMS = {Source.NONE: 0.88, Source.IMU: 0.75, Source.HOUSING: 0.76}

_DEFAULT_TARGETS = {Source.NONE: 1.0, Source.IMU: 0.4, Source.HOUSING: 0.1}  # of the displacement limit


def fitted_sources(rig: Rig) -> list[Source]:
    return [source for source in Source if source != Source.HOUSING or rig.housing_sensors]


def confirmed_sources(rig: Rig) -> list[Source]:
    """The vehicle's IMU says nothing of a housing on a soft mount, so the loop does not use it there."""
    moves_with_vehicle = all(mount is None or mount.frequency_hz >= SOFT_MOUNT_HZ for mount in rig.mounts)
    sensors = (None, rig.imu if moves_with_vehicle else None, rig.housing_sensors)
    return [
        source for source, each in zip(Source, sensors, strict=True) if not source or (each and each.axes_confirmed)
    ]


def displacement_target(rig: Rig, source: Source) -> float:
    sensors = (None, rig.imu, rig.housing_sensors)[source]
    return (sensors and sensors.offset_target_m) or _DEFAULT_TARGETS[source] * rig.offset_limit_m


def tuning_aim(rig: Rig, source: Source = Source.NONE) -> float:
    return _AIMS[source] * displacement_target(rig, source)


def force_fraction(rig: Rig, drive: Drive) -> float:
    """The most of a bearing's force that a drive takes, with the rotor held perfectly centred."""
    return float(np.abs(holding_currents(rig, drive)).max() / rig.amplifier.max_current_a)


def load_loss(rig: Rig, drive: Drive) -> float:
    """The mean loss (W) of any bias and of the currents that carry the load, which no gains can save."""
    currents = holding_currents(rig, drive)[round(LIFT_OFF_TIME / STEP) :]
    magnets = np.where(rig.bias > 0, 2, 1)  # opposed ones both carry the current
    return rig.amplifier.coil_resistance_ohm * float((np.mean(currents**2, axis=0) + rig.bias**2) @ magnets)


def holding_currents(rig: Rig, drive: Drive) -> Array:
    """A, [row, channel], that would hold the rotor so."""
    motion = drive.motion @ rig.machine_from_body.T
    forces = (motion[:, :3] - rig.carried_force) * rig.rotor.mass_kg
    moments = tilt_moments(rig, motion, STEP, drive.rotor_speed)
    if is_gimballed(rig):
        moments[:] = 0.0  # the housing does not follow the vehicle's tilt, so only the forces are sure to arrive
    currents = np.hstack([forces, moments]) @ np.linalg.inv(rig.channels_from_axes) / rig.ki
    currents[:, AXIAL_CHANNEL] *= rig.axial is not None
    return currents


def is_gimballed(rig: Rig) -> bool:
    mount = rig.mounts[TILT]
    return mount is not None and mount.frequency_hz < SOFT_MOUNT_HZ


def tilt_moments(rig: Rig, motion: Array, step: float, rotor_speed: float | Array) -> Array:
    """N·m, [row, about x and y], that make the rotor follow the housing: against its inertia, and against its spin.

    The rows of `motion` are specific force (m/s²), then angular rate (rad/s), in the machine's axes and `step` seconds
    apart. The speed (rad/s) is one for all, or a column with one for each.
    """
    inertial = np.gradient(motion[:, 3:5], step, axis=0) * rig.rotor.transverse_inertia_kg_m2
    return inertial + rig.rotor.polar_inertia_kg_m2 * rotor_speed * motion[:, [4, 3]] * [1, -1]
