"""Options that several commands share."""

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Discovery(StrEnum):
    LOCALHOST = "localhost"
    SUBNET = "subnet"


class HealthKind(StrEnum):
    MOTOR = "motor"
    BATTERY = "battery"
    FATIGUE = "fatigue"


def refuse_nan(value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise typer.BadParameter("expected a number")
    return value


LOOP_ADDRESS, BENCH_ADDRESS = "127.0.0.1:47100", "127.0.0.1:47101"

PeerOption = Annotated[str, typer.Option(metavar="HOST:PORT", help="Where the bench sends from. Others are ignored.")]
RigOption = Annotated[str, typer.Option(metavar="FILE", help="A rig file, or a shipped rig's name.")]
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
EffortOption = Annotated[
    float, typer.Option(callback=refuse_nan, min=0.001, max=10, help="Scales the data and the training time.")
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace models that the folder holds.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
