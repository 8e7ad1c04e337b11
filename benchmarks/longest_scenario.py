"""The memory and time that it takes to work out the longest legal scenario: an hour at top speed."""

import resource
import time

from flywheel_bringup.shipped import find, shipped_vehicle
from flywheel_control.machine.rig import load_rig
from flywheel_sim.driving.drive import drive
from flywheel_sim.driving.imu_sensor import read_imu
from flywheel_sim.driving.scenario import MAX_DURATION, MAX_EVENTS, Bump, Scenario


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def main() -> None:
    rig, car = load_rig(find("rig", "reference")), shipped_vehicle("car1")
    drive(Scenario(format_version=1, duration_s=1, speed_kmh=0), car, rig)  # compiles
    bumps = tuple(Bump(at_s=2 + 1.7 * index, height_m=0.01) for index in range(MAX_EVENTS))
    before, start = peak_mb(), time.process_time()
    driven = drive(Scenario(format_version=1, duration_s=MAX_DURATION, speed_kmh=250, events=bumps), car, rig)
    read_imu(driven, rig.imu)
    print(f"Peak memory {peak_mb():.0f} MB, of which {before:.0f} before; {time.process_time() - start:.1f} s of CPU.")
    print(f"The standard deviation of the vertical specific force is {driven.motion[:, 2].std():.6f} m/s².")


if __name__ == "__main__":
    main()
