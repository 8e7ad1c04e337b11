"""From a scenario file to a drive that a rig can be run on."""

import math
from dataclasses import replace
from pathlib import Path

from flywheel_control.design.gain_region import voltage_shortfall
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.files.config import InputError, load
from flywheel_control.machine.rig import Rig
from flywheel_control.units import RPM
from flywheel_sim.driving.drive import Drive, drive
from flywheel_sim.driving.scenario import Scenario
from flywheel_sim.driving.vehicle import Vehicle
from flywheel_sim.plant.bench import spin_up_time

# A rotor that would take longer to reach its speed may spin from the start instead. By then it has been caught, and its
# unbalance is learnt.
_SETTLING_TIME = 2.0  # s


def load_drive(scenario_file: Path, vehicle_file: Path, rig: Rig) -> Drive:
    scenario, vehicle = load(scenario_file, Scenario), load(vehicle_file, Vehicle)
    highest_speed = permitted_speed(rig)
    try:
        driven = drive(scenario, vehicle, rig)
        if driven.rotor_speed > highest_speed:
            why = voltage_shortfall(rig, highest_speed)
            raise InputError(
                f"rotor_speed_rpm: expected at most {highest_speed / RPM:.0f}, found {driven.rotor_speed / RPM:.0f}. "
                + (f"On this rig, {why}" if why else "Above that, the bearings cannot be shown to hold this rig's tilt")
            )
        at_speed = math.ceil(spin_up_time(rig, driven.rotor_speed) * 100) / 100
        if at_speed > _SETTLING_TIME and any(event.at_s < at_speed for event in scenario.events):
            driven, at_speed = replace(driven, initial_rotor_speed=driven.rotor_speed), _SETTLING_TIME
        for index, event in enumerate(scenario.events):
            if event.at_s < at_speed:
                raise InputError(
                    f"events[{index}].at_s: expected at least {at_speed:g}, when the rotor has lifted off and reached "
                    f"its speed, found {event.at_s:g}"
                )
    except InputError as error:
        raise InputError(f"{scenario_file}: {error}") from None
    return driven
