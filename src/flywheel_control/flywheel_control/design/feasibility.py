"""Values that a rig file can hold, but no machine that is safe to run. Such a file loads, and gets no design."""

from collections.abc import Iterator

from flywheel_control.files.config import InputError
from flywheel_control.machine.rig import Rig
from flywheel_control.units import RPM

_LANDING_FRACTION = 0.2  # of the top speed, which leaves the backup bearings 4 % of the rotor's energy
LIFT_FRACTION = 0.8  # of a bearing's force; the rest is for errors in kx and ki, and for the load
_GAP_FRACTION = 0.9  # of the air gap; a backup bearing yields under a blow
_SHORTEST_RUN_UP = 0.2  # s; the speed is measured over 30 ms
_NOISE_PEAK = 3.0  # times the RMS


def is_feasible(rig: Rig) -> bool:
    return not any(_refusals(rig))


def check_feasible(rig: Rig) -> None:
    if refusal := next(_refusals(rig), None):
        raise InputError(refusal)


def _refusals(rig: Rig) -> Iterator[str]:
    for key, value, most, why in _upper_bounds(rig):
        if value > most:
            yield f"rig '{rig.name}': {key}: expected at most {most:.4g}, found {value:g}. {why}"


def _upper_bounds(rig: Rig) -> Iterator[tuple[str, float, float, str]]:
    """Each key with its value, the most that the other keys allow, and the reason."""
    motor, amplifier, sensor = rig.motor, rig.amplifier, rig.displacement_sensor
    yield (
        "motor.landing_speed_rpm",
        motor.landing_speed_rpm,
        _LANDING_FRACTION * motor.top_speed_rpm,
        f"The amplifiers go off at that speed, so it must be within {_LANDING_FRACTION:.0%} of motor.top_speed_rpm",
    )
    yield (
        "motor.unpowered_braking_n_m",
        motor.unpowered_braking_n_m,
        motor.torque_n_m,
        "The least braking cannot exceed motor.torque_n_m, which is the most",
    )
    yield (
        "motor.torque_n_m",
        motor.torque_n_m,
        rig.rotor.polar_inertia_kg_m2 * motor.top_speed_rpm * RPM / _SHORTEST_RUN_UP,
        f"More would take rotor.polar_inertia_kg_m2 to its top speed within {_SHORTEST_RUN_UP:g} s; check the units",
    )
    yield (
        "amplifier.max_current_a",
        amplifier.max_current_a,
        amplifier.max_voltage_v / amplifier.coil_resistance_ohm,
        "That is all that amplifier.max_voltage_v drives through amplifier.coil_resistance_ohm",
    )
    for name, bearing in rig.named_bearings.items():
        key = f"{name}.clearance_m"
        if circuit := bearing.magnetic_circuit:
            why = f"The rotor would strike the poles, at {name}.magnetic_circuit.air_gap_m, before its backup bearings"
            yield key, bearing.clearance_m, _GAP_FRACTION * circuit.air_gap_m, why
        if bearing.kx > 0:
            why = "From further out, amplifier.max_current_a cannot lift the rotor against the negative stiffness"
            yield key, bearing.clearance_m, LIFT_FRACTION * bearing.ki * amplifier.max_current_a / bearing.kx, why
    why = "The rotor would whirl against its backup bearings, at radial.clearance_m"
    yield "rotor.eccentricity_m", rig.rotor.eccentricity_m, rig.radial_clearance / 2, why
    yield "displacement_sensor.runout_m", sum(sensor.runout_m), rig.radial_clearance / 2, why
    yield (
        "displacement_sensor.noise_m",
        sensor.noise_m,
        rig.offset_limit_m / _NOISE_PEAK,
        "With more, the rotor never reads as within offset_limit_m, and gets no spin permit",
    )
