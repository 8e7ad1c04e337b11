"""The scheduler's loss on public recordings of real cars, beside fixed gains and a table, as in the city suite.

The recorded motion is taken as the housing's. The rotor, its IMU and the wheel-speed signal are simulated. The folder
holds the sets that docs/results.md names, each in a folder of its own.
"""

import argparse
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from flywheel_bringup.shipped import find
from flywheel_control.inference.classifier import ModeClassifier
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.records import Array
from flywheel_control.units import KM_H, RPM
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.drive import Drive
from flywheel_sim.runs.recorded_motion import RecordedMotion
from flywheel_tools.evaluation.city_suite import city_tables, compare_losses, saving
from flywheel_tools.offline.scheduled_run import Networks
from flywheel_tools.recordings.csv_sensor import CsvOptions
from flywheel_tools.recordings.recording import ReadOptions, Recording
from flywheel_tools.replay.stretches import Ingestion
from flywheel_tools.tuning.baseline_gains import nominal_sweep


def recorded_drive(rig: Rig, file: Path, options: ReadOptions) -> tuple[Drive, Array]:
    """The drive, with no speed signal, and the recording's own time (s) at each of its rows."""
    motion, start = RecordedMotion(rig, rig.motor.nominal_speed_rpm * RPM), 0.0
    for index, stretch in enumerate(Ingestion(Recording(file, options), ModeClassifier(SHIPPED_MODELS)).stretches()):
        if stretch.follows_gap:
            motion.bridge_to(stretch.motion[0])
        start = start if index else len(motion.series) * STEP
        motion.extend(stretch.motion)
    rows = len(motion.series)
    still = {"speed": np.zeros(rows), "mode": np.zeros(rows, np.uint8), "speed_signal": False}
    return replace(motion.lead_in, duration=(rows - 2) * STEP, motion=motion.series, **still), np.arange(
        rows
    ) * STEP - start


def hill_drive(rig: Rig, folder: Path) -> list[Drive]:
    """With the speed that its satellite receiver measured."""
    file = folder / "rtk_hill_drive/imu_1934.csv"
    options = CsvOptions(columns="ax,ay,az,gx,gy,gz,time", accel_unit="g", gyro_unit="deg/s")
    drive, times = recorded_drive(rig, file, ReadOptions(axes="back,right,up", csv=options))
    reference = np.genfromtxt(file.with_name("gnss_reference.csv"), delimiter=",", names=True)
    start = np.loadtxt(file, delimiter=",", max_rows=1)[-1] / 1000
    speed = np.interp(times + start, reference["imu_time_s"], reference["speed_mps"])
    return [replace(drive, speed=speed, speed_signal=True)]


def metal_bumps(rig: Rig, folder: Path) -> list[Drive]:
    """One phone's recording of each pass, at the speed that its name states."""
    drives = []
    for file in sorted(folder.glob("metal_bump_passes/group_*/*dev1.csv")):
        drive, speed_kmh = recorded_drive(rig, file, ReadOptions())[0], re.findall(r"\d+", file.name)[0]
        drives.append(replace(drive, speed=drive.speed + float(speed_kmh) * KM_H, speed_signal=True))
    return drives


def harsh_driving(rig: Rig, folder: Path) -> list[Drive]:
    """The labelled brakings and turns, which have no speed."""
    options = ReadOptions(axes="right,forward,up", no_gravity=True, csv=CsvOptions(accel_unit="m/s2"))
    files = sorted(file for file in folder.glob("harsh_driving/*/*.csv") if re.search("brake|turn", file.name))
    return [recorded_drive(rig, file, options)[0] for file in files]


def main() -> None:
    sets = {each.__name__: each for each in (hill_drive, metal_bumps, harsh_driving)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", type=Path, default=SHIPPED_MODELS)
    parser.add_argument("--set", choices=sets, action="append", help="Only this one. May be repeated.")
    arguments = parser.parse_args()
    rig, networks = load_rig(find("rig", "reference")), Networks(arguments.models)
    tables = city_tables(nominal_sweep(rig), networks, seed=0)
    print("| Set | Feedforward | Scheduler | Best fixed gains | Table | Saved against each |\n" + "|---" * 6 + "|")
    for name in arguments.set or sets:
        drives = [(drive, networks.detect(rig, drive)) for drive in sets[name](rig, arguments.folder)]
        for source, table in tables.items():
            rows = compare_losses(networks, source, table, drives)
            cells = (f"{row['peak_offset_um']:.1f} µm, {row['excess_loss_w']:.3f} W" for row in rows.values())
            savings = f"{saving(rows, 'fixed'):.0f} %, {saving(rows, 'table'):.0f} %"
            print(f"| {name} | {source.label} | {' | '.join(cells)} | {savings} |", flush=True)


if __name__ == "__main__":
    main()
