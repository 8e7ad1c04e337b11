"""`flywheel commission`: check a landed rig's wiring, measure a levitated one, or confirm its motion sensors."""

import contextlib
import functools
import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from pydantic import ValidationError

from flywheel_bringup.bench import Bench, say
from flywheel_bringup.shipped import find
from flywheel_control.core.supervisor import Request
from flywheel_control.files.config import InputError, save
from flywheel_control.link.udp import Address, open_link
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.runtime.clients import DirectLoop
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_control.runtime.operator_requests import describe
from flywheel_control.units import MICROMETRE, RPM
from flywheel_tools.commands import options
from flywheel_tools.commands.rig import RIG_FILE
from flywheel_tools.commissioning import nudge, rig_edits, running_loop, wiring
from flywheel_tools.commissioning.bode import bode_plots
from flywheel_tools.commissioning.channels import channels
from flywheel_tools.commissioning.frequency_response import measure
from flywheel_tools.commissioning.identification import Identified, as_written, identify, spins_as_signalled
from flywheel_tools.commissioning.open_loop import PATIENCE, OpenLoop
from flywheel_tools.commissioning.verdict import judge
from flywheel_tools.reports.page import check_report_path, rows_as_text, write_report
from flywheel_tools.terminal.errors import RunError
from flywheel_tools.terminal.outputs import check_output, write_or_go_on

_SETTLED_TIME = 0.5  # s of bench time
_SETTLED_SPEED = 1.0  # rad/s of change in that time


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
    with running_loop.sole_right_to_excite(job.listen), _levitated(job, rig) as memory:
        measurement = measure(rig, memory.status, functools.partial(running_loop.play, memory))
    response, verdict = measurement.response, judge(rig, measurement)
    found = identify(rig, measurement)

    problems, peaks = list(verdict.problems), dict(zip(channels(rig), verdict.peaks, strict=True))
    result: dict[str, Any] = {
        "problems": problems,
        "speed_rpm": round(response.speed / RPM),
        "peak_offset_um": round(measurement.peak_displacement / MICROMETRE, 1),
        "zone_a": verdict.zone_a,
        "band_hz": np.round(verdict.band_hz, 1).tolist(),
        "resolution_hz": round(verdict.resolution_hz, 2),
        "unseen_hz": verdict.unseen_hz and np.round(verdict.unseen_hz, 1).tolist(),
        "unknown_hz": verdict.unknown_hz,
        "peak_sensitivity": {name: round(peak.height, 3) for name, peak in peaks.items()},
        "peak_sensitivity_bound": {name: round(peak.bound, 3) for name, peak in peaks.items()},
        "peak_frequency_hz": {name: round(peak.line * verdict.resolution_hz, 1) for name, peak in peaks.items()},
        "delay_us": round(found.delay * 1e6, 1),
        "misfit": round(found.misfit, 4),
        "bending_modes": [
            mode.model_dump(include={"frequency_hz", "damping_ratio"}) if is_seen else None
            for mode, is_seen in zip(found.rig.rotor.bending_modes, found.modes_seen, strict=True)
        ],
    }
    rows = {
        "Rotor speed": f"{response.speed / RPM:.0f} r/min",
        "Peak displacement while measuring": f"{measurement.peak_displacement / MICROMETRE:.1f} µm",
        "Peak sensitivity (zone A: to 3)": ", ".join(
            f"{name} {peak.height:.2f} at {peak.line * verdict.resolution_hz:.0f} Hz" for name, peak in peaks.items()
        ),
        "Loop delay": f"{found.delay * 1e6:.0f} µs, or {found.delay / rig.period:.2f} samples; 1.5 are expected",
        "Misfit of the model": f"{found.misfit:.1%}",
    }
    for name, bearing in found.rig.named_bearings.items():
        filed = rig.named_bearings.get(name) or rig.named_bearings["radial"]
        mass = rig.rotor.mass_kg
        result[name] = {"force_per_current_over_mass": bearing.ki / mass, "stiffness_over_mass": bearing.kx / mass}
        rows[f"{name.title()} force per current"] = f"{bearing.ki:.4g} N/A; the file has {filed.ki:.4g}"
        rows[f"{name.title()} force per displacement"] = f"{bearing.kx:.4g} N/m; the file has {filed.kx:.4g}"
    rows |= _mode_rows(rig, found)
    if not found.has_nominal_delay:
        problems.append("the loop's delay is not the one sample for which the gains are checked")
    direction = result["direction_confirmed"] = spins_as_signalled(rig, measurement, found)
    rows["Direction of spin"] = {True: "confirmed", False: "REVERSED", None: "too slow to tell"}[direction]
    if direction is False:
        problems.append("the rotor turns against its speed and angle, which must count anticlockwise from above")
    elif found.fits:
        motor = rig.motor.model_copy(update={"direction_confirmed": direction or rig.motor.direction_confirmed})
        try:
            measured = as_written(rig, found.for_design.model_copy(update={"motor": motor}))
        except ValidationError as error:
            reason = error.errors()[0]["msg"].removeprefix("Value error, ")
            problems.append(f"the identified values contradict the rest of the rig file, so none was written: {reason}")
        else:
            comment = "With the coefficients as identified, for the mass given. `flywheel train` makes its models."
            saved, changed = files.save(measured, comment, "Rig file with these values")
            result, rows = result | saved, rows | changed
    else:
        problems.append(
            "the rig file's model does not fit the measurement, so no rig file was written. Keep the vehicle still, "
            "and describe any resonance"
        )
    introduction = " ".join([verdict.sentence, *(f"{problem}." for problem in problems)])
    plots = bode_plots(rig, measurement, found, verdict)
    written = write_report(report, f"Commissioning: {rig.name}", introduction, rows, [plots])
    result["report"] = written and str(written.resolve())
    return job.tell(result, rows | {"Report": str(written or "not written"), "Verdict": verdict.sentence})


def _mode_rows(rig: Rig, found: Identified) -> dict[str, str]:
    modes = zip(rig.rotor.bending_modes, found.rig.rotor.bending_modes, found.modes_seen, strict=True)
    return {
        f"Bending mode {number}": (
            f"{mode.frequency_hz:.1f} Hz with {mode.damping_ratio:.2%} damping" if is_seen else "not seen"
        )
        + f"; the file has {filed.frequency_hz:.1f} Hz with {filed.damping_ratio:.2%}"
        for number, (filed, mode, is_seen) in enumerate(modes, 1)
    }


def _confirm_axes(job: _Job) -> int:
    files = job.files("confirmed")
    rig = files.rig
    with _levitated(job, rig) as memory:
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


@contextlib.contextmanager
def _levitated(job: _Job, rig: Rig) -> Iterator[LoopMemory]:
    """The running loop. Where there is none, one of our own, which lifts the rotor and afterwards lands it."""
    if memory := LoopMemory.attach(job.listen):
        memory.check_serves(rig.digest, job.peer)
        if not memory.status().wanted_up:
            raise InputError(f"the rotor is {describe(memory.status())}; call the levitate service first")
        _wait_until_settled(memory, rig)
        yield memory
        return
    if not job.levitate:
        raise InputError(
            f"no loop is running on {job.listen}. Pass --landed to check a new rig's wiring, or --levitate to lift the "
            "rotor for this measurement, or start `flywheel bench` first"
        )
    say("The rotor lifts off now, and lands afterwards.")
    bench = Bench(job.listen, job.peer, imu="link", rig=job.rig)
    loop = DirectLoop(bench.loop_options)
    try:
        loop.ask(Request.LEVITATE)
        _wait_until_settled(loop.memory, rig)
        yield loop.memory
    finally:
        bench.stop(loop.memory)


def _wait_until_settled(memory: LoopMemory, rig: Rig) -> None:
    speed, unsteady_checks = -np.inf, 0
    while True:
        until, deadline = memory.written + _SETTLED_TIME / rig.period, time.monotonic() + PATIENCE
        while memory.written < until:
            if time.monotonic() > deadline:
                raise RunError(f"no sensor frames for {PATIENCE:g} s; check --listen and --peer")
            time.sleep(0.02)
        status = memory.status()
        before, speed, unsteady_checks = speed, float(status.speed), unsteady_checks + (not status.steady)
        if not status.wanted_up or unsteady_checks > 10:
            raise RunError(f"the rotor does not levitate steadily: {describe(status)}. Try --landed first")
        if status.steady and abs(speed - before) < _SETTLED_SPEED:
            return
        if status.too_fast:
            raise RunError(f"the motor is asked for more than the loop permits: {describe(status)}")
