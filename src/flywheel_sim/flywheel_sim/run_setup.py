"""From a scenario file to a drive that a rig can be run on."""

import math
from pathlib import Path

from flywheel_control.config import InputError, load
from flywheel_control.rig import Rig
from flywheel_control.speed_limits import permitted_speed
from flywheel_control.units import RPM
from flywheel_sim.bench import spin_up_time
from flywheel_sim.drive import Drive, drive
from flywheel_sim.scenario import Scenario
from flywheel_sim.vehicle import Vehicle


def load_drive(scenario_file: Path, vehicle_file: Path, rig: Rig) -> Drive:
    scenario, vehicle = load(scenario_file, Scenario), load(vehicle_file, Vehicle)
    highest_speed = permitted_speed(rig)
    try:
        driven = drive(scenario, vehicle, rig)
        if driven.rotor_speed > highest_speed:
            raise InputError(
                f"rotor_speed_rpm: expected at most {highest_speed / RPM:.0f}, found {driven.rotor_speed / RPM:.0f}. "
                "Above that, the bearings cannot be shown to hold this rig's tilt"
            )
        at_speed = math.ceil(spin_up_time(rig, driven.rotor_speed) * 100) / 100
        for index, event in enumerate(scenario.events):
            if event.at_s < at_speed:
                raise InputError(
                    f"events[{index}].at_s: expected at least {at_speed:g}, when the rotor has lifted off and reached "
                    f"its speed, found {event.at_s:g}"
                )
    except InputError as error:
        raise InputError(f"{scenario_file}: {error}") from None
    return driven
