"""`flywheel commission`: check a landed rig's wiring, measure a levitated one, or confirm its motion sensors."""

import contextlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from flywheel_bringup.shipped import find
from flywheel_control.files.config import InputError, save
from flywheel_control.link.udp import Address, open_link
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_control.units import MICROMETRE
from flywheel_tools.commands import options
from flywheel_tools.commissioning import findings, levitation, nudge, rig_edits, rounds, running_loop, wiring
from flywheel_tools.commissioning.bode import bode_plots
from flywheel_tools.commissioning.channels import channels
from flywheel_tools.commissioning.first_lift import first_measurement
from flywheel_tools.commissioning.open_loop import OpenLoop
from flywheel_tools.reports.page import check_report_path, rows_as_text, write_report
from flywheel_tools.terminal.file_kinds import RIG_FILE
from flywheel_tools.terminal.outputs import check_output, write_or_go_on


@dataclass(frozen=True)
class _Files:
    rig: Rig
    text: bytes  # of its file
    out: Path

    def save(self, found: Rig, comment: str, label: str) -> tuple[dict[str, Any], dict[str, str]]:
        """What the JSON and the summary say of the new file."""
        changes, text = rig_edits.changes(self.rig, found), rig_edits.edited(self.text, self.rig, found)

        def write(file: Path) -> None:
            if text:
                file.write_text(f"# {comment}\n{text}", encoding="utf-8")
            else:
                save(file, found, comment)

        written = write_or_go_on(self.out, "--out", RIG_FILE, write)
        result = {
            "rig_file": str(self.out.resolve()) if written else None,
            "changes": {change.key: [change.old, change.new] for change in changes},
        }
        name = f"{self.out}{'' if text else ', written afresh: its comments could not be kept'}"
        return result, {"Changed": "\n".join(map(str, changes)) or "nothing", label: name if written else "not written"}


@dataclass(frozen=True)
class _Job:
    listen: Address
    peer: Address
    rig: str
    out: Path | None
    levitate: bool
    overwrite: bool
    as_json: bool

    def files(self, suffix: str) -> _Files:
        """The rig, and where its corrected file goes."""
        rig_file = find("rig", self.rig)
        out = self.out or Path(f"{rig_file.stem}-{suffix}.yaml")
        check_output(out, "--out", RIG_FILE, [rig_file])
        if out.exists() and not self.overwrite:
            raise InputError(f"{out} exists; choose another name with --out, or pass --overwrite")
        return _Files(load_rig(rig_file), rig_file.read_bytes(), out)

    def running_loop(self, rig: Rig) -> LoopMemory | None:
        """With its rotor settled. None if there is no loop, and we may start our own."""
        if (memory := levitation.settled_loop(self.listen, self.peer, rig)) or self.levitate:
            return memory
        raise InputError(
            f"no loop is running on {self.listen}. Pass --landed to check a new rig's wiring, or --levitate to lift "
            "the rotor for this measurement, or start `flywheel bench` first"
        )

    def tell(self, result: dict[str, Any], rows: dict[str, str]) -> int:
        if self.as_json:
            print(json.dumps(result))
        else:
            problems = [f"PROBLEM: {problem}." for problem in result["problems"]] or ["No problem found."]
            print(rows_as_text(rows), *problems, sep="\n")
        return int(bool(result["problems"]))


def run(
    listen: options.Listen = options.LOOP_ADDRESS,
    peer: options.Peer = options.BENCH_ADDRESS,
    landed: Annotated[bool, typer.Option("--landed", help="Check the wiring, before the first lift-off.")] = False,
    nudge: Annotated[
        bool, typer.Option("--nudge", help="Confirm the motion sensors' axes, while you nudge the housing.")
    ] = False,
    levitate: Annotated[
        bool, typer.Option("--levitate", help="With no loop running, lift the rotor to measure it.")
    ] = False,
    rig: options.Rig = "reference",
    out: Annotated[Path | None, options.file("The new rig file.", "RIG-checked, -measured or -confirmed.yaml")] = None,
    report: Annotated[Path, options.file("The Bode plots.")] = Path("flywheel-commission.html"),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the new rig file if it exists.")] = False,
    as_json: options.Json = False,
) -> int:
    if landed and nudge:
        raise InputError("--nudge needs a levitated rotor, so it cannot go with --landed")
    job = _Job(Address.parse(listen), Address.parse(peer), rig, out, levitate, overwrite, as_json)
    return _check_landed(job) if landed else _confirm_axes(job) if nudge else _measure_levitated(job, report)


def _check_landed(job: _Job) -> int:
    files = job.files("checked")
    rig = files.rig
    if LoopMemory.attach(job.listen):
        raise InputError(f"a loop is running on {job.listen}; stop it first, since this check drives the coils itself")
    with open_link(job.listen, job.peer, 0.2) as connection:
        bench = OpenLoop(rig, connection)
        bench.rest(0.2)
        try:
            pushes = wiring.push_each_coil(rig, bench)
            problems = wiring.wiring_problems(rig, pushes)
            geometry = None if problems else wiring.measure_geometry(rig, bench, pushes)
        finally:
            bench.switch_off()

    result: dict[str, Any] = {"problems": problems, "largest_current_a": round(bench.largest_current, 2)}
    rows = {"Largest current": f"{bench.largest_current:.1f} A"}
    if not (geometry or problems):
        problems.append("the wiring is right, but the rotor did not go round its backup bearings, to show the centres")
    if geometry:  # adding zero turns -0.0 into 0.0
        problems += wiring.geometry_problems(rig, geometry)
        centre = (*(geometry.centre.round(7) + 0.0).tolist(), *rig.displacement_sensor.centre_m[len(geometry.centre) :])
        sensor = rig.displacement_sensor.model_copy(update={"centre_m": centre})
        centred = rig.model_copy(update={"displacement_sensor": sensor})
        saved, written = files.save(centred, "With the sensor centres as measured.", "Rig file with these centres")
        centres, clearances = (
            ((values / MICROMETRE).round(1) + 0.0).tolist() for values in (geometry.centre, geometry.clearance)
        )
        result |= saved | {"centre_um": centres, "clearance_um": clearances}
        rows |= {
            "Channel order and polarity": "right",
            "Sensor centres (µm)": ", ".join(
                f"{name} {value}" for name, value in zip(channels(rig), centres, strict=True)
            ),
            "Clearance (µm)": ", ".join(map("{} {}".format, ("upper", "lower", "axial"), clearances)),
            **written,
        }
    return job.tell(result, rows)


def _measure_levitated(job: _Job, report: Path) -> int:
    files = job.files("measured")
    rig, out = files.rig, files.out
    check_report_path(report)
    if os.path.realpath(report) == os.path.realpath(out):
        raise InputError(f"{out}: --out and --report need different names")

    with running_loop.sole_right_to_excite(job.listen):
        if memory := job.running_loop(rig):
            outcome = rounds.concluded(rounds.evaluated(rig, rig, levitation.measured_on(memory, rig)), None)
        else:
            loops = levitation.OwnLoops(job.listen, job.peer, rig)
            first = rounds.evaluated(rig, *first_measurement(rig, loops.measure, loops.is_turning))
            outcome = rounds.concluded(first, loops.measure)

    result, rows, last = findings.as_json(rig, outcome), findings.as_rows(rig, outcome), outcome.rounds[-1]
    if outcome.rig:
        comment = "With the values as identified, for the mass given. `flywheel train` makes its models."
        saved, changed = files.save(outcome.rig, comment, "Rig file with these values")
        result, rows = result | saved, rows | changed
    result["next_steps"] = findings.next_steps(outcome, out)
    whose = "With the new rig file: " if outcome.is_measured else "Before these changes: " * bool(outcome.rig)
    verdict = whose + last.verdict.sentence
    introduction = " ".join([verdict, *(f"{problem}." for problem in result["problems"]), *result["next_steps"]])
    plots = [
        bode_plots(each.rig, each.measurement, each.found, each.verdict, f"Bode plots of measurement {number}")
        for number, each in enumerate(outcome.rounds, 1)
    ]
    written = write_report(report, f"Commissioning: {rig.name}", introduction, rows, plots[::-1], rig=rig)
    result["report"] = written and str(written.resolve())
    rows |= {"Report": str(written or "not written"), "Verdict": verdict}
    return job.tell(result, rows | ({"Next": "\n".join(result["next_steps"])} if result["next_steps"] else {}))


def _confirm_axes(job: _Job) -> int:
    files = job.files("confirmed")
    rig = files.rig
    running, loops = job.running_loop(rig), levitation.OwnLoops(job.listen, job.peer, rig)
    with contextlib.nullcontext(running) if running else loops.levitated(rig) as memory:
        recording = nudge.guide(rig, memory)

    problems, rows, confirmed = [], {}, {}
    for key, name, motion, axes in (
        ("housing_sensors", "Housing sensors", recording.housing, None),
        ("imu", "Vehicle IMU", recording.imu, rig.imu.axes),
    ):
        if (sensors := getattr(rig, key)) is None or not nudge.has_data(motion):
            rows[name] = "not in the rig file" if sensors is None else "not heard, so left as it was"
            continue
        if axes and not nudge.moves_with_vehicle(rig):
            rows[name] = "left as it was: on soft mounts, the bearings do not feel what it reads"
            continue
        problem = nudge.axes_problem(rig, recording, motion, axes)
        problems += [f"{name}: {problem}"] if problem else []
        confirmed[key], rows[name] = not problem, "NOT confirmed" if problem else "confirmed"
        rig = rig.model_copy(update={key: sensors.model_copy(update={"axes_confirmed": not problem})})
    result: dict[str, Any] = {"problems": problems, "confirmed": confirmed}
    if confirmed:
        comment = "With axes_confirmed as found by nudging the housing."
        saved, written = files.save(rig, comment, "Rig file with this result")
        result, rows = result | saved, rows | written
    elif not nudge.moves_with_vehicle(rig):
        problems.append("no housing sensors were heard, and nudges cannot confirm a vehicle IMU across soft mounts")
    else:
        problems.append("no motion sensor was heard. For a vehicle IMU, run `flywheel bench` with it first")
    return job.tell(result, rows)
