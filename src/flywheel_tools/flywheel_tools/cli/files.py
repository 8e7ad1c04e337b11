"""Commands that read a recording or a log."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from flywheel_control.files.config import InputError
from flywheel_tools.cli.options import HealthKind, HealthModelsOption, JsonOption, ModelsOption, RigOption, refuse_nan


class AccelUnit(StrEnum):
    SI = "m/s2"
    G = "g"
    MILLI_G = "mg"


class GyroUnit(StrEnum):
    SI = "rad/s"
    DEGREES = "deg/s"


class TimeUnit(StrEnum):
    S = "s"
    MS = "ms"
    US = "us"
    NS = "ns"


def _reading(text: str, **settings: Any) -> Any:
    return typer.Option(help=text, case_sensitive=False, rich_help_panel="Reading the file", **settings)


def replay(
    file: Annotated[Path, typer.Argument(help="A rosbag2's folder or file, a ROS 1 bag, or a CSV file.")],
    rig: RigOption = "reference",
    models: ModelsOption = None,
    speed_rpm: Annotated[
        float | None,
        typer.Option(callback=refuse_nan, min=0, help="The rotor's.", show_default="the recorded, or the nominal"),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The HTML report.", show_default="flywheel-replay-NAME.html")
    ] = None,
    as_json: JsonOption = False,
    health_models: HealthModelsOption = None,
    live: Annotated[bool, typer.Option("--live", help="First play it to a live graph in /replay.")] = False,
    rate: Annotated[
        float, typer.Option(callback=refuse_nan, min=0.01, max=100, help="With --live, how many times faster to play.")
    ] = 1.0,
    loop: Annotated[bool, typer.Option("--loop", help="With --live, play until Ctrl-C.")] = False,
    axes: Annotated[
        str | None,
        _reading("Where the sensor's x, y and z point.", metavar="forward,left,up", show_default="the rig's"),
    ] = None,
    accel_unit: Annotated[AccelUnit | None, _reading("Where the file does not say.")] = None,
    gyro_unit: Annotated[GyroUnit | None, _reading("Where the file does not say.")] = None,
    no_gravity: Annotated[
        bool, typer.Option("--no-gravity", help="The logger has taken gravity out.", rich_help_panel="Reading the file")
    ] = False,
    columns: Annotated[
        str | None, _reading("CSV: each column in turn, or - to skip it.", metavar="time,ax,ay,az,gx,gy,gz")
    ] = None,
    time_unit: Annotated[TimeUnit | None, _reading("CSV: where neither the file nor its steps tell.")] = None,
    sample_rate: Annotated[
        float | None, _reading("CSV: instead of a column of times.", metavar="HZ", callback=refuse_nan, min=1, max=1e6)
    ] = None,
    gyro: Annotated[Path | None, _reading("CSV: the gyroscope's own file, on the same clock.", metavar="FILE")] = None,
    topic: Annotated[str | None, _reading("Bag: the IMU's topic; or ACCEL,GYRO for two.", metavar="NAME")] = None,
    definition: Annotated[Path | None, _reading("Bag: the .msg file of a message of your own.", metavar="FILE")] = None,
) -> None:
    """Run a recorded drive through the system, with a simulated rotor, and write a report."""
    from flywheel_tools.commands.replay import Replay, run
    from flywheel_tools.recordings.csv_sensor import CsvOptions
    from flywheel_tools.recordings.recording import ReadOptions

    if not live and (loop or rate != 1):
        raise InputError("--rate and --loop go with --live. The rate of a CSV file without times is --sample-rate")
    csv = CsvOptions(columns, accel_unit, gyro_unit, time_unit, sample_rate, gyro)
    job = Replay(
        file, ReadOptions(axes, no_gravity, topic, definition, csv), rig, models, speed_rpm, report, health_models
    )
    if live:
        from flywheel_tools.commands.replay_live import play

        play(job, rate, loop=loop)
    raise typer.Exit(run(job, as_json))


def health(
    kind: Annotated[HealthKind, typer.Argument(case_sensitive=False, help="The estimator.")],
    file: Annotated[Path, typer.Argument(help="The log, as CSV. docs/health.md names its columns.")],
    out: Annotated[Path, typer.Option(metavar="CSV", help="The estimates: one row for each row of the log.")],
    rig: RigOption = "reference",
    health_models: HealthModelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate a motor's temperatures, a battery's charge or a mount's fatigue from a log."""
    from flywheel_tools.commands.health import run

    raise typer.Exit(run(kind.value, file, out, rig, health_models, as_json))
