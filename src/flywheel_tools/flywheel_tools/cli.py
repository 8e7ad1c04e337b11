"""The `flywheel` command. Each subcommand is imported when it runs, so that `--help` is quick."""

import signal
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from flywheel_control.config import InputError
from flywheel_tools.errors import RunError

app = typer.Typer(
    help="Keeps a vehicle's magnetically suspended flywheel centred.",
    epilog="Exit status: 0 done, 1 done but a limit was exceeded, 2 bad input, 3 the run failed, 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


class Loop(StrEnum):
    DIRECT = "direct"
    TOPICS = "topics"


RigOption = Annotated[str, typer.Option(metavar="FILE", help="A rig file, or a shipped rig's name.")]
ModelsOption = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="Models from `flywheel train`, instead of the shipped ones.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


@app.command()
def sim(
    scenario: Annotated[str, typer.Argument(help="bump, turn, ramp, brake, tour, or a scenario file.")],
    rig: RigOption = "reference",
    models: ModelsOption = None,
    loop: Annotated[
        Loop, typer.Option(case_sensitive=False, help="Samples travel over the bench link, or more slowly over topics.")
    ] = Loop.DIRECT,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The HTML report.", show_default="flywheel-SCENARIO.html")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run the live graph against the simulator, and write a report."""
    from flywheel_tools.commands.sim import run

    raise typer.Exit(run(scenario, rig, models, loop.value, report, as_json))


@app.command()
def train(
    rig: RigOption = "reference",
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write the models.")] = Path("models"),
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="The same seed gives the same models.")] = 0,
    effort: Annotated[float, typer.Option(min=0.001, max=10, help="Scales the data and the training time.")] = 1.0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace models that the folder holds.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Make the mode classifier and the gain scheduler for a rig."""
    from flywheel_tools.commands.train import run

    raise typer.Exit(run(rig, out, seed, effort, overwrite, as_json))


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        app()
    except (InputError, RunError) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 3)
