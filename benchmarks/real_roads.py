"""The classifier beside its baseline, on simulated drives and on public recordings of real cars.

The folder holds the sets that docs/results.md names, each in a folder of its own. They are read and ingested as
`flywheel replay` does it.
"""

import argparse
import csv
import itertools
import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from mode_thresholds import bump_strength, tuned_thresholds
from scipy.ndimage import uniform_filter1d

from flywheel_bringup.shipped import find
from flywheel_control.imu.resampling import IMU_PERIOD
from flywheel_control.imu.vehicle_speed import SpeedReadings
from flywheel_control.inference.classifier import ModeClassifier, bump_evidence
from flywheel_control.inference.mode_features import SLOPE, SPEED, FeatureFilters, vehicle_motion
from flywheel_control.inference.modes import RAMP_SLOPE, Mode, Span, spans
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.records import Array
from flywheel_control.units import KM_H, NS_PER_S
from flywheel_tools.recordings.csv_sensor import CsvOptions
from flywheel_tools.recordings.recording import ReadOptions, Recording
from flywheel_tools.replay.stretches import Ingestion
from flywheel_tools.training.classifier_examples import field_case, paper_case
from flywheel_tools.training.classifier_training import scores_with_and_without_speed

MOST_FLAGGED, LEAST_FOUND = 0.1, 0.95
HELD_OUT_DRIVES = 100

Detector = Callable[[Array, Array, Array | None], tuple[Array, Array]]


class Stream(NamedTuple):
    stamps_ns: Array  # from the recording's first sample
    samples: Array
    speeds: Array | None = None

    def modes(self, detect: Detector) -> list[Span]:
        stamps_ns, modes = detect(*self)
        return spans(stamps_ns / NS_PER_S, modes, self.stamps_ns[-1] / NS_PER_S)

    def motion(self) -> Array:
        return vehicle_motion(FeatureFilters(), self.samples, self.speeds)


class Roads:
    def __init__(self, folder: Path, models: Path, rig: Rig) -> None:
        self.folder, self._models, self.classifier = folder, models, ModeClassifier(models)
        thresholds = tuned_thresholds(rig)
        print("Tuned on simulated drives:", {name: round(value, 3) for name, value in thresholds._asdict().items()})
        self.detectors: dict[str, Detector] = {
            "classifier": lambda *stream: self.classifier.run(*stream)[:2],
            "thresholds": thresholds.detect,
        }

    def rows(self, name: str) -> list[dict[str, str]]:
        with (self.folder / name).open(encoding="utf-8") as file:
            return list(csv.DictReader(file, skipinitialspace=True))

    def stream(self, name: str, options: ReadOptions | None = None) -> Stream:
        recording = Recording(self.folder / name, options or ReadOptions())
        stretches = list(Ingestion(recording, ModeClassifier(self._models)).stretches())
        stamps_ns = np.concatenate([stretch.imu.stamps_ns for stretch in stretches])
        origin_ns = stretches[0].start_ns - round(stretches[0].start * NS_PER_S)
        return Stream(stamps_ns - origin_ns, np.concatenate([stretch.imu.samples for stretch in stretches]))


def is_named(found: list[Span], mode: Mode, start: float = 0, end: float = np.inf) -> bool:
    return any(span.mode == mode and span.start < end and span.end > start for span in found)


def fraction(hits: Array | list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)} ({np.mean(hits):.0%})"


def counted(found: list[Span]) -> dict[str, int]:
    return dict(Counter(span.mode.label for span in found if span.mode != Mode.CRUISE))


def simulated(roads: Roads, rig: Rig) -> None:
    for title, case in (("like the paper's", paper_case), ("any car and logger", field_case)):
        cases = [case(rig, 0, index, held_out=True) for index in range(HELD_OUT_DRIVES)]
        for name, detect in roads.detectors.items():
            without = scores_with_and_without_speed(detect, cases)
            for speed, score in (("without", without), ("with", without["with_speed"])):
                print(
                    f"Simulated, {title}, {name} {speed} speed: of {score['events']} events, {score['named_in_time']} "
                    f"in time and {score['named_at_all']} at all; {score['false_events_per_minute']} false a minute"
                )


def bumps(roads: Roads) -> None:
    clips = roads.rows("pothole_lab/clips.csv")
    labels, cars = (np.array([clip[key] for clip in clips]) for key in ("label", "vehicle"))
    without = [roads.stream(f"pothole_lab/{clip['file']}") for clip in clips]
    speeds = [float(clip["speed_kmh"]) * KM_H for clip in clips]  # one for the whole clip, negative if unknown
    with_speed = [
        stream._replace(speeds=np.full(len(stream.samples), speed if speed > 0 else np.nan))
        for stream, speed in zip(without, speeds, strict=True)
    ]
    kinds = ("asphalt_bump", "normal", "metal_bumps", "pothole")
    print("\n| Clips named `bump` |", " | ".join(kinds), f"| normal, at {LEAST_FOUND:.0%} found |\n" + "|---" * 6 + "|")

    def row(name: str, flagged: Array, at_equal_recall: str = "") -> None:
        print(f"| {name} |", " | ".join(fraction(flagged[labels == kind]) for kind in kinds), f"| {at_equal_recall} |")

    for speed, streams in (("without speed", without), ("with speed", with_speed)):
        for name, detect in roads.detectors.items():
            row(f"{name}, {speed}", np.array([is_named(stream.modes(detect), Mode.BUMP) for stream in streams]))
        for name, peaks in (
            ("classifier", classifier_peaks(roads.classifier, streams)),
            ("threshold", threshold_peaks(streams)),
        ):
            margins = margins_by_left_out_vehicle(peaks, labels, cars)
            least = np.quantile(margins[labels == "asphalt_bump"], 1 - LEAST_FOUND, method="higher")
            at_equal_recall = fraction(margins[labels == "normal"] >= least)
            row(f"{name}, {speed}, tuned on the other vehicles", margins >= 1, at_equal_recall)


def classifier_peaks(classifier: ModeClassifier, streams: list[Stream]) -> Array:
    """[setting, clip]: the most evidence of a bump that the debouncer gathers. Only its level is to be tuned."""
    chances = [classifier.run(*stream).probabilities[:, Mode.BUMP].tolist() for stream in streams]
    return np.array([[max(itertools.accumulate(each, bump_evidence, initial=1e-9)) for each in chances]])


def threshold_peaks(streams: list[Stream]) -> Array:
    """[setting, clip]"""
    motions = [stream.motion() for stream in streams]
    settings = itertools.product((1, 8, 16, 32, 48), (1, 50, 100, 200), (0, 0.25, 0.5))
    return np.array([[bump_strength(motion, *setting).max() for motion in motions] for setting in settings])


def margins_by_left_out_vehicle(peaks: Array, labels: Array, cars: Array) -> Array:
    """Each clip's peak over the level, for the setting and the level that do best on the other vehicles."""
    margins = np.zeros(len(labels))
    for car in set(cars):
        levels = peaks[:, cars != car]
        above = peaks[:, :, None] >= levels[:, None]  # [setting, clip, level]
        found, false = (above[:, (cars != car) & (labels == kind)].mean(axis=1) for kind in ("asphalt_bump", "normal"))
        setting, level = np.unravel_index((found - false - (false > MOST_FLAGGED)).argmax(), found.shape)
        margins[cars == car] = peaks[setting, cars == car] / levels[setting, level]
    return margins


def metal_bumps(roads: Roads) -> None:
    labels = roads.rows("metal_bump_passes/labels.csv")
    streams = {file: roads.stream(f"metal_bump_passes/{file}") for file in {row["file"] for row in labels}}
    for name, detect in roads.detectors.items():
        found = {file: stream.modes(detect) for file, stream in streams.items()}
        hits = [is_named(found[row["file"]], Mode.BUMP, float(row["start_s"]), float(row["end_s"])) for row in labels]
        print(f"Metal bumps in continuous passes, {name}: {fraction(hits)}")


def harsh_driving(roads: Roads) -> None:
    options = ReadOptions(axes="right,forward,up", no_gravity=True, csv=CsvOptions(accel_unit="m/s2"))
    folder, labels = roads.folder / "harsh_driving", roads.rows("harsh_driving/events.csv")
    files = sorted(str(path.relative_to(folder)) for path in folder.glob("*/*.csv"))
    streams = {file: roads.stream(f"harsh_driving/{file}", options) for file in files}
    minutes = sum(len(stream.samples) for stream in streams.values()) * IMU_PERIOD / 60
    for name, detect in roads.detectors.items():
        found = {file: stream.modes(detect) for file, stream in streams.items()}
        for mode in (Mode.BRAKE, Mode.TURN):
            events = [row for row in labels if mode.label in row["label"]]
            hits = [is_named(found[row["file"]], mode, float(row["start_s"]), float(row["end_s"])) for row in events]
            print(f"Harsh driving, {name}, {mode.label}s: {fraction(hits)}")
        print(f"  All detections in {minutes:.1f} min: {counted([*itertools.chain(*found.values())])}")


def driver_behaviour(roads: Roads) -> None:
    """Its axes are fixed to the earth, so only turns can be judged."""
    hits: dict[str, list[bool]] = {name: [] for name in roads.detectors}
    for trip in sorted(path.name for path in roads.folder.glob("ferreira_driver_behavior/trip*")):
        folder = f"ferreira_driver_behavior/{trip}"
        options = ReadOptions(csv=CsvOptions(gyro_file=roads.folder / folder / "giroscopio_terra.csv"))
        stream = roads.stream(f"{folder}/acelerometro_terra.csv", options)
        first_ns = int(roads.rows(f"{folder}/acelerometro_terra.csv")[0]["uptimeNanos"])
        late = (
            first_ns - json.loads((roads.folder / folder / "viagem.json").read_text())["firstCollectionUptimeNanos"]
        ) / 1e9
        turns = [row for row in roads.rows(f"{folder}/groundTruth.csv") if row["evento"].startswith("curva")]
        for name, detect in roads.detectors.items():
            found = stream.modes(detect)
            hits[name] += [
                is_named(found, Mode.TURN, float(row["inicio"]) - late, float(row["fim"]) - late) for row in turns
            ]
    for name, each in hits.items():
        print(f"Driver behaviour, {name}, turns: {fraction(each)}")


def hill_drive(roads: Roads) -> None:
    """The speed is the satellite receiver's, at 4 Hz. The slope and the grade are both averaged over 1.25 s."""
    options = CsvOptions(columns="ax,ay,az,gx,gy,gz,time", accel_unit="g", gyro_unit="deg/s")
    without = roads.stream("rtk_hill_drive/imu_1934.csv", ReadOptions(axes="back,right,up", csv=options))
    start = np.loadtxt(roads.folder / "rtk_hill_drive/imu_1934.csv", delimiter=",", max_rows=1)[-1] / 1000
    reference = np.genfromtxt(roads.folder / "rtk_hill_drive/gnss_reference.csv", delimiter=",", names=True)
    stamps_ns = ((reference["imu_time_s"] - start) * NS_PER_S).astype(np.int64)
    with_speed = without._replace(speeds=SpeedReadings(stamps_ns, reference["speed_mps"]).at(without.stamps_ns))
    true = np.arctan(np.convolve(reference["grade_pct"], np.full(5, 0.002), "same"))
    usable = np.isfinite(true) & (reference["speed_mps"] > 3) & (stamps_ns < without.stamps_ns[-1])
    stamps_ns, true = stamps_ns[usable], true[usable]
    for speed, stream in (("without", without), ("with", with_speed)):
        motion = stream.motion()
        estimated = uniform_filter1d(motion[:, SLOPE], 250)[np.searchsorted(stream.stamps_ns, stamps_ns)]
        errors = np.degrees(estimated - true)
        print(
            f"Hill drive {speed} speed ({np.isfinite(motion[:, SPEED]).mean():.0%} validated): slope against the "
            f"measured grade r = {np.corrcoef(estimated, true)[0, 1]:.2f}, RMS error "
            f"{np.sqrt(np.mean(errors**2)):.2f}°, mean {errors.mean():.2f}°, worst {np.abs(errors).max():.1f}°"
        )
        for name, detect in roads.detectors.items():
            found = stream.modes(detect)
            named = np.array([is_named(found, Mode.RAMP, time, time + 1e-6) for time in stamps_ns / NS_PER_S])
            steep = np.abs(true) > RAMP_SLOPE
            print(
                f"  {name}: {counted(found)}; `ramp` for {named[~steep].sum() / 4:.1f} of {(~steep).sum() / 4:.1f} s "
                f"below 5°, and {named[steep].sum() / 4:.1f} of {steep.sum() / 4:.1f} s above"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", type=Path, default=SHIPPED_MODELS)
    parser.add_argument("--real-only", action="store_true", help="Leave out the simulated drives.")
    arguments = parser.parse_args()
    rig = load_rig(find("rig", "reference"))
    roads = Roads(arguments.folder, arguments.models, rig)
    if not arguments.real_only:
        simulated(roads, rig)
    for benchmark in (bumps, metal_bumps, driver_behaviour, harsh_driving, hill_drive):
        benchmark(roads)


if __name__ == "__main__":
    main()
