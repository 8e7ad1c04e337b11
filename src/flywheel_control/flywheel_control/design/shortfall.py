"""Says how far a design is from its zone of ISO 14839-3, and which keys of the rig file limit it."""

import math

import numpy as np

from flywheel_control.files.config import InputError
from flywheel_control.machine.axes import AXIAL, AXIAL_BEARING, GROUP_COUNT, GROUPS, RADIAL, TILT
from flywheel_control.machine.modal_model import modal_model
from flywheel_control.machine.responses import NOMINAL_DELAY
from flywheel_control.machine.rig import ZONE_LIMITS, Rig

_NOTABLE = 0.2  # of the motion at a frequency


class OutOfZoneError(InputError):
    """No radial controller of the kind that was tried keeps the sensitivity limit at standstill."""


def too_sensitive(rig: Rig, group: int, peak: float, frequency: float, speed: float, *also: float) -> str:
    """`frequency` is where the peak is, in rad/s. `also` are others at which the gain is limited."""
    accepted = "; `sensitivity_zone: B` would accept that" * bool(rig.max_sensitivity < peak < ZONE_LIMITS["B"])
    return (
        f"the best has a peak sensitivity of {peak:.2f} at {abs(frequency) / (2 * math.pi):.0f} Hz, where the limit is "
        f"{rig.max_sensitivity:g}{accepted}. {limiting_keys(rig, group, frequency, speed, *also)}"
    )


def limiting_keys(rig: Rig, group: int, frequency: float, speed: float, *also: float) -> str:
    """The modes that move most at those frequencies, and the largest part of the loop's lag."""
    model, name = (
        modal_model(rig),
        next(key for key in rig.named_bearings if rig.named_bearings[key] == rig.slowest_bearing(group)),
    )
    keys = [
        *[f"{name}.force_per_displacement_n_per_m"] * GROUP_COUNT,
        *(f"housing.{GROUPS[each]}_mount" for each, mount in enumerate(rig.mounts) if mount),
        *(f"rotor.bending_modes[{index}]" for index in range(len(rig.rotor.bending_modes))),
    ]
    if speed * rig.rotor.polar_inertia_kg_m2 > _NOTABLE * abs(frequency) * rig.rotor.transverse_inertia_kg_m2:
        keys[GROUP_COUNT - 1] = "the whirl from rotor.polar_inertia_kg_m2"
    bearings = slice(AXIAL_BEARING, None) if group == AXIAL else slice(AXIAL_BEARING)
    causes = []
    for each in np.abs([frequency, *also]).clip(1.0):
        motions = model.receptance(np.array([each, -each]), speed) @ model.at_bearings[bearings].T
        sizes = np.linalg.norm(motions, axis=(0, 2)) * np.linalg.norm(model.at_sensors[bearings], axis=0)
        sizes *= 1 - (model.rotor + model.housing)[RADIAL] * (group == TILT)
        is_soft = model.housing.any(axis=0) & (model.frequency < each) & (sizes > 0)  # a housing that gives way
        causes += [keys[mode] for mode in np.argsort(-sizes) if sizes[mode] >= _NOTABLE * sizes.max() or is_soft[mode]]

    sensor, notches = rig.displacement_sensor, [each for each in rig.notches_in_force if GROUPS[group] in each.groups]
    corners_hz = {
        "displacement_sensor.sample_rate_hz": sensor.sample_rate_hz / (2 * math.pi * NOMINAL_DELAY),
        "displacement_sensor.bandwidth_hz": sensor.bandwidth_hz,
        "amplifier.bandwidth_hz": rig.amplifier.bandwidth_hz,
        f"{name}.eddy_bandwidth_hz": rig.slowest_bearing(group).eddy_bandwidth_hz,
        "notches": min((each.frequency_hz**2 / each.width_hz for each in notches), default=math.inf),
    }
    slowest = min(corners_hz, key=corners_hz.__getitem__)
    modes = ", ".join(dict.fromkeys(causes))
    return f"It is limited by {modes}, and by the loop's lag, whose largest part is from {slowest}"
