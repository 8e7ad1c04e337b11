"""The offline simulator's speed, beside python-control on the linear part of the same closed loop."""

import os
import time
from collections.abc import Callable

import control
import numpy as np

import linear_reference
from flywheel_bringup.shipped import find, shipped_vehicle
from flywheel_control.cross_feedback import factors
from flywheel_control.gain_set import checked_gain_set, speed_band
from flywheel_control.rig import load_rig
from flywheel_control.units import GRAVITY
from flywheel_sim.drive import drive
from flywheel_sim.offline import simulate
from flywheel_sim.scenario import Scenario
from flywheel_tools.progress import in_parallel

RIG = load_rig(find("rig", "reference"))
DRIVE = drive(Scenario(format_version=1, duration_s=30, speed_kmh=50), shipped_vehicle("car1"), RIG)


def times_real_time(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return DRIVE.duration / (time.perf_counter() - start)


def main() -> None:
    gain_set, speed, cores = checked_gain_set(RIG), DRIVE.rotor_speed, len(os.sched_getaffinity(0))
    gains, cross = gain_set.fallback[speed_band(gain_set, speed)], factors(gain_set.cross, speed)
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
