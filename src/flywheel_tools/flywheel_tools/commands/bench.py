"""`flywheel bench`: the live graph against hardware, until Ctrl-C."""

import contextlib
import json
import signal
import threading
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from flywheel_bringup.bench import Bench
from flywheel_bringup.health import Health
from flywheel_bringup.notices import say
from flywheel_bringup.own_control import own_control_notices
from flywheel_bringup.recording import BagOptions
from flywheel_control.core.faults import Fault, labels, latched_channels, latched_text
from flywheel_control.core.supervisor import State, is_down
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.files.config import InputError
from flywheel_control.link.udp import Address
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_control.runtime.loop_start import attach_or_start
from flywheel_control.runtime.operator_requests import describe, troubles
from flywheel_control.runtime.processes import ProcessOwner, in_a_child
from flywheel_control.units import RPM
from flywheel_tools.commands import options
from flywheel_tools.commissioning.outstanding import outstanding
from flywheel_tools.terminal.errors import RunError

_POLL_TIME = 0.1  # s
_SILENCE = 1.0  # s


def _state_option(kind: str, text: str) -> Any:
    return options.file(text, f"~/.local/state/flywheel/{kind}-RIG.yaml")


def run(
    listen: options.Listen,
    peer: options.Peer,
    imu: Annotated[
        str,
        typer.Option(metavar="link|topic|DEVICE", help="The link's housing sensors, another ROS driver, or a WT901."),
    ],
    levitate: Annotated[bool, typer.Option("--levitate", help="Lift off without waiting for the service.")] = False,
    imu_topic: Annotated[str, typer.Option(metavar="TOPIC", help="The other driver's topic.")] = "imu/data_raw",
    speed_topic: Annotated[
        str, typer.Option(metavar="TOPIC", help="The vehicle's speed, if it has one: a TwistStamped or an Odometry.")
    ] = Bench.speed_topic,
    rig: options.Rig = "reference",
    controller: options.Controller = None,
    models: options.Models = None,
    namespace: Annotated[str, typer.Option(metavar="NAME", help="Of the nodes.", show_default="/flywheel")] = "",
    discovery: Annotated[
        options.Discovery,
        typer.Option(case_sensitive=False, help="With subnet, anyone on the network can call the services."),
    ] = "localhost",
    cpu: Annotated[int, typer.Option(min=-1, help="The core for the loop, or -1 for any.")] = -1,
    black_box: Annotated[
        Path | None, options.folder("For the event log and fault bags.", "~/.local/state/flywheel")
    ] = None,
    black_box_mb: Annotated[float, typer.Option(min=1, max=1e6, help="Their disk budget, in MB.")] = 500,
    motor_state: Annotated[Path | None, _state_option("motor", "Keeps the motor's heat.")] = None,
    battery_state: Annotated[Path | None, _state_option("battery", "Keeps what is learnt of the battery.")] = None,
    fatigue_state: Annotated[Path | None, _state_option("fatigue", "Keeps the mount's damage.")] = None,
    record: options.Record = None,
    record_mb: options.RecordBudget = None,
    record_all: options.RecordAll = False,
    health: options.Health = "none",
    health_models: options.HealthModels = None,
    as_json: options.Json = False,
) -> int:
    bench = Bench(
        listen=Address.parse(listen),
        peer=Address.parse(peer),
        imu=imu,
        imu_topic=imu_topic,
        speed_topic=speed_topic,
        levitate=levitate,
        rig=rig,
        controller=controller,
        models=models,
        namespace=namespace,
        discovery=discovery,
        cpu=cpu,
        black_box=black_box or Bench.black_box,
        black_box_mb=black_box_mb,
        record=BagOptions(record, record_mb, record_all),
        health=Health.parse(health, health_models),
        fatigue_state=fatigue_state,
        motor_state=motor_state,
        battery_state=battery_state,
    )
    return _run_until_stopped(bench, as_json)


def _run_until_stopped(bench: Bench, as_json: bool) -> int:
    graph = bench.claim_graph()
    stop_asked = threading.Event()

    def on_signal(*_: object) -> None:
        bench.ticket.unlink(missing_ok=True)  # a loop that is still starting must not lift the rotor now
        stop_asked.set()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, on_signal)
    say(f"Starting the graph in {graph.namespace}. Ctrl-C spins the rotor down and lands it.")
    rig = bench.loop_options.rig
    is_own = rig != rig.without_own_control
    own_notices = in_a_child(lambda: own_control_notices(rig, [0.0, permitted_speed(rig)])) if is_own else []
    for notice in (*outstanding(rig), *own_notices):
        say(notice)
    is_new = LoopMemory.attach(bench.listen) is None
    with graph.processes() as running:
        # bearing_controller would start the loop too, but only after its imports, while a rotor may be waiting.
        watch = _Watch(bench, running, attach_or_start(bench.loop_options), is_new)
        while not stop_asked.is_set() and not watch.loop_is_stopping():
            watch.poll()
            time.sleep(_POLL_TIME)
        last = bench.stop(watch.memory)
    bench.stop()  # for a loop that a node was just starting
    assert last is not None

    watch.memory, status = last, last.status()
    counts = {fault.label: int(status.faults.counts[fault]) for fault in Fault}
    with contextlib.suppress(OSError):
        if as_json:
            state = State(int(status.state)).label if last.written else "unknown"
            faults = {"latched_faults": labels(watch.latched()), "fault_channels": watch.channels}
            print(json.dumps({"state": state, **faults, "counts": counts}), flush=True)
        elif any(counts.values()):
            print("Counted:", ", ".join(f"{count} {name}" for name, count in counts.items() if count), flush=True)
    may_be_up = not is_down(int(status.state)) if last.written else watch.was_up
    return int(watch.latched() != 0 or may_be_up)


class _Watch:
    """Restarts nodes that end, and tells the user what changes."""

    def __init__(self, bench: Bench, running: ProcessOwner, memory: LoopMemory, loop_is_new: bool) -> None:
        self._bench, self._running, self.memory = bench, running, memory
        self._is_unused = loop_is_new  # we started it, and it has not held the rotor yet
        self.was_up = False  # as of the last frame, to whichever loop
        self._latched, self._loop_pid, self._told = 0, 0, ""
        self.channels: dict[str, list[str]] = {}  # to which each latched fault has been traced
        self._written, self._written_at = 0, -_SILENCE

    def loop_is_stopping(self) -> bool:
        return bool(self.memory.mailbox.stop)

    def latched(self) -> int:
        """Every fault that has latched, reset since or not."""
        faults = self.memory.status().faults
        self._latched |= int(faults.latched)
        self.channels |= latched_channels(faults)
        return self._latched

    def poll(self) -> None:
        if not self.memory.loop_is_alive():
            self.memory = LoopMemory.attach(self._bench.listen) or self.memory
        self.latched()
        self._narrate(self.memory)
        self._is_unused &= not self.was_up
        self._restart_nodes()

    def _restart_nodes(self) -> None:
        for name in self._running.restart_ended():
            status = self._running.exit_statuses()[name]
            if name == "bearing_controller" and status > 0 and self._is_unused:
                self._bench.stop(self.memory)
                raise (InputError if status == 2 else RunError)("bearing_controller could not start")
            say(f"{name} has ended and will be restarted. The rotor does not depend on it.")

    def _narrate(self, memory: LoopMemory) -> None:
        status = memory.status()
        if not self._told:
            say(f"The loop is process {memory.published.loop_pid}. Limit: {status.permitted_speed / RPM:.0f} r/min.")
        elif memory.published.loop_pid != self._loop_pid:
            say(f"The loop has died, and process {memory.published.loop_pid} has taken over.")
        self._loop_pid = int(memory.published.loop_pid)
        if memory.written not in (0, self._written):
            self._written, self._written_at = memory.written, time.monotonic()
            self.was_up = not is_down(int(status.state))
        silent = time.monotonic() - self._written_at > _SILENCE
        trouble = troubles(status)
        news = str((silent, int(status.state), status.too_fast, latched_text(status.faults), trouble))
        if news != self._told:
            self._told = news
            rotor = "; ".join([describe(status), *trouble])
            say(f"Waiting for frames from {self._bench.peer}." if silent else f"Rotor: {rotor}.")
