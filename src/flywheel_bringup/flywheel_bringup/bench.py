"""The graph against hardware, and the stop that only its launcher gives."""

import contextlib
import time
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import quote

from flywheel_bringup.graph import (
    BENCH_NAMESPACE,
    Graph,
    NodeSpec,
    Parameters,
    check_ros_name,
    checked_models,
    claim_namespace,
    scheduling_nodes,
)
from flywheel_bringup.health import Health
from flywheel_bringup.notices import say
from flywheel_bringup.own_control import chosen_rig, controller_copy, save_for_nodes
from flywheel_bringup.recording import BagOptions
from flywheel_control.core.faults import labels
from flywheel_control.core.supervisor import is_down
from flywheel_control.files.config import InputError
from flywheel_control.link.udp import Address
from flywheel_control.machine.identity import digest
from flywheel_control.machine.mounting import BODY_AXES
from flywheel_control.machine.rig import Rig
from flywheel_control.recording.message_fields import SPEED_TOPIC
from flywheel_control.runtime.library import library_path, use_library
from flywheel_control.runtime.locks import claim_for_life, private_folder
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_control.runtime.loop_options import DEFAULT_BLACK_BOX, DEFAULT_BLACK_BOX_MB, LoopOptions
from flywheel_control.runtime.loop_start import attach_or_start, designed_loop
from flywheel_control.runtime.operator_requests import describe
from flywheel_control.runtime.processes import in_a_child

_NARRATION_PERIOD = 1.0  # s
_RECORDED = "/recorded"  # before the topics in a bag, so that playing it can never speak for a live rotor


@dataclass(frozen=True)
class Bench:
    listen: Address
    peer: Address
    imu: str  # link, topic, or a serial device
    imu_topic: str = "imu/data_raw"
    speed_topic: str = SPEED_TOPIC
    levitate: bool = False
    rig: str = "reference"
    controller: Path | None = None
    models: Path | None = None
    namespace: str = ""
    discovery: str = "localhost"
    cpu: int = -1
    black_box: Path = DEFAULT_BLACK_BOX
    black_box_mb: float = DEFAULT_BLACK_BOX_MB
    record: BagOptions = field(default_factory=BagOptions)
    health: Health = field(default_factory=Health)
    fatigue_state: Path | None = None
    motor_state: Path | None = None
    battery_state: Path | None = None

    @cached_property
    def loop_options(self) -> LoopOptions:
        return LoopOptions(
            listen=self.listen,
            peer=self.peer,
            rig=chosen_rig(self.rig, self.controller),
            cpu=self.cpu,
            black_box=self.black_box.resolve(),
            black_box_mb=self.black_box_mb,
        ).check()

    @property
    def ticket(self) -> Path:
        """A file that asks the controller to levitate, and that it removes, so that a restart does not ask again."""
        return private_folder() / f"levitate-{self.listen}"

    @property
    def rig_copy(self) -> Path:
        """The rig as it was at the start. The nodes read this, so editing the user's file cannot reach a restart."""
        return private_folder() / f"rig-{self.listen}.yaml"

    def _health_states(self) -> dict[str, Path]:
        """By default they are named after the rig, which stays the same when an address changes."""
        given = {"motor": self.motor_state, "battery": self.battery_state, "fatigue": self.fatigue_state}
        for kind, file in given.items():
            if file and kind not in self.health.kinds:
                raise InputError(f"a {kind} state is kept only with the {kind} estimator switched on")
        rig = quote(self.loop_options.rig.name, safe="")[:200]
        files = {
            kind: (given[kind] or DEFAULT_BLACK_BOX / f"{kind}-{rig}.yaml").resolve() for kind in self.health.kinds
        }
        if len(set(files.values())) < len(files):
            raise InputError("each health estimator needs a state file of its own")
        return files

    def claim_graph(self) -> Graph:
        """Check everything, and become the one launcher of this bench. Only then is `stop` ours to give."""
        use_library()
        (rig, models), rig_file, listen = self._checked_files(), self.rig_copy, str(self.listen)
        imu = self.imu.lower() if self.imu.lower() in ("link", "topic") else self.imu
        if imu not in ("link", "topic") and "/" not in imu:
            raise InputError(f"imu: expected link, topic, or a serial device such as /dev/ttyUSB0; found {imu!r}")
        if imu != "topic" and self.imu_topic != Bench.imu_topic:
            raise InputError("an IMU topic is read only where the IMU is given as 'topic'")
        health_states = self._health_states()
        imu_topic = check_ros_name("IMU topic", self.imu_topic)
        speed_topic = check_ros_name("speed topic", self.speed_topic)
        recording = self.record.nodes(rig_file, listen, imu_topic, _RECORDED, speed_topic=speed_topic)
        if not claim_for_life(f"launcher-{listen}"):
            raise InputError(f"another bench graph is already running on {listen}")
        if (memory := LoopMemory.attach(self.listen)) and memory.mailbox.stop:
            raise InputError(f"the loop on {listen} is stopping ({describe(memory.status())}); wait for it to end")
        namespace = claim_namespace(self.namespace, BENCH_NAMESPACE)

        own_control = save_for_nodes(rig, rig_file)
        self.ticket.unlink(missing_ok=True)
        if self.levitate:
            self.ticket.touch()
        common: Parameters = {"rig": str(rig_file), "listen": listen}
        loop: Parameters = {
            "peer": str(self.peer),
            "levitate_ticket": str(self.ticket),
            "cpu": self.cpu,
            "black_box": str(self.black_box.resolve()),
            "black_box_mb": self.black_box_mb,
            "imu_feedforward": imu != "link",  # that would be the housing sensors again, only later
        }
        nodes = (
            NodeSpec("bearing_controller", common | loop | own_control),
            NodeSpec("bench_driver", {**common, "publish_imu": imu == "link"}),
            *([] if imu in ("link", "topic") else [NodeSpec("imu_driver", {"device": str(Path(imu).absolute())})]),
            *scheduling_nodes(rig_file, models, BODY_AXES if imu == "link" else None, imu_topic, speed_topic),
            *recording,
            *self.health.nodes(rig_file, health_states, speed_topic),
        )
        return Graph(namespace, nodes, self.discovery)

    def _checked_files(self) -> tuple[Rig, Path]:
        """The rig, and the models' folder. Where a loop is running, a refusal also says how to reach its rotor."""
        memory = LoopMemory.attach(self.listen)
        try:
            rig = self.loop_options.rig
            models = in_a_child(partial(_prepare, rig, self.models))
            if memory:
                memory.check_serves(digest(rig), self.peer)
        except InputError as error:
            if memory is None:
                raise
            ways = f"`kill {memory.published.loop_pid}` spins it down, lands and ends the loop."
            with contextlib.suppress(InputError):
                own = controller_copy(self.rig_copy) if controller_copy(self.rig_copy).exists() else None
                memory.check_serves(digest(chosen_rig(str(self.rig_copy), own)), self.peer)
                ways += f" `--rig {self.rig_copy}{f' --controller {own}' if own else ''}` attaches to it."
            raise InputError(f"{error}\nThe rotor on {self.listen} is {describe(memory.status())}. {ways}") from error
        return rig, models

    def request_stop(self, known: LoopMemory | None = None) -> LoopMemory | None:
        """The loop carries a stop through by itself, whatever becomes of this process."""
        self.ticket.unlink(missing_ok=True)
        if memory := LoopMemory.attach(self.listen) or known:  # a logout can remove the file of a living loop
            was_stopping, memory.mailbox.stop = memory.mailbox.stop, True
            if not was_stopping and not is_down(int(memory.status().state)):
                say("Stopping. The rotor stays levitated until it is slow enough to land, even if this process ends.")
        return memory

    def stop(self, known: LoopMemory | None = None) -> LoopMemory | None:
        """Request a stop, and tell the user how it goes. Returns the memory of the loop that ended."""
        if (memory := self.request_stop(known)) is None:
            return None
        _narrate_stop(memory)
        while not (memory.mailbox.quit or is_down(int(memory.status().state))):
            say("The loop died during the stop. A new one is starting, to catch the rotor.")
            memory = attach_or_start(self.loop_options, memory)
            memory.mailbox.stop = True  # in case a node has started that loop first
            _narrate_stop(memory)
        if not memory.written:
            say("The loop has ended. No frame ever reached it, so the rotor's state is unknown.")
        elif is_down(int(memory.status().state)):
            say("The rotor has landed, and the loop has ended.")
        else:
            say(f"The loop has ended without hearing from the bench. The rotor was last {describe(memory.status())}.")
        if latched := labels(memory.status().faults.latched):
            say(f"Latched until reset_fault is called, under `flywheel bench`: {', '.join(latched)}.")
        return memory


def _prepare(rig: Rig, models: Path | None) -> Path:
    """Check the models. Design the loop and compile it, unless the cache has both, so that no node has to."""
    models = checked_models(models)
    designed_loop(rig)
    if not library_path().exists():
        from flywheel_control.runtime.library_build import build_library

        say("Compiling, as after each update. That takes a minute or two.")
        if problem := build_library():
            say(problem)
    return models


def _narrate_stop(memory: LoopMemory) -> None:
    told, told_at, written = "", 0.0, -1
    while memory.loop_is_alive():
        if time.monotonic() >= told_at + _NARRATION_PERIOD and not memory.mailbox.quit:
            news = describe(memory.status()) if memory.written not in (0, written) else "the link is silent"
            if news != told:
                say(f"Stopping: {news}.")
            told, told_at, written = news, time.monotonic(), memory.written
        time.sleep(0.05)
