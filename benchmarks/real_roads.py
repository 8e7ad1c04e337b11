"""The classifier on public recordings of real cars, read and ingested as `flywheel replay` does it.

The folder holds the sets that docs/results.md names, each in a folder of its own.
"""

import argparse
import csv
import json
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter1d

from flywheel_control.inference.classifier import ModeClassifier
from flywheel_control.inference.mode_features import SLOPE, FeatureFilters, vehicle_motion
from flywheel_control.inference.modes import RAMP_SLOPE, Mode, Span
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_control.records import Array
from flywheel_tools.recordings.csv_sensor import CsvOptions
from flywheel_tools.recordings.recording import ReadOptions, Recording
from flywheel_tools.replay.stretches import Ingestion, Stretch
from flywheel_tools.reports.summary import Summary

# The only vehicles that were looked at while the simulator's training data was widened.
DEVELOPMENT = ("vehicle_A", "vehicle_B")
MOST_FLAGGED = 0.1


class Roads:
    def __init__(self, folder: Path, models: Path) -> None:
        self.folder, self._models = folder, models

    def rows(self, name: str) -> list[dict[str, str]]:
        with (self.folder / name).open(encoding="utf-8") as file:
            return list(csv.DictReader(file, skipinitialspace=True))

    def stretches(self, name: str, options: ReadOptions | None = None) -> list[Stretch]:
        recording = Recording(self.folder / name, options or ReadOptions())
        return list(Ingestion(recording, ModeClassifier(self._models)).stretches())


def modes(stretches: list[Stretch]) -> list[Span]:
    summary = Summary(0)
    for stretch in stretches:
        summary.add_modes(stretch.modes)
    return summary.modes


def is_named(found: list[Span], mode: Mode, start: float = 0, end: float = np.inf) -> bool:
    return any(span.mode == mode and span.start < end and span.end > start for span in found)


def share(hits: list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)} ({np.mean(hits):.0%})"


def bumps(roads: Roads, vehicles: tuple[str, ...] | None) -> None:
    clips = [clip for clip in roads.rows("pothole_lab/clips.csv") if not vehicles or clip["vehicle"] in vehicles]
    labels, cars = (np.array([clip[key] for clip in clips]) for key in ("label", "vehicle"))
    replayed = [roads.stretches(f"pothole_lab/{clip['file']}") for clip in clips]
    flagged = np.array([is_named(modes(each), Mode.BUMP) for each in replayed])
    seen = np.isin(cars, DEVELOPMENT)
    answers = {
        "classifier, all": (flagged, np.ones(len(clips), bool)),
        "classifier, vehicles A and B": (flagged, seen),
        "classifier, the others": (flagged, ~seen),
        "threshold, each vehicle held out": (threshold(replayed, labels, cars), np.ones(len(clips), bool)),
    }
    kinds = ("asphalt_bump", "normal", "metal_bumps", "pothole")
    print("| Clips named `bump` |", " | ".join(kinds), "|\n" + "|---" * 5 + "|")
    for name, (said, among) in answers.items():
        if among.any():
            print(f"| {name} |", " | ".join(share(list(said[among & (labels == kind)])) for kind in kinds), "|")


def threshold(replayed: list[list[Stretch]], labels: Array, cars: Array) -> Array:
    """On the smoothed vertical force. Its smoothing, its RMS window and its level are tuned on the other vehicles."""
    verticals = [np.concatenate([stretch.imu.samples[:, 2] for stretch in each]) for each in replayed]
    peaks = np.array(
        [
            [uniform_filter1d(uniform_filter1d(each - each.mean(), smoothing) ** 2, window).max() for each in verticals]
            for smoothing in (1, 8, 16, 32, 48)
            for window in (1, 50, 100, 200)
        ]
    )
    flagged = np.zeros(len(labels), bool)
    for car in set(cars):
        above = peaks[:, :, None] >= peaks[:, None, cars != car]  # [setting, clip, level]
        found, false = (above[:, (cars != car) & (labels == kind)].mean(axis=1) for kind in ("asphalt_bump", "normal"))
        setting, level = np.unravel_index((found - false - (false > MOST_FLAGGED)).argmax(), found.shape)
        flagged[cars == car] = above[setting, cars == car, level]
    return flagged


def metal_bumps(roads: Roads) -> None:
    labels = roads.rows("metal_bump_passes/labels.csv")
    found = {file: modes(roads.stretches(f"metal_bump_passes/{file}")) for file in {row["file"] for row in labels}}
    hits = [is_named(found[row["file"]], Mode.BUMP, float(row["start_s"]), float(row["end_s"])) for row in labels]
    print(f"\nMetal bumps in continuous passes: {share(hits)}")


def harsh_driving(roads: Roads) -> None:
    options = ReadOptions(axes="right,forward,up", no_gravity=True, csv=CsvOptions(accel_unit="m/s2"))
    files = sorted(
        path.relative_to(roads.folder / "harsh_driving") for path in roads.folder.glob("harsh_driving/*/*.csv")
    )
    found = {str(file): modes(roads.stretches(f"harsh_driving/{file}", options)) for file in files}
    for word, mode in (("brake", Mode.BRAKE), ("turn", Mode.TURN)):
        events = [row for row in roads.rows("harsh_driving/events.csv") if word in row["label"]]
        hits = [is_named(found[row["file"]], mode, float(row["start_s"]), float(row["end_s"])) for row in events]
        print(f"Harsh driving, {word}s: {share(hits)}")
    others = Counter(span.mode.label for file, spans in found.items() if "brake" not in file for span in spans)
    print(f"  In its runs without a labelled braking: {dict(others)}")


def driver_behaviour(roads: Roads) -> None:
    """Its axes are fixed to the earth, so only turns can be judged."""
    hits = []
    for trip in sorted(path.name for path in roads.folder.glob("ferreira_driver_behavior/trip*")):
        folder = f"ferreira_driver_behavior/{trip}"
        options = ReadOptions(csv=CsvOptions(gyro_file=roads.folder / folder / "giroscopio_terra.csv"))
        found = modes(roads.stretches(f"{folder}/acelerometro_terra.csv", options))
        first_ns = int(roads.rows(f"{folder}/acelerometro_terra.csv")[0]["uptimeNanos"])
        late = (
            first_ns - json.loads((roads.folder / folder / "viagem.json").read_text())["firstCollectionUptimeNanos"]
        ) / 1e9
        turns = [row for row in roads.rows(f"{folder}/groundTruth.csv") if row["evento"].startswith("curva")]
        hits += [is_named(found, Mode.TURN, float(row["inicio"]) - late, float(row["fim"]) - late) for row in turns]
    print(f"Driver behaviour, turns: {share(hits)}")


def hill_drive(roads: Roads) -> None:
    options = CsvOptions(columns="ax,ay,az,gx,gy,gz,time", accel_unit="g", gyro_unit="deg/s")
    stretches = roads.stretches("rtk_hill_drive/imu_1934.csv", ReadOptions(axes="back,right,up", csv=options))
    found = modes(stretches)
    print(f"\nHill drive: {dict(Counter(span.mode.label for span in found))}")
    slopes = vehicle_motion(FeatureFilters(), np.concatenate([stretch.imu.samples for stretch in stretches]))[:, SLOPE]
    start = np.loadtxt(roads.folder / "rtk_hill_drive/imu_1934.csv", delimiter=",", max_rows=1)[-1] / 1000
    reference = np.genfromtxt(roads.folder / "rtk_hill_drive/gnss_reference.csv", delimiter=",", names=True)
    times, true = (
        reference["imu_time_s"] - start,
        np.arctan(np.convolve(reference["grade_pct"], np.full(5, 0.002), "same")),
    )
    usable = np.isfinite(true) & (reference["speed_mps"] > 3) & (times < len(slopes) / 200)
    times, true = times[usable], true[usable]
    estimated = uniform_filter1d(slopes, 250)[(times * 200).astype(int)]
    errors = np.degrees(estimated - true)
    print(
        f"  Slope against the measured grade: r = {np.corrcoef(estimated, true)[0, 1]:.2f}, RMS error "
        f"{np.sqrt(np.mean(errors**2)):.2f}°, mean {errors.mean():.2f}°, worst {np.abs(errors).max():.1f}°"
    )
    named = np.array([is_named(found, Mode.RAMP, time, time + 1e-6) for time in times])
    edges = [0, np.radians(3), np.radians(4), RAMP_SLOPE, np.pi / 2]
    for name, low, high in zip(("0 to 3°", "3 to 4°", "4 to 5°", "beyond 5°"), edges, edges[1:], strict=False):
        among = (np.abs(true) >= low) & (np.abs(true) < high)
        print(f"  {name}: `ramp` for {named[among].sum() / 4:.1f} of {among.sum() / 4:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", type=Path, default=SHIPPED_MODELS)
    parser.add_argument("--development", action="store_true", help="Leave out the vehicles and sets that are held out.")
    arguments = parser.parse_args()
    roads = Roads(arguments.folder, arguments.models)
    bumps(roads, DEVELOPMENT if arguments.development else None)
    if not arguments.development:
        metal_bumps(roads)
        driver_behaviour(roads)
    harsh_driving(roads)
    hill_drive(roads)


if __name__ == "__main__":
    main()
