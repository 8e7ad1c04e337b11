"""A folder of the user's recordings with their labels, read as `flywheel replay` reads them."""

import math
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from flywheel_control.files.config import InputError
from flywheel_control.imu.check import ImuCheck
from flywheel_control.imu.resampling import Resampler
from flywheel_control.inference.modes import Mode, Span
from flywheel_control.units import NS_PER_S
from flywheel_tools.recordings.coverage import Coverage
from flywheel_tools.recordings.recording import Recording
from flywheel_tools.recordings.uniform import resampled
from flywheel_tools.terminal.progress import with_progress
from flywheel_tools.training.labelled import LabelledRecording
from flywheel_tools.training.labels_file import LABELS_FILE, FileLabels, read_labels

_OVERHANG = 0.5  # s by which a label may outlast its recording, as a rounded time does


def read_folder(folder: Path, hold_out: list[str], usual_axes: str, notices: list[str]) -> list[LabelledRecording]:
    """`hold_out` has patterns of vehicles or files. The groups are the vehicles, or the files if there is only one."""
    files = read_labels(folder)
    vehicles = {file.name: file.settings.get("vehicle", "") for file in files}
    has_vehicles = len(set(vehicles.values())) > 1
    groups = {name: vehicle if vehicle and has_vehicles else name for name, vehicle in vehicles.items()}

    held_out: set[str] = set()
    for pattern in hold_out:
        found = {
            name
            for name in groups
            if any(fnmatch(each.lower(), pattern.lower()) for each in (name, Path(name).name, vehicles[name]))
        }
        if not found:
            raise InputError(f"--hold-out {pattern}: matches no file or vehicle in {folder / LABELS_FILE}")
        held_out |= found
    if len(held_out) == len(files):
        raise InputError("--hold-out: leaves no recording to learn from")
    if both := {groups[name] for name in held_out} & {groups[name] for name in groups.keys() - held_out}:
        notices.append(f"Other recordings of {', '.join(sorted(both))} are learnt from, so a new vehicle may do worse.")
    if not any(span.mode == Mode.CRUISE for file in files for span in file.spans.values()):
        notices.append(
            "No time is labelled cruise, so false events in these recordings are neither unlearnt nor counted."
        )
    return [
        _read(folder, file, groups[file.name], file.name in held_out, usual_axes, notices)
        for file in with_progress(files, "Reading the recordings")
    ]


def _read(
    folder: Path, labels: FileLabels, group: str, held_out: bool, usual_axes: str, notices: list[str]
) -> LabelledRecording:
    try:
        recording = Recording(folder / labels.name, labels.read_options(folder), usual_axes)
        coverage, resampler, check, parts = Coverage(), Resampler(), ImuCheck(recording.axes), []
        for stamps_ns, samples, speeds, _ in coverage.usable(recording.blocks()):
            even, speeds = resampled(resampler, stamps_ns, samples, speeds)
            samples, usable = check.correct(even.stamps_ns, even.samples)
            parts.append((even.stamps_ns, samples, speeds, usable))
    except InputError as error:
        hint = f". In {LABELS_FILE}, an option is a column: --accel-unit is accel_unit" * (" --" in str(error))
        raise InputError(f"{str(error).rstrip('.')}{hint}") from error
    notices += [f"{labels.name}: {notice}" for notice in (*recording.notices, *coverage.notices())]
    stamps_ns, samples, speeds, usable = map(np.concatenate, zip(*parts, strict=True))
    if np.count_nonzero(usable) < 2:
        raise InputError(f"{recording.path}: holds no usable samples")
    if (np.diff(stamps_ns) <= 0).any():
        raise InputError(f"{recording.path}: its time jumps back, so a label's time is ambiguous. Split the file there")

    origin, end = float(stamps_ns[0] - coverage.lead_ns) / NS_PER_S, float(stamps_ns[-1] + coverage.tail_ns) / NS_PER_S
    spans, whole = [], Span(Mode.CRUISE, 0, math.inf)
    for line, span in labels.spans.items():
        if origin + span.start >= end or end + _OVERHANG < origin + span.end < math.inf:
            raise InputError(
                f"{folder / LABELS_FILE}: line {line}: the label lies outside {labels.name}, which lasts "
                f"{end - origin:.2f} s. Times count from its first sample"
            )
        if span != whole:
            spans.append(Span(span.mode, origin + span.start, min(origin + span.end, end)))
    rest_is_cruise = whole in labels.spans.values()
    stream = stamps_ns[usable], samples[usable], speeds[usable]
    return LabelledRecording(labels.name, *stream, tuple(spans), rest_is_cruise, group, held_out)
