"""The commands of learned control."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from flywheel_tools.cli.options import EffortOption, JsonOption, OutOption, OverwriteOption, SeedOption


class PlantName(StrEnum):
    PENDULUM = "pendulum"
    BEARING = "bearing"


app = typer.Typer(help="Learned robust control: networks that imitate optimal control.", no_args_is_help=True)

PlantOption = Annotated[PlantName, typer.Option(case_sensitive=False, help="What is controlled.")]


@app.command("train")
def train_policy(
    plant: PlantOption,
    out: OutOption = Path("models"),
    seed: SeedOption = 0,
    effort: EffortOption = 1.0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Solve optimal control problems, and fit the nominal and the robust network to them."""
    from flywheel_tools.commands.policy import train

    raise typer.Exit(train(plant.value, out, seed, effort, overwrite, as_json))


@app.command("evaluate")
def evaluate_policy(
    plant: PlantOption,
    models: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="From `flywheel policy train`, instead of the shipped ones.")
    ] = None,
    starts: Annotated[
        int, typer.Option(min=1, max=10_000, help="How many, on nominal and on changed plants each.")
    ] = 500,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Chooses the starts and the plants.")] = 0,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The HTML report.", show_default="flywheel-policy-PLANT.html")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run both networks and a saturated LQR in closed loop, from fresh starts."""
    from flywheel_tools.commands.policy import evaluate

    raise typer.Exit(evaluate(plant.value, models, starts, seed, report, as_json))
