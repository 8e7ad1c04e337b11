"""Rigs, drives and processes that the tests share."""

import contextlib
import itertools
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from flywheel_bringup.shipped import find, shipped_vehicle
from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.design.linear_loop import linear_controller
from flywheel_control.link.frames import AMPLIFIERS_ON, SENSOR_DTYPE, SENSOR_MAGIC
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.machine.scheduled_system import ScheduledSystem
from flywheel_control.runtime.discovery import discovery_environment
from flywheel_control.runtime.locks import claim
from flywheel_control.runtime.processes import Lifetime
from flywheel_control.units import GRAVITY, RPM
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.drive import Drive, drive
from flywheel_sim.driving.scenario import Scenario
from flywheel_tools.cli import app

RIG_FILE = find("rig", "reference")
RIG = load_rig(RIG_FILE)
FLYWHEEL = str(Path(sys.executable).with_name("flywheel"))
PATIENCE = 300  # s; only a hang takes this long, however busy the machine

_domains = itertools.cycle(range(1, 101))


def changed_rig(rig=RIG, **sections):
    data = rig.model_dump()
    for name, values in sections.items():
        data[name] = {**(data[name] or {}), **values} if isinstance(values, dict) else values
    return Rig.model_validate(data)


def noiseless(rig=RIG):
    return changed_rig(rig, rotor={"eccentricity_m": 0}, displacement_sensor={"noise_m": 0, "runout_m": ()})


LONG_RIG, FLEXIBLE_RIG, LAB_RIG, BUS_RIG = (
    load_rig(find("rig", name)) for name in ("long", "flexible", "lab-shaft", "bus")
)


def unaided(rig=RIG):
    return with_only(rig, Source.NONE)


def exported(rig, speeds_rpm):
    """Our own controller, as a user would give theirs."""
    speeds = np.array(speeds_rpm) * RPM
    laws = [linear_controller(rig, speed) for speed in speeds]
    return ScheduledSystem(*(np.array([getattr(law, name) for law in laws]) for name in "abcd"), rig.period, speeds)


def write_yaml(path, data):
    YAML(typ="safe").dump(json.loads(json.dumps(data)), path)
    return path


def short_bump(folder):
    events = [{"type": "bump", "at_s": 0.6, "height_m": 0.07}]
    scenario = {"format_version": 1, "duration_s": 1, "speed_kmh": 20, "rotor_speed_rpm": 400, "events": events}
    return write_yaml(folder / "it's <a> bump: 1.yaml", scenario)


def driven(*events, rig=RIG, car="car1", **settings):
    settings = {"duration_s": 6, "speed_kmh": 20, "roughness": "smooth", **settings}
    return drive(Scenario(format_version=1, events=events, **settings), shipped_vehicle(car), rig)


def shaken(duration, rotor_speed, motion_at):
    """A drive whose housing motion, beside gravity, is a function of time."""
    time = np.arange(round(duration / STEP) + 2) * STEP
    motion = np.array([motion_at(t) for t in time]) + np.array([0, 0, GRAVITY, 0, 0, 0])
    return Drive(duration, 0, rotor_speed, motion, np.zeros_like(time), np.zeros(len(time), np.uint8))


def frames(count, first=0, displacement=0.0, speed=0.0):
    block = np.zeros(count, SENSOR_DTYPE)
    block["magic"], block["sequence"] = SENSOR_MAGIC, (first + np.arange(count)) % 2**32
    block["time_ns"] = (first + np.arange(count)) * 100_000
    block["displacement"], block["speed"], block["flag_bits"] = displacement, speed, AMPLIFIERS_ON
    return block


def wait_until(condition, what="the condition"):
    start = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - start
        assert waited < PATIENCE, f"gave up waiting for {what}"
        time.sleep(min(0.005 + waited / 20, 0.04))  # polling takes time from the other tests
    return result


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextlib.contextmanager
def started(command, **options):
    """A process in a session of its own. It and its descendants are killed at the end, whatever has happened."""
    process = psutil.Popen(
        [*Lifetime.ENDS_WITH_OWNER.value, *map(str, command)], start_new_session=True, text=True, **options
    )
    with process:
        try:
            yield process
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                for each in [*process.children(recursive=True), process]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        each.kill()


@contextlib.contextmanager
def private_surroundings(folder):
    """A ROS domain and a state folder that no other test has, in this run or beside it."""
    domain, lock = next((each, lock) for each in _domains if (lock := claim(f"test-domain-{each}")))
    with lock, pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))
        patch.setenv("ROS_DOMAIN_ID", str(domain))
        for name, value in discovery_environment("localhost").items():
            patch.setenv(name, value)
        yield


def in_process(*arguments):
    """The JSON of a command, with its exit status."""
    run = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(run.stdout) | {"status": run.exit_code}


def flywheel(*arguments, folder):
    command = [FLYWHEEL, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=2 * PATIENCE, check=False)
