"""Our simulator against the independent plant, with the same loop round each."""

import dataclasses

import numpy as np
import pytest

from flywheel_control.core.supervisor import Request
from flywheel_control.link.frames import SENSOR_DTYPE
from flywheel_control.runtime.clients import TopicsLoop
from flywheel_control.units import RPM
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from independent_plant import Plant
from support import BUS_RIG, LAB_RIG, changed_rig, shaken

SECONDS = 0.6


def jolts(time):
    """On every axis, each at its own frequency."""
    return np.array([4, 3, 5, 0.2, 0.3, 0.2]) * np.sin(2 * np.pi * np.array([11, 17, 23, 5, 7, 9]) * time) * time


@pytest.mark.parametrize("speed_fraction", [0, 1], ids=["lift-off", "top speed"])
@pytest.mark.parametrize("rig", [LAB_RIG, BUS_RIG], ids=lambda rig: rig.name)
def test_both_plants_give_the_same_frames(rig, speed_fraction):
    quiet = {"force_noise_m_s2": 0, "rate_noise_rad_s": 0}
    plant = changed_rig(rig, displacement_sensor={"noise_m": 0}, housing_sensors=quiet)
    speed = rig.motor.top_speed_rpm * RPM
    drive = dataclasses.replace(shaken(SECONDS, speed, jolts), initial_rotor_speed=speed_fraction * speed)
    bench, loop = SoftwareInLoop(rig, drive, plant=plant, plain=True), TopicsLoop(rig)
    for each in (bench.loop, loop):
        each.ask(Request.LEVITATE)
    ours = bench.run(SECONDS)["frame"]
    Plant(plant, drive.time, drive.motion, speed, at_speed=bool(speed_fraction)).run(
        SECONDS, lambda frame: loop.step(np.frombuffer(frame, SENSOR_DTYPE))["command"].tobytes()
    )
    theirs = loop.new_samples()["frame"]
    # Ours raises a bias current over 1 ms and theirs at once, so the rotor rattles differently until it has lifted.
    settled = 0 if speed_fraction else round(0.2 / rig.period)
    for field in ("displacement", "current", "specific_force", "angular_rate", "speed"):
        for part in np.array_split(np.arange(settled, len(ours)), 3):  # each against its own peak
            expected = theirs[field][part]
            assert np.abs(ours[field][part] - expected).max() <= 0.03 * np.abs(expected).max(), field
