"""From a scenario file to a drive that a rig can be run on."""

import math
from dataclasses import replace
from pathlib import Path

from flywheel_control.design.speed_limits import permitted_speed, speed_shortfall
from flywheel_control.files.config import InputError, load
from flywheel_control.machine.rig import Rig
from flywheel_control.units import RPM
from flywheel_sim.driving.drive import Drive, drive
from flywheel_sim.driving.scenario import MotorEvent, Scenario
from flywheel_sim.driving.vehicle import Vehicle
from flywheel_sim.plant.bench import spin_up_time
from flywheel_sim.runs.lead_in import SETTLING_TIME


def load_drive(scenario_file: Path, vehicle_file: Path, rig: Rig) -> Drive:
    scenario, vehicle = load(scenario_file, Scenario), load(vehicle_file, Vehicle)
    try:
        driven = drive(scenario, vehicle, rig)
        _check_speed(rig, "rotor_speed_rpm", driven.rotor_speed)
        for index, event in enumerate(scenario.events):
            if isinstance(event, MotorEvent) and event.to_speed_rpm:
                _check_speed(rig, f"events[{index}].to_speed_rpm", event.to_speed_rpm * RPM)
        at_speed = math.ceil(spin_up_time(rig, driven.rotor_speed) * 100) / 100
        on_road = {index: event for index, event in enumerate(scenario.events) if not isinstance(event, MotorEvent)}
        is_too_slow = at_speed > SETTLING_TIME and any(event.at_s < at_speed for event in on_road.values())
        if driven.initial_rotor_speed or is_too_slow:
            driven, at_speed = replace(driven, initial_rotor_speed=driven.rotor_speed), SETTLING_TIME
        for index, event in on_road.items():
            if event.at_s < at_speed:
                raise InputError(
                    f"events[{index}].at_s: expected at least {at_speed:g}, when the rotor has lifted off and reached "
                    f"its speed, found {event.at_s:g}"
                )
    except InputError as error:
        raise InputError(f"{scenario_file}: {error}") from None
    return driven


def _check_speed(rig: Rig, key: str, speed: float) -> None:
    if speed > (highest_speed := permitted_speed(rig)):
        why = speed_shortfall(rig)
        raise InputError(
            f"{key}: expected at most {highest_speed / RPM:.0f}, found {speed / RPM:.0f}. "
            + (f"On this rig, {why}" if why else "That is beyond motor.top_speed_rpm")
        )
