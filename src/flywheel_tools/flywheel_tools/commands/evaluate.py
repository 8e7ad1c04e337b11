"""`flywheel evaluate`: the system beside its baselines and against its targets, offline."""

import functools
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from flywheel_bringup.graph import checked_models
from flywheel_bringup.own_control import check_control, chosen_rig
from flywheel_control.files.config import InputError
from flywheel_control.machine.rig import Rig
from flywheel_control.units import MICROMETRE
from flywheel_tools.commands import options
from flywheel_tools.evaluation.city_suite import city_findings, city_table, score_city
from flywheel_tools.evaluation.comparison import Comparison, compare, law_name
from flywheel_tools.evaluation.hard_cases import Finding, hard_cases, top_speed
from flywheel_tools.evaluation.own_control import design_findings, named, own_rows, speed_finding, suite_finding
from flywheel_tools.evaluation.plot import displacement_against_loss
from flywheel_tools.evaluation.random_suite import score_random_drives
from flywheel_tools.evaluation.sensitivity import peak_sensitivities
from flywheel_tools.evaluation.shortfall import SOURCE_NAMES, score_sources
from flywheel_tools.offline.paper_suite import Suite
from flywheel_tools.offline.scheduled_run import Networks
from flywheel_tools.reports.page import Table, check_report_path, publish_tables
from flywheel_tools.tuning.baseline_gains import nominal_sweep

_LOSS_FRACTION = 50.0  # %
_WITHIN_LIMIT = 99.0  # % of the random drives


class SuiteName(StrEnum):
    PAPER = "paper"
    HARD = "hard"
    RANDOM = "random"
    CITY = "city"


def run(
    rig_name: options.Rig = "reference",
    controller: options.Controller = None,
    gains: options.Gains = None,
    models: options.Models = None,
    chosen: Annotated[
        list[SuiteName] | None,
        typer.Option("--suite", case_sensitive=False, help="Run only this one. May be repeated.", show_default="all"),
    ] = None,
    drives: Annotated[int, typer.Option(min=1, max=100_000, help="How many random drives.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Chooses the roads, the noise and the drives.")] = 0,
    report: Annotated[Path, options.file("The HTML report.")] = Path("flywheel-evaluate.html"),
    as_json: options.Json = False,
) -> int:
    own = chosen_rig(rig_name, controller, gains)
    check_control(own)
    rig, networks = own.without_own_control, Networks(checked_models(models))
    is_trained, has_own = networks.scheduler.mismatch(rig) is None, own != rig
    if models and not is_trained:
        raise InputError(
            f"the models in {models} were trained for another rig. Run `flywheel train --rig {rig_name}`, or leave out "
            "--models to evaluate the fallback gains"
        )
    if chosen and SuiteName.CITY in chosen and not is_trained:
        raise InputError(
            f"--suite city judges a scheduler, and this rig has none. Run `flywheel train --rig {rig_name}`"
        )
    check_report_path(report)
    suites = set(chosen or SuiteName)
    result: dict[str, Any] = {"simulated": True, "rig": rig.name, "seed": seed, "scheduled": is_trained}
    sensitivity = result["peak_sensitivity"] = peak_sensitivities(rig, networks.scheduler)
    note = f"{sensitivity['worst_over_tolerances']} with mass and bearing coefficients off the file"
    findings = [
        Finding("Peak sensitivity, at any speed", sensitivity["nominal"], rig.max_sensitivity, unit="", note=note)
    ]
    findings += [speed_finding(rig), *(design_findings(own) if has_own else [])]

    comparison = None
    if suites - {"random"}:
        sweep = nominal_sweep(rig)
    if suites & {"paper", "hard"}:
        suite = Suite(rig, seed)
        schedules = suite.schedules(functools.partial(networks.schedule, rig))
    if "paper" in suites:
        by_source = score_sources(rig, suite, schedules)
        comparison = compare(sweep, networks, suite, by_source)
        for source, score in by_source.items():
            note = "; ".join(filter(None, [f"cruise loss {score['cruise_loss_w']:.3f} W", score.get("why")]))
            case = f"Paper suite, {SOURCE_NAMES[source]}"
            findings.append(Finding(case, score["peak_offset_um"], score["target_um"], note=note))
        findings += [_loss_finding(rig, comparison)] * is_trained
        if has_own:
            comparison.rows.update(rows := own_rows(own, suite))
            findings.append(suite_finding(own, *rows.popitem()))
        result["controllers"] = comparison.rows
    if "hard" in suites:
        findings += hard_cases(sweep, networks, suite, schedules)
        findings += named(own, [top_speed(own, networks)]) if has_own else []
    if "random" in suites:
        result["random_drives"] = score_random_drives(rig, networks, drives, seed)
        findings += _random_findings(rig, result["random_drives"])
        findings += (
            named(own, _random_findings(own, score_random_drives(own, networks, drives, seed))) if has_own else []
        )
    if "city" in suites and is_trained:
        result["city"] = score_city(sweep, networks, seed)
        findings += city_findings(result["city"]) * networks.scheduler.takes_vehicle_speed

    result["targets"] = [asdict(finding) | {"met": finding.met} for finding in findings]
    tables = [*([_controller_table(comparison)] if comparison else []), _target_table(findings)]
    tables += [city_table(result["city"])] if "city" in result else []
    missed = sum(not finding.met for finding in findings)
    verdict = f"{missed} of {len(findings)} targets missed" if missed else "Every target is met"
    untrained = "" if is_trained else ", on fallback gains until `flywheel train` has made a scheduler for it"
    introduction = f"Simulated: the rig '{rig.name}'{untrained}. {verdict}."
    figures = [displacement_against_loss(comparison, rig.offset_limit_m / MICROMETRE)] if comparison else []
    publish_tables(
        report, f"Evaluation: {rig.name}", introduction, figures, tables, result if as_json else None, rig=own
    )
    return int(missed > 0)


def _loss_finding(rig: Rig, comparison: Comparison) -> Finding:
    first, *_, last = (row["cruise_loss_w"] for row in comparison.rows.values())
    bias_loss = 2 * rig.amplifier.coil_resistance_ohm * float(rig.bias @ rig.bias)
    note = f"both include {bias_loss:.1f} W of bias, which no gains change" if bias_loss else ""
    case = f"Cruise loss of the whole system, of the stiffest {law_name(rig)}'s"
    return Finding(case, round(100 * last / max(first, 1e-9), 1), _LOSS_FRACTION, "%", note=note)


def _random_findings(rig: Rig, score: dict[str, Any]) -> list[Finding]:
    apart = (
        f"apart from {score['beyond_the_bearings_force']} that need more force than the bearings have, "
        f"of which {score['touchdowns_beyond_the_force']} touch down"
    )
    spread = ", ".join(f"{name} {value} µm" for name, value in score["offset_um"].items())
    within = f"Random drives within {rig.offset_limit_m / MICROMETRE:g} µm"
    return [
        Finding(f"Touchdowns in {score['drives']} random drives", score["touchdowns"], 0, unit="", note=apart),
        Finding(within, round(100 * score["share_within_limit"], 2), _WITHIN_LIMIT, "%", at_least=True, note=spread),
    ]


def _controller_table(comparison: Comparison) -> Table:
    modes = next(iter(comparison.rows.values()))["peak_offset_um_by_mode"]
    table = [["Worst displacement (µm)", *modes, "Cruise loss (W)", "Mean loss (W)"]]
    for name, row in comparison.rows.items():
        peaks = (f"{value:.1f}" for value in row["peak_offset_um_by_mode"].values())
        table.append([name, *peaks, f"{row['cruise_loss_w']:.3f}", f"{row['mean_loss_w']:.3f}"])
    return table


def _target_table(findings: list[Finding]) -> Table:
    table = [["Case", "Result", "Target", "Note"]]
    for each in findings:
        value, target = (f"{number:g} {each.unit}".strip() for number in (each.value, each.target))
        table.append([each.case, value if each.met else f"{value}, MISSED", target, each.note])
    return table
