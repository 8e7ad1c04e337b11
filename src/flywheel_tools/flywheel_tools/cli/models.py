"""Commands that make and judge the networks."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from flywheel_control.files.config import InputError
from flywheel_tools.cli.options import (
    EffortOption,
    HealthKind,
    JsonOption,
    ModelsOption,
    OutOption,
    OverwriteOption,
    RigOption,
    SeedOption,
)


class SuiteName(StrEnum):
    PAPER = "paper"
    HARD = "hard"
    RANDOM = "random"


def _for_health(text: str, **settings: Any) -> Any:
    return typer.Option(help=text, case_sensitive=False, rich_help_panel="Health estimators", **settings)


def train(
    rig: RigOption = "reference",
    out: OutOption = Path("models"),
    seed: SeedOption = 0,
    effort: EffortOption = 1.0,
    scheduler_only: Annotated[
        bool, typer.Option("--scheduler-only", help="Keep the shipped classifier, which suits any rig.")
    ] = False,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    health: Annotated[HealthKind | None, _for_health("Train this estimator, instead of the two networks.")] = None,
    data: Annotated[Path | None, _for_health("Your logs: one CSV file for each run.", metavar="FOLDER")] = None,
    hold_out: Annotated[
        list[str] | None,
        _for_health("Files to score on. May be repeated.", metavar="PATTERN", show_default="every fifth"),
    ] = None,
    machine: Annotated[
        str | None, _for_health("What the logs are from.", metavar="NAME", show_default="the rig's")
    ] = None,
    credit: Annotated[str | None, _for_health("Whose data it is, to be named in the model.")] = None,
    licence: Annotated[str | None, _for_health("The data's licence, likewise.")] = None,
) -> None:
    """Make the mode classifier and the gain scheduler for a rig, or a health estimator's model."""
    if health and scheduler_only:
        raise InputError("--scheduler-only cannot go with --health")
    if health:
        from flywheel_tools.commands import train_health

        logs = train_health.HealthData(data, hold_out or [], machine, credit, licence)
        raise typer.Exit(train_health.run(health.value, logs, rig, out, seed, effort, overwrite, as_json))
    if data or hold_out or machine or credit or licence:
        raise InputError("--data, --hold-out, --machine, --credit and --licence go with --health")
    from flywheel_tools.commands.train import run

    raise typer.Exit(run(rig, out, seed, effort, overwrite, as_json, scheduler_only=scheduler_only))


def evaluate(
    rig: RigOption = "reference",
    models: ModelsOption = None,
    suite: Annotated[
        list[SuiteName] | None,
        typer.Option(case_sensitive=False, help="Run only this one. May be repeated.", show_default="all"),
    ] = None,
    drives: Annotated[int, typer.Option(min=1, max=100_000, help="How many random drives.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Chooses the roads, the noise and the drives.")] = 0,
    report: Annotated[Path, typer.Option(metavar="FILE", help="The HTML report.")] = Path("flywheel-evaluate.html"),
    as_json: JsonOption = False,
) -> None:
    """Compare the system with tuned opponents and check it against its targets, offline."""
    from flywheel_tools.commands.evaluate import run

    raise typer.Exit(run(rig, models, {name.value for name in suite or SuiteName}, drives, seed, report, as_json))
