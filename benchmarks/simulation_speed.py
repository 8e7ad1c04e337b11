"""The offline simulator's speed, beside python-control on the linear part of the same closed loop."""

import os
import time
from collections.abc import Callable

import control
import numpy as np

import linear_reference
from flywheel_bringup.shipped import find, shipped_vehicle
from flywheel_control.core.controller.cross_feedback import factors
from flywheel_control.core.gain_region import speed_band
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.machine.rig import load_rig
from flywheel_control.units import GRAVITY
from flywheel_sim.driving.drive import drive
from flywheel_sim.driving.scenario import Scenario
from flywheel_sim.runs.offline import simulate
from flywheel_tools.terminal.progress import in_parallel

RIG = load_rig(find("rig", "reference"))
DRIVE = drive(Scenario(format_version=1, duration_s=30, speed_kmh=50), shipped_vehicle("car1"), RIG)


def times_real_time(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return DRIVE.duration / (time.perf_counter() - start)


def main() -> None:
    region, speed, cores = admissible_region(RIG), DRIVE.rotor_speed, len(os.sched_getaffinity(0))
    gains, cross = region.fallback[speed_band(region, speed)], factors(region.cross, speed)
    loop = linear_reference.response_to_force(RIG, speed, gains, cross)
    times = np.arange(round(DRIVE.duration / RIG.period)) * RIG.period
    force = np.array([np.interp(times, DRIVE.time, column) for column in (DRIVE.motion[:, :3] - [0, 0, GRAVITY]).T])
    runs = {
        "python-control: linear plant and PID": lambda: control.forced_response(loop, times, force),
        "Ours: the whole controller and plant, on one core": lambda: simulate(RIG, DRIVE),
        f"Ours, on each of {cores} cores at once": lambda: in_parallel(
            lambda _: simulate(RIG, DRIVE), range(cores), ""
        ),
    }
    simulate(RIG, DRIVE)  # compiles
    speeds = np.median([[times_real_time(run) for run in runs.values()] for _ in range(7)], axis=0)
    print("| Simulator | Times real time | Times python-control |\n|---|---|---|")
    for name, factor in zip(runs, speeds, strict=True):
        print(f"| {name} | {factor:.0f} | {factor / speeds[0]:.1f} |")


if __name__ == "__main__":
    main()
