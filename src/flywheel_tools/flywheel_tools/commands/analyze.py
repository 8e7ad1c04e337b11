"""`flywheel analyze`: the report on a rig's design, and its plant and controller as files."""

import functools
import json
import os
import sys
from pathlib import Path
from typing import Annotated

from flywheel_bringup.own_control import chosen_rig
from flywheel_control.files.config import InputError
from flywheel_control.machine.scheduled_system import ScheduledSystem
from flywheel_control.machine.system_file import check_suffix, write_system
from flywheel_control.units import RPM
from flywheel_tools.analysis import findings
from flywheel_tools.analysis.report import write_analysis_report
from flywheel_tools.analysis.rig_analysis import analyze
from flywheel_tools.commands import options
from flywheel_tools.reports.page import check_report_path, rows_as_text
from flywheel_tools.terminal.file_kinds import SYSTEM_FILE
from flywheel_tools.terminal.outputs import check_output, write_or_go_on


def run(
    rig: options.Rig = "reference",
    speed_rpm: Annotated[
        float | None,
        options.number("Analyse this speed alone.", min=0, show_default="standstill to the permitted speed"),
    ] = None,
    controller: options.Controller = None,
    gains: options.Gains = None,
    export_controller: Annotated[
        Path | None, options.file("Write the controller's linear part, as .npz or .mat.")
    ] = None,
    export_plant: Annotated[Path | None, options.file("Write the plant, as .npz or .mat.")] = None,
    report: Annotated[Path, options.file("The report.")] = Path("flywheel-analyze.html"),
    as_json: options.Json = False,
) -> int:
    check_report_path(report)
    for option, path in (("--export-controller", export_controller), ("--export-plant", export_plant)):
        if path:
            check_suffix(path)
            check_output(path, option, SYSTEM_FILE, [controller])
    if export_controller and export_plant and os.path.realpath(export_controller) == os.path.realpath(export_plant):
        raise InputError(f"{export_plant}: --export-controller and --export-plant need different names")

    analysis = analyze(chosen_rig(rig, controller, gains), None if speed_rpm is None else speed_rpm * RPM)
    files = {"report": write_analysis_report(report, analysis)}
    if export_controller:
        files["controller_file"] = _export(export_controller, "--export-controller", analysis.controller)
    if export_plant:
        files["plant_file"] = _export(export_plant, "--export-plant", analysis.plant)
    if as_json:
        print(
            json.dumps(findings.as_json(analysis) | {key: path and str(path.resolve()) for key, path in files.items()})
        )
    else:
        rows = {key.replace("_", " ").capitalize(): str(path or "not written") for key, path in files.items()}
        print(findings.introduction(analysis), rows_as_text(findings.as_rows(analysis) | rows), sep="\n")
    problems = findings.problems(analysis)
    if analysis.refuses_own_control:
        raise InputError("\n".join(problems))
    return int(bool(problems))


def _export(path: Path, option: str, system: ScheduledSystem | None) -> Path | None:
    if system is None:
        print(f"{path}: not written, since this rig has no controller", file=sys.stderr)
        return None
    return path if write_or_go_on(path, option, SYSTEM_FILE, functools.partial(write_system, system=system)) else None
