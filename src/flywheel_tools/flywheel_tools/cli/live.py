"""Commands that run or watch a graph without hardware."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from flywheel_tools.cli.options import (
    Discovery,
    HealthModelsOption,
    HealthOption,
    JsonOption,
    ModelsOption,
    RecordOption,
    RigOption,
)


class Loop(StrEnum):
    DIRECT = "direct"
    TOPICS = "topics"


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
    record: RecordOption = None,
    health: HealthOption = "none",
    health_models: HealthModelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the live graph against the simulator, and write a report."""
    from flywheel_bringup.health import Health
    from flywheel_tools.commands.sim import run

    raise typer.Exit(
        run(scenario, rig, models, loop.value, report, record, Health.parse(health, health_models), as_json)
    )


def monitor(
    namespace: Annotated[
        str, typer.Option(metavar="NAME", help="Of the graph to watch.", show_default="the only one running")
    ] = "",
    discovery: Annotated[
        Discovery, typer.Option(case_sensitive=False, help="With subnet, it also finds graphs on other computers.")
    ] = Discovery.LOCALHOST,
) -> None:
    """Open the live panel, which is also an rqt plugin."""
    from flywheel_tools.commands.monitor import run

    raise typer.Exit(run(namespace, discovery.value))


def compile_now() -> None:
    """Compile the loop and the simulator now, rather than on their first use."""
    from flywheel_tools.commands.compile import run

    run()
