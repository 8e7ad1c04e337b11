"""How fast the rotor of a rig may turn."""

import math

from flywheel_control.design.gain_region import admissible_region, as_designed, highest_admissible_speed, lateral_design
from flywheel_control.design.own_controller import stable_range
from flywheel_control.design.pid_region import pid_shortfall
from flywheel_control.machine.axes import RADIAL_CHANNEL_COUNT
from flywheel_control.machine.rig import Rig
from flywheel_control.units import RPM

# The motor must have stopped driving before the admissible gain region ends.
_REGION_FRACTION = 0.98
_REACTION_TIME = 0.03  # s, for the checked speed to follow the true one

_GYROSCOPIC_FRACTION = 0.75  # of the bearings' largest moment; the rest is for weight, bumps and control


def gyroscopic_allowance(rig: Rig) -> float:
    """The moment (N·m) that holding a spinning rotor in a tilting housing may take."""
    span = rig.rotor.upper_plane_m - rig.rotor.lower_plane_m
    return _GYROSCOPIC_FRACTION * (rig.ki[:RADIAL_CHANNEL_COUNT].min() * rig.amplifier.max_current_a * span)


def highest_stable_speed(rig: Rig) -> float:
    """Of the designed controller and the user's (rad/s). Raises InputError if either does not hold the rotor."""
    designed = highest_admissible_speed(admissible_region(rig))
    return stable_range(rig, designed).highest_speed if rig.controller else designed


def permitted_speed(rig: Rig) -> float:
    """The speed (rad/s) above which the spin permit is withdrawn."""
    rotor = rig.rotor
    holds_tilt = gyroscopic_allowance(rig) / (rotor.polar_inertia_kg_m2 * rig.motor.housing_tilt_rate_rad_s)
    holds = min(holds_tilt, (rig.motor.modes_known_to_rpm or math.inf) * RPM)
    has_gains = highest_stable_speed(rig)
    if has_gains >= rig.motor.top_speed_rpm * RPM * (1 - 1e-9):  # the whole range, with a motor's overshoot at its end
        return min(holds, 1.01 * has_gains)
    return max(min(holds, _REGION_FRACTION * has_gains, has_gains - _overshoot(rig)), 0.0)


def _overshoot(rig: Rig) -> float:
    return _REACTION_TIME * rig.motor.torque_n_m / rig.rotor.polar_inertia_kg_m2


def speed_shortfall(rig: Rig) -> str | None:
    """Why the rotor may not reach its top speed, if it may not."""
    permitted, top = permitted_speed(rig), rig.motor.top_speed_rpm * RPM
    if permitted >= top:
        return None
    region = admissible_region(rig)
    checked = highest_stable_speed(rig)
    if rig.cautious:
        return "the rotor may not spin while the rig file says `cautious: true`"
    if permitted >= (rig.motor.modes_known_to_rpm or math.inf) * RPM:
        why = "the bending modes are not known (motor.modes_known_to_rpm); run `flywheel commission` near that speed"
    elif permitted < 0.9 * checked - _overshoot(rig) or checked > 0.999 * top:
        why = "holding motor.housing_tilt_rate_rad_s would take more than three quarters of the bearings' moment"
    elif rig.controller and (own_why := stable_range(rig, highest_admissible_speed(region)).why):
        why = own_why
    elif region.ends_for_voltage:
        why = "unbalance and runout leave too little of amplifier.max_voltage_v to follow any gains"
    elif not rig.motor.direction_confirmed:
        why = "tilt needs cross-feedback, which waits for motor.direction_confirmed; run `flywheel commission` at speed"
    elif design := lateral_design(rig):
        why = f"no radial controller was found: {design.shortfall}"
    else:
        why = pid_shortfall(as_designed(rig), region)
    return f"above {permitted / RPM:.0f} r/min, {why}"
