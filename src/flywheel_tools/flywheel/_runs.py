"""Simulated and replayed runs, and their signals."""

import copy
import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from flywheel._arguments import StrPath, check_choice, check_rig, optional_path, speed_of
from flywheel._pages import write_page
from flywheel_bringup.graph import checked_models
from flywheel_bringup.own_control import check_control, own_control_notices
from flywheel_bringup.shipped import find_drive_files
from flywheel_control.files.config import InputError
from flywheel_control.machine.rig import Rig
from flywheel_sim.runs.setup import load_drive
from flywheel_tools.offline.scenario_run import introduction, rotor_speeds, run_drive
from flywheel_tools.offline.scheduled_run import Networks
from flywheel_tools.recordings.bag import Bag
from flywheel_tools.recordings.bag_signals import recorded_signals, rotor_namespace
from flywheel_tools.recordings.csv_sensor import CsvOptions
from flywheel_tools.recordings.recording import ReadOptions, Recording
from flywheel_tools.replay.run import replay_recording
from flywheel_tools.reports.page import rows_as_text
from flywheel_tools.reports.run_report import RunReport
from flywheel_tools.signals.export import check_export_path, exporting


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What `simulate` and `replay` return. Printing it gives the figures as the commands show them."""

    summary: dict[str, Any]
    """The keys of the command's `--json`, such as `peak_offset_um`, with `passes` and `notices`."""

    _title: str
    _introduction: str
    _rows: dict[str, str]
    _report: RunReport
    _signals: pd.DataFrame | None
    _inputs: tuple[Path | None, ...] = ()

    @property
    def signals(self) -> pd.DataFrame:
        """The simulated rotor, with a row for each sample. A column's name ends in its unit, as in `time_s`."""
        if self._signals is None:
            raise InputError("this run has no signals, since it was made with keep_signals=False")
        return self._signals

    def export(self, path: StrPath) -> None:
        """Write the signals, as `--export` does.

        Args:
            path: A .csv, .parquet or .mat file. One that exists is replaced only if it is an earlier export.
        """
        check_export_path(Path(path), self._inputs, "`path`")
        with exporting(Path(path), "`path`") as write:
            write(self.signals)

    def write_report(
        self, path: StrPath, *, compare: "Run | None" = None, labels: tuple[str, str] | None = None
    ) -> None:
        """Write the report, as one HTML file that needs no network.

        Args:
            path: An .html file. One that exists is replaced only if it is an earlier report.
            compare: Another run, whose curves are laid over this one's.
            labels: With `compare`, what the legends call this run and the other one.
        """
        if not isinstance(compare, Run | None):
            raise InputError(f"compare: expected what simulate or replay returns, found {type(compare).__name__}")
        if labels and (compare is None or len(set(labels)) != 2):
            raise InputError("labels: expected two different names, together with `compare`")
        report, compared = copy.copy(self._report), None
        if compare:
            report.curves, compared = copy.copy(report.curves), copy.copy(compare._report.curves)
            report.curves.name, compared.name = labels or ("this run", "the other run")
        write_page(Path(path), lambda file: report.write(file, self._title, self._introduction, self._rows, compared))

    def __repr__(self) -> str:
        return f"{self._introduction}\n{rows_as_text(self._report.rows() | self._rows)}"


def simulate(
    rig: Rig, scenario: StrPath, *, models: StrPath | None = None, scheduled: bool = True, keep_signals: bool = True
) -> Run:
    """Drive a scenario offline, with the control step, the networks and the plant of `flywheel sim`.

    Args:
        rig: The machine, with the gains or the controller that it runs.
        scenario: A scenario file, or the name of a shipped one, such as "bump".
        models: A folder from `flywheel train`, in place of the shipped networks.
        scheduled: Whether the scheduler requests gains. It does so only for the rig that it was trained for, so pass
            False to compare several rigs on equal terms: each on its fallback gains.
        keep_signals: They take about 2 MB for each second at 10 kHz. The summary and the report do not need them.
    """
    check_rig(rig)
    files = find_drive_files(os.fspath(scenario))
    check_control(rig)
    drive, networks = load_drive(*files, rig), Networks(checked_models(optional_path(models)))
    mismatch = networks.scheduler.mismatch(rig) if scheduled and not rig.controller else None
    pieces: list[pd.DataFrame] = []
    report = run_drive(rig, drive, networks, scheduled=scheduled, on_signals=pieces.append if keep_signals else None)
    notices = [*([f"{mismatch}."] if mismatch else []), *own_control_notices(rig, rotor_speeds(drive))]
    summary = report.summary.as_json() | {"passes": report.summary.passes, "notices": notices}
    rows = {"Notices": "\n".join(notices)} if notices else {}
    return Run(summary, files[0].stem, introduction(report, drive, *files, "offline"), rows, report, _joined(pieces))


def replay(
    rig: Rig,
    recording: StrPath,
    *,
    speed_rpm: float | None = None,
    models: StrPath | None = None,
    health_models: StrPath | None = None,
    keep_signals: bool = True,
    axes: str | None = None,
    accel_unit: Literal["m/s2", "g", "mg"] | None = None,
    gyro_unit: Literal["rad/s", "deg/s"] | None = None,
    no_gravity: bool = False,
    columns: str | None = None,
    time_unit: Literal["s", "ms", "us", "ns"] | None = None,
    sample_rate_hz: float | None = None,
    gyro: StrPath | None = None,
    topic: str | None = None,
    definition: StrPath | None = None,
    vehicle_speed: str | None = None,
    speed_unit: Literal["m/s", "km/h", "mph", "knots"] | None = None,
) -> Run:
    """Shake the simulated rotor with a recorded drive, as `flywheel replay` does.

    Args:
        rig: The machine, with the gains or the controller that it runs.
        recording: A rosbag2's folder or file, a ROS 1 bag, or a CSV file.
        speed_rpm: The rotor's speed, in r/min. Without it, the recorded speed holds, or else the nominal one.
        models: A folder from `flywheel train`, in place of the shipped networks.
        health_models: A folder from `flywheel train --health`, for the mount's fatigue.
        keep_signals: They take about 2 MB for each second at 10 kHz. The summary and the report do not need them.
        axes: Where the sensor's x, y and z point, such as "forward,left,up", if not as in the rig.
        accel_unit: Where the file does not say.
        gyro_unit: Where the file does not say.
        no_gravity: The logger has taken gravity out.
        columns: CSV: each column in turn, or - to skip it, such as "time,ax,ay,az,gx,gy,gz".
        time_unit: CSV: where neither the file nor its steps tell.
        sample_rate_hz: CSV: instead of a column of times.
        gyro: CSV: the gyroscope's own file, on the same clock.
        topic: Bag: the IMU's topic, or "ACCEL,GYRO" for two.
        definition: Bag: the .msg file of a message of your own.
        vehicle_speed: Its topic or its column's heading, if it is not found by its name; or "none" to ignore it.
        speed_unit: CSV: the vehicle's, where the file does not say.
    """
    check_rig(rig)
    check_choice("accel_unit", accel_unit, ("m/s2", "g", "mg"))
    check_choice("gyro_unit", gyro_unit, ("rad/s", "deg/s"))
    check_choice("time_unit", time_unit, ("s", "ms", "us", "ns"))
    check_choice("speed_unit", speed_unit, ("m/s", "km/h", "mph", "knots"))
    if sample_rate_hz is not None and not 1 <= sample_rate_hz <= 1e6:
        raise InputError(f"sample_rate_hz: expected 1 to 1e6, found {sample_rate_hz}")
    if speed_rpm is not None:
        speed_of(speed_rpm)
    check_control(rig)
    path, csv = (
        Path(recording),
        CsvOptions(columns, accel_unit, gyro_unit, time_unit, sample_rate_hz, optional_path(gyro), speed_unit),
    )
    pieces: list[pd.DataFrame] = []
    result = replay_recording(
        Recording(
            path, ReadOptions(axes, no_gravity, topic, optional_path(definition), csv, vehicle_speed), rig.imu.axes
        ),
        rig,
        checked_models(optional_path(models)),
        health_models=optional_path(health_models),
        speed_rpm=speed_rpm,
        on_signals=pieces.append if keep_signals else None,
    )
    summary, title = result.as_json() | {"passes": result.passes}, path.resolve().name
    return Run(
        summary, title, result.introduction, result.rows(), result.report, _joined(pieces), (path, csv.gyro_file)
    )


def bag_signals(bag: StrPath) -> pd.DataFrame:
    """The rotor that a bag holds, with a row for each recorded sample. The columns are those of `Run.signals`.

    Args:
        bag: A folder or file that `--record` or the black box has written.
    """
    notices: list[str] = []
    opened = Bag(Path(bag), notices)
    if (namespace := rotor_namespace(opened)) is None:
        raise InputError(f"{bag}: holds no rotor/state that can be read")
    signals = pd.concat(recorded_signals(opened, namespace), ignore_index=True)
    for notice in notices:
        warnings.warn(notice, stacklevel=2)
    return signals


def _joined(pieces: list[pd.DataFrame]) -> pd.DataFrame | None:
    return pd.concat(pieces, ignore_index=True) if pieces else None
