"""Options that several commands share."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from flywheel_control.recording.budget import DEFAULT_BUDGET_MB

Discovery = Literal["localhost", "subnet"]
HealthKind = Literal["motor", "battery", "fatigue"]
LOOP_ADDRESS, BENCH_ADDRESS = "127.0.0.1:47100", "127.0.0.1:47101"


def _refuse_nan(value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise typer.BadParameter("expected a number")
    return value


def number(text: str, **settings: Any) -> Any:
    """NaN would pass any range."""
    return typer.Option(help=text, callback=_refuse_nan, **settings)


def file(text: str, shown_default: str | bool = True) -> Any:
    return typer.Option(metavar="FILE", help=text, show_default=shown_default)


def folder(text: str, shown_default: str | bool = True) -> Any:
    return typer.Option(metavar="FOLDER", help=text, show_default=shown_default)


def address(text: str) -> Any:
    return typer.Option(metavar="HOST:PORT", help=text)


Listen = Annotated[str, address("Where the loop takes sensor frames.")]
Peer = Annotated[str, address("Where the bench sends from. Others are ignored.")]
Rig = Annotated[str, typer.Option("--rig", metavar="FILE", help="A rig file, or a shipped rig's name.")]
# `flywheel_bringup.own_control.chosen_rig` gives the rig with these two.
Controller = Annotated[Path | None, file("A state-space controller of your own, as .npz or .mat, in place of ours.")]
Gains = Annotated[
    str | None,
    typer.Option(metavar="NAME=VALUE,…", help="Fixed gains of your own, in SI units, as in radial_p=2e6,radial_d=9e3."),
]
Models = Annotated[Path | None, folder("Models from `flywheel train`, instead of the shipped ones.")]
Record = Annotated[Path | None, typer.Option(metavar="BAG", help="A new folder, to record a rosbag2 into.")]
RecordBudget = Annotated[
    float | None,
    number(
        "The recording's disk budget. Its start and its newest part are kept.",
        metavar="MB",
        show_default=f"{DEFAULT_BUDGET_MB:g}",
    ),
]
RecordAll = Annotated[
    bool, typer.Option("--record-all", help="Record every one of the loop's samples: 3.3 GB an hour at 10 kHz.")
]
Export = Annotated[
    Path | None, typer.Option("--export", metavar="FILE", help="Write every signal, as .csv, .parquet or .mat.")
]
Compare = Annotated[Path | None, file("An earlier run's export, to lay over this one in the report.")]
Health = Annotated[str, typer.Option(metavar="KINDS", help="Estimators to run: all, or some of motor,battery,fatigue.")]
HealthModels = Annotated[Path | None, folder("Models from `flywheel train --health`, instead of the shipped ones.")]
Out = Annotated[Path, folder("Where to write the models.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32, help="The same seed gives the same models.")]
Effort = Annotated[float, number("Scales the data and the training time.", min=0.001, max=10)]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace models that the folder holds.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
