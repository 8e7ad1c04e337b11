"""Options that several commands share."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

Discovery = Literal["localhost", "subnet"]
HealthKind = Literal["motor", "battery", "fatigue"]
LOOP_ADDRESS, BENCH_ADDRESS = "127.0.0.1:47100", "127.0.0.1:47101"


def _refuse_nan(value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise typer.BadParameter("expected a number")
    return value


def number_option(text: str, **settings: Any) -> Any:
    """NaN would pass any range."""
    return typer.Option(help=text, callback=_refuse_nan, **settings)


def file_option(text: str, shown_default: str | bool = True) -> Any:
    return typer.Option(metavar="FILE", help=text, show_default=shown_default)


ListenOption = Annotated[str, typer.Option(metavar="HOST:PORT", help="Where the loop takes sensor frames.")]
PeerOption = Annotated[str, typer.Option(metavar="HOST:PORT", help="Where the bench sends from. Others are ignored.")]
RigOption = Annotated[str, typer.Option("--rig", metavar="FILE", help="A rig file, or a shipped rig's name.")]
ModelsOption = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="Models from `flywheel train`, instead of the shipped ones.")
]
RecordOption = Annotated[Path | None, typer.Option(metavar="BAG", help="A new folder, to record a rosbag2 into.")]
HealthOption = Annotated[
    str, typer.Option(metavar="KINDS", help="Estimators to run: all, or some of motor,battery,fatigue.")
]
HealthModelsOption = Annotated[
    Path | None,
    typer.Option(metavar="FOLDER", help="Models from `flywheel train --health`, instead of the shipped ones."),
]
OutOption = Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write the models.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**32, help="The same seed gives the same models.")]
EffortOption = Annotated[float, number_option("Scales the data and the training time.", min=0.001, max=10)]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace models that the folder holds.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
