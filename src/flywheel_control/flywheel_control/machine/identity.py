"""Short hashes of a rig's values, by which a running loop, a cached design or a trained model is recognised."""

import hashlib
import json
from typing import Any

import numpy as np

from flywheel_control.machine.axes import AXIAL_CHANNEL, RADIAL, UPPER_X
from flywheel_control.machine.rig import Rig

_CONTROLLER_KEYS = {"derivative_corner_hz", "state_feedback", "cautious", "sensitivity_zone"}


def digest(rig: Rig) -> str:
    """Identifies all the values that the loop has, limits included."""
    values = rig.model_dump_json(exclude={"name", "health"}, exclude_defaults=True)  # so a new key changes nothing
    return hashlib.sha256((values + (rig.controller.digest if rig.controller else "")).encode()).hexdigest()[:16]


def fingerprint(rig: Rig) -> str:
    """Identifies the values that gains depend on. Names, comments and the spelling of numbers do not count."""
    rotor, amplifier, sensor = rig.rotor, rig.amplifier, rig.displacement_sensor
    upper, axial = rig.bearings[UPPER_X], rig.bearings[AXIAL_CHANNEL]
    values = [
        *(rotor.mass_kg, rotor.polar_inertia_kg_m2, rotor.transverse_inertia_kg_m2),
        *(rotor.upper_plane_m, rotor.lower_plane_m, rig.motor.top_speed_rpm),
        *(upper.kx, upper.ki, upper.eddy_bandwidth_hz, axial.kx, axial.ki, axial.eddy_bandwidth_hz),
        *(amplifier.max_current_a, amplifier.max_voltage_v, amplifier.bandwidth_hz, amplifier.coil_inductance_h),
        *(sensor.sample_rate_hz, sensor.bandwidth_hz, sensor.noise_m),
        *(rig.offset_limit_m, *rig.position_m, *rig.sensor_planes, rig.motor.direction_confirmed),
    ]
    # Models hold this, so it stays as it was for every rig that format 1 can describe.
    mode, mount = next(iter(rotor.bending_modes), None), rig.mounts[RADIAL]
    housing = (
        rig.housing
        and mount
        and mount.model_dump() | rig.housing.model_dump(include={"mass_kg", "transverse_inertia_kg_m2"})
    )
    sections = [mode and mode.model_dump(), housing, *(notch.model_dump() for notch in rig.notches_in_force)]
    targets = [each and each.offset_target_m for each in (rig.imu, rig.housing_sensors)]
    described: list[Any] = [[f"{value:.6e}" for value in values], sections, targets]
    is_upright = rig.weight_carried_by == "magnets" and np.array_equal(rig.machine_from_body, np.eye(6))
    if not (rig.has_separate_groups and is_upright and rig.axial and not rig.bias.any()):
        described.append(
            rig.model_dump(
                include={"axes", "weight_carried_by", "rotor", "radial", "upper", "lower", "axial", "housing"}
            )
        )
    if chosen := rig.model_dump(include=_CONTROLLER_KEYS, exclude_defaults=True):
        described.append(chosen)
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]
