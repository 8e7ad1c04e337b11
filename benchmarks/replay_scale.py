"""The time and memory that `flywheel replay` takes, and the size of its report, as a recording grows tenfold."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sensor_msgs.msg import Imu

from flywheel_bringup.simulation import Simulation
from flywheel_control.nodes.bag_writer import BagWriter
from flywheel_control.nodes.imu_bytes import ImuWriter
from flywheel_sim.driving.imu_sensor import read_imu


def write_laps(path: Path, minutes: int) -> None:
    """The tour at 200 Hz, again and again."""
    tour = Simulation.load("tour")
    stamps_ns, samples = read_imu(tour.drive, tour.rig.imu)
    laps = [stamps_ns + lap * stamps_ns[-1] for lap in range(round(60 * minutes / tour.drive.duration))]
    if path.suffix == ".csv":
        with path.open("w") as file:
            file.write("time,ax,ay,az,gx,gy,gz\n")
            for lap in laps:
                np.savetxt(file, np.column_stack([lap / 1e9, samples]), "%.5f", ",")
        return
    bag, imu_bytes = BagWriter(path), ImuWriter()
    for lap in laps:
        for stamp_ns, sample in zip(lap.tolist(), samples, strict=True):
            bag.add("/imu", stamp_ns, Imu, imu_bytes(stamp_ns, sample))
        bag.flush()
    bag.close()


def replay(path: Path) -> tuple[float, float]:
    """Seconds and megabytes."""
    command = [Path(sys.executable).with_name("flywheel"), "replay", path, "--report", path.with_suffix(".html")]
    start, process = time.monotonic(), subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"the replay of {path.name} failed")
    return time.monotonic() - start, usage.ru_maxrss / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60, help="Of the shorter recording.")
    minutes = parser.parse_args().minutes
    print(
        "| Recording | Time (s) | Times real time | Memory (MB) | Time and memory, of the first row's | Report (MB) |\n"
        + "|---" * 6
        + "|"
    )
    first = None
    with tempfile.TemporaryDirectory() as folder:
        write_laps(Path(folder) / "compiling.csv", 1)
        replay(Path(folder) / "compiling.csv")
        for kind, name, length in (("CSV", "a.csv", minutes), ("MCAP", "b", minutes), ("CSV", "c.csv", 10 * minutes)):
            write_laps(Path(folder) / name, length)
            seconds, megabytes = replay(Path(folder) / name)
            first = first or (seconds, megabytes)
            ratios = f"{seconds / first[0]:.2f}, {megabytes / first[1]:.2f}"
            report = Path(folder, name).with_suffix(".html").stat().st_size / 1e6
            print(
                f"| {length} min, {kind} | {seconds:.0f} | {60 * length / seconds:.0f} | {megabytes:.0f} | {ratios} "
                f"| {report:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
