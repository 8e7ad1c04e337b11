"""Commands for a real machine, and its emulator."""

from pathlib import Path
from typing import Annotated

import typer

from flywheel_control.files.config import InputError
from flywheel_tools.cli.options import (
    BENCH_ADDRESS,
    LOOP_ADDRESS,
    Discovery,
    HealthModelsOption,
    HealthOption,
    JsonOption,
    ModelsOption,
    PeerOption,
    RecordOption,
    RigOption,
    refuse_nan,
)


def rig(
    file: Annotated[str, typer.Argument(help="A rig file, or a shipped rig's name.")],
    like: Annotated[
        str | None, typer.Option(metavar="RIG", help="First write the file, as an uncommissioned copy of this rig.")
    ] = None,
    models: ModelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Start a rig file, or check one: what it allows, and what is left to do."""
    from flywheel_tools.commands.rig import describe, start

    if like:
        start(Path(file), like)
    raise typer.Exit(describe(str(Path(file).absolute()) if like else file, models, as_json))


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
    motor_state: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Keeps the motor's heat.", show_default="~/.local/state/flywheel/motor-RIG.yaml"
        ),
    ] = None,
    battery_state: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Keeps what is learnt of the battery.",
            show_default="~/.local/state/flywheel/battery-RIG.yaml",
        ),
    ] = None,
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
    from flywheel_control.link.udp import Address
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
        motor_state=motor_state,
        battery_state=battery_state,
    )
    raise typer.Exit(run(settings, as_json))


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
            callback=refuse_nan, min=0, max=1e6, help="What the motor aims for.", show_default="the scenario's"
        ),
    ] = None,
    duration: Annotated[
        float | None,
        typer.Option(
            callback=refuse_nan, min=0.001, help="Seconds from the first lift-off.", show_default="until Ctrl-C"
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
    from flywheel_control.link.udp import Address
    from flywheel_tools.commands.emulate import Emulation, run

    addresses = Address.parse(listen), Address.parse(peer)
    raise typer.Exit(
        run(Emulation(*addresses, rig, scenario, nudge, speed_rpm, duration, lockstep, imu, fault or []), as_json)
    )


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
    from flywheel_control.link.udp import Address
    from flywheel_tools.commands.commission import Commissioning, check_landed, confirm_axes, measure_levitated

    if landed and nudge:
        raise InputError("--nudge needs a levitated rotor, so it cannot go with --landed")
    job = Commissioning(Address.parse(listen), Address.parse(peer), rig, out, levitate, overwrite, as_json)
    raise typer.Exit(check_landed(job) if landed else confirm_axes(job) if nudge else measure_levitated(job, report))
