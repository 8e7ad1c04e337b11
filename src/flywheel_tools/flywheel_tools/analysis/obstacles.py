"""What stands in the way of a design: the best sensitivity that it reaches, and the voltage that it needs."""

import math
from dataclasses import dataclass

import numpy as np

from flywheel_control.core.controller.cross_feedback import CrossFeedback, factors
from flywheel_control.design.axis_model import NO_CROSS, axis_model, frequencies
from flywheel_control.design.coupled_design import best_law_at_rest
from flywheel_control.design.gain_region import as_designed
from flywheel_control.design.lateral_plant import lateral_plant
from flywheel_control.design.lqg import closed_loop_poles, least_damping
from flywheel_control.design.pid_region import best_sensitivity, gains_in_zone
from flywheel_control.design.shortfall import OutOfZoneError
from flywheel_control.design.voltage import SYNCHRONOUS_FRACTION, can_follow, synchronous_voltage
from flywheel_control.machine.axes import AXIAL, GROUPS, RADIAL, RADIAL_CHANNEL_COUNT, TILT
from flywheel_control.machine.modal_model import in_x_and_y
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

_VOLTAGE_RANGE, _BISECTIONS = 1e4, 12  # to each side of the amplifiers' own; to within 0.5 %


@dataclass(frozen=True)
class BestSensitivity:
    frequency: Array  # rad/s
    sizes: dict[str, Array]  # by controller, at standstill. One that has no stable gains is left out.


@dataclass(frozen=True)
class NeededVoltage:
    speeds: Array  # rad/s
    by_group: dict[str, Array]  # V, the least for any PID gains that keep the zone. NaN where none does.


def best_reachable(rig: Rig, refusal: Exception) -> BestSensitivity:
    frequency, sizes = frequencies(rig), {}
    for group in _pid_groups(rig):
        if np.isfinite(size := best_sensitivity(axis_model(rig, group))).all():
            backward, forward = np.split(size, 2)
            sizes[f"{GROUPS[group]} PID"] = np.maximum(backward[::-1], forward)
    if isinstance(refusal, OutOfZoneError) and not (as_designed(rig).uses_pid or rig.cautious):
        plant, law = lateral_plant(rig, 0.0).system, best_law_at_rest(as_designed(rig))
        if least_damping(closed_loop_poles(plant, law)) > 0:
            loops = (law.response(each) @ plant.response(each) for each in (frequency, -frequency))
            sensitivity = np.linalg.inv(np.eye(RADIAL_CHANNEL_COUNT) + in_x_and_y(*loops))
            sizes["radial state feedback"] = np.abs(sensitivity.diagonal(axis1=1, axis2=2)).max(axis=1)
    return BestSensitivity(frequency, sizes)


def needed_voltage(rig: Rig, speeds: Array, cross: CrossFeedback | None) -> NeededVoltage:
    """Without the design's cross-feedback, tilt is judged on its gains for standstill."""
    rig, needs = rig if cross is None else as_designed(rig), {}
    taken = np.zeros(len(speeds))  # by unbalance and runout, in the coils that radial and tilt share
    for group in _pid_groups(rig):
        model = axis_model(rig, group)
        p, d = gains_in_zone(rig, model)
        if not len(p):
            continue
        following = _following_voltage(rig, group, p, d, NO_CROSS)
        if group == RADIAL:
            synchronous = np.array([synchronous_voltage(rig, model, p, d, speed) * (speed > 0) for speed in speeds])
            need = np.maximum(synchronous + following, synchronous / SYNCHRONOUS_FRACTION).min(axis=1)
            taken = synchronous.min(axis=1)
        elif group == TILT and cross is not None:
            need = taken + [_least_tilt_voltage(rig, speed, factors(cross, speed)) for speed in speeds]
        else:
            need = taken * (group == TILT) + following.min()
        needs[GROUPS[group]] = need
    return NeededVoltage(speeds, needs)


def _pid_groups(rig: Rig) -> list[int]:
    return [*[RADIAL, TILT] * rig.has_separate_groups, *[AXIAL] * bool(rig.axial)]


def _least_tilt_voltage(rig: Rig, speed: float, cross: Array) -> float:
    p, d = gains_in_zone(rig, axis_model(rig, TILT, speed, cross))
    return float(_following_voltage(rig, TILT, p, d, cross).min()) if len(p) else math.nan


def _following_voltage(rig: Rig, group: int, p: Array, d: Array, cross: Array) -> Array:
    """For each pair of gains, the least with which the amplifiers follow it."""
    voltage, factor = np.full(len(p), rig.amplifier.max_voltage_v), _VOLTAGE_RANGE
    for _ in range(_BISECTIONS):
        factor = math.sqrt(factor)
        voltage = voltage * np.where(can_follow(rig, group, p, d, cross, voltage), 1 / factor, factor)
    return voltage
