"""The `flywheel` command. Each subcommand is imported when it runs, so that `--help` is quick."""

import io
import math
import signal
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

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


class SuiteName(StrEnum):
    PAPER = "paper"
    HARD = "hard"
    RANDOM = "random"


class Discovery(StrEnum):
    LOCALHOST = "localhost"
    SUBNET = "subnet"


class HealthKind(StrEnum):
    MOTOR = "motor"
    BATTERY = "battery"
    FATIGUE = "fatigue"


class PlantName(StrEnum):
    PENDULUM = "pendulum"
    BEARING = "bearing"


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


def _refuse_nan(value: float | None) -> float | None:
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
    float, typer.Option(callback=_refuse_nan, min=0.001, max=10, help="Scales the data and the training time.")
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace models that the folder holds.")]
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


def _for_health(text: str, **settings: Any) -> Any:
    return typer.Option(help=text, case_sensitive=False, rich_help_panel="Health estimators", **settings)


@app.command()
def train(
    rig: RigOption = "reference",
    out: OutOption = Path("models"),
    seed: SeedOption = 0,
    effort: EffortOption = 1.0,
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
    if health:
        from flywheel_tools.commands import train_health

        logs = train_health.HealthData(data, hold_out or [], machine, credit, licence)
        raise typer.Exit(train_health.run(health.value, logs, rig, out, seed, effort, overwrite, as_json))
    if data or hold_out or machine or credit or licence:
        raise InputError("--data, --hold-out, --machine, --credit and --licence go with --health")
    from flywheel_tools.commands.train import run

    raise typer.Exit(run(rig, out, seed, effort, overwrite, as_json))


@app.command()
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


@app.command()
def bench(
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where the loop takes sensor frames.")],
    peer: PeerOption,
    imu: Annotated[
        str,
        typer.Option(metavar="link|topic|DEVICE", help="The link's housing sensors, another ROS driver, or a WT901."),
    ],
    levitate: Annotated[bool, typer.Option("--levitate", help="Lift off without waiting for the service.")] = False,
    imu_topic: Annotated[str, typer.Option(metavar="TOPIC", help="The other driver's topic.")] = "imu/data_raw",
    rig: RigOption = "reference",
    models: ModelsOption = None,
    namespace: Annotated[str, typer.Option(metavar="NAME", help="Of the nodes.", show_default="/flywheel")] = "",
    discovery: Annotated[
        Discovery, typer.Option(case_sensitive=False, help="With subnet, anyone on the network can call the services.")
    ] = Discovery.LOCALHOST,
    cpu: Annotated[int, typer.Option(min=-1, help="The core for the loop, or -1 for any.")] = -1,
    black_box: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="For the event log and fault bags.", show_default="~/.local/state/flywheel"
        ),
    ] = None,
    black_box_mb: Annotated[float, typer.Option(min=1, max=1e6, help="Their disk budget, in MB.")] = 500,
    fatigue_state: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Keeps the mount's damage.", show_default="~/.local/state/flywheel/fatigue-RIG.yaml"
        ),
    ] = None,
    record: RecordOption = None,
    health: HealthOption = "none",
    health_models: HealthModelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the live graph against hardware. Ctrl-C spins the rotor down and lands it."""
    from flywheel_bringup.bench import Bench
    from flywheel_bringup.health import Health
    from flywheel_control.udp import Address
    from flywheel_tools.commands.bench import run

    settings = Bench(
        listen=Address.parse(listen),
        peer=Address.parse(peer),
        imu=imu,
        imu_topic=imu_topic,
        levitate=levitate,
        rig=rig,
        models=models,
        namespace=namespace,
        discovery=discovery.value,
        cpu=cpu,
        black_box=black_box or Bench.black_box,
        black_box_mb=black_box_mb,
        record=record,
        health=Health.parse(health, health_models),
        fatigue_state=fatigue_state,
    )
    raise typer.Exit(run(settings, as_json))


@app.command()
def emulate(
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where to send from: the loop's --peer.")
    ] = BENCH_ADDRESS,
    peer: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where to send to: the loop's --listen.")
    ] = LOOP_ADDRESS,
    rig: RigOption = "reference",
    scenario: Annotated[
        str | None, typer.Option(metavar="FILE", help="What the vehicle does.", show_default="it stands still")
    ] = None,
    nudge: Annotated[bool, typer.Option("--nudge", help="Nudge the housing, as `commission --nudge` asks.")] = False,
    speed_rpm: Annotated[
        float | None,
        typer.Option(
            callback=_refuse_nan, min=0, max=1e6, help="What the motor aims for.", show_default="the scenario's"
        ),
    ] = None,
    duration: Annotated[
        float | None,
        typer.Option(
            callback=_refuse_nan, min=0.001, help="Seconds from the first lift-off.", show_default="until Ctrl-C"
        ),
    ] = None,
    lockstep: Annotated[bool, typer.Option("--lockstep", help="Wait for each answer, as hardware does not.")] = False,
    imu: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Also play a WT901, as a device at this path.")
    ] = None,
    fault: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME@START+DURATION:CHANNEL", help="Inject a fault, such as lost@3+0.0025. May be repeated."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Play the hardware: the far end of the bench link, and a serial IMU."""
    from flywheel_control.udp import Address
    from flywheel_tools.commands.emulate import Emulation, run

    addresses = Address.parse(listen), Address.parse(peer)
    raise typer.Exit(
        run(Emulation(*addresses, rig, scenario, nudge, speed_rpm, duration, lockstep, imu, fault or []), as_json)
    )


@app.command()
def commission(
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where the loop takes sensor frames.")
    ] = LOOP_ADDRESS,
    peer: PeerOption = BENCH_ADDRESS,
    landed: Annotated[bool, typer.Option("--landed", help="Check the wiring, before the first lift-off.")] = False,
    nudge: Annotated[
        bool, typer.Option("--nudge", help="Confirm the motion sensors' axes, while you nudge the housing.")
    ] = False,
    levitate: Annotated[
        bool, typer.Option("--levitate", help="With no loop running, lift the rotor to measure it.")
    ] = False,
    rig: RigOption = "reference",
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The new rig file.", show_default="RIG-checked, -measured or -confirmed.yaml"
        ),
    ] = None,
    report: Annotated[Path, typer.Option(metavar="FILE", help="The Bode plots.")] = Path("flywheel-commission.html"),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the new rig file if it exists.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Check a landed rig's wiring, measure a levitated one or confirm its sensors, and write a new rig file."""
    from flywheel_control.udp import Address
    from flywheel_tools.commands.commission import Commissioning, check_landed, confirm_axes, measure_levitated

    if landed and nudge:
        raise InputError("--nudge needs a levitated rotor, so it cannot go with --landed")
    job = Commissioning(Address.parse(listen), Address.parse(peer), rig, out, levitate, overwrite, as_json)
    raise typer.Exit(check_landed(job) if landed else confirm_axes(job) if nudge else measure_levitated(job, report))


def _reading(text: str, **settings: Any) -> Any:
    return typer.Option(help=text, case_sensitive=False, rich_help_panel="Reading the file", **settings)


@app.command()
def replay(
    file: Annotated[Path, typer.Argument(help="A rosbag2's folder or file, a ROS 1 bag, or a CSV file.")],
    rig: RigOption = "reference",
    models: ModelsOption = None,
    speed_rpm: Annotated[
        float | None,
        typer.Option(callback=_refuse_nan, min=0, help="The rotor's.", show_default="the recorded, or the nominal"),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The HTML report.", show_default="flywheel-replay-NAME.html")
    ] = None,
    as_json: JsonOption = False,
    health_models: HealthModelsOption = None,
    live: Annotated[bool, typer.Option("--live", help="First play it to a live graph in /replay.")] = False,
    rate: Annotated[
        float, typer.Option(callback=_refuse_nan, min=0.01, max=100, help="With --live, how many times faster to play.")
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
        float | None, _reading("CSV: instead of a column of times.", metavar="HZ", callback=_refuse_nan, min=1, max=1e6)
    ] = None,
    gyro: Annotated[Path | None, _reading("CSV: the gyroscope's own file, on the same clock.", metavar="FILE")] = None,
    topic: Annotated[str | None, _reading("Bag: the IMU's topic, where there are several.", metavar="NAME")] = None,
    definition: Annotated[
        Path | None, _reading("Bag: the .msg file of a message that holds an Imu.", metavar="FILE")
    ] = None,
) -> None:
    """Run a recorded drive through the system, with a simulated rotor, and write a report."""
    from flywheel_tools.commands.replay import Replay, run
    from flywheel_tools.recordings.csv_imu import CsvOptions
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


@app.command()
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


@app.command()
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


policy = typer.Typer(help="Learned robust control: networks that imitate optimal control.", no_args_is_help=True)
app.add_typer(policy, name="policy")

PlantOption = Annotated[PlantName, typer.Option(case_sensitive=False, help="What is controlled.")]


@policy.command("train")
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


@policy.command("evaluate")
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


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal without µ must not cost the user a result
    try:
        app()
    except (InputError, RunError) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 3)
