"""`flywheel replay --live`: a recording, played to the graph of replay.launch.py."""

import time

from flywheel_bringup.replay import replay_graph
from flywheel_tools.commands.replay import Replay
from flywheel_tools.nodes.player import Player
from flywheel_tools.nodes.watcher import Watcher
from flywheel_tools.reports.fault_log import FaultLog
from flywheel_tools.terminal.errors import RunError
from flywheel_tools.terminal.progress import console, worked_ahead

_LOG_PERIOD = 5.0  # s
_LAST_ANSWERS_TIME = 0.5  # s


def play(job: Replay, rate: float, *, loop: bool) -> None:
    recording = job.open()[1]
    graph = replay_graph(job.rig, job.models, axes=recording.axes, speed_rpm=job.speed_rpm)
    console.print(
        f"Starting the graph in {graph.namespace}. `flywheel monitor --namespace {graph.namespace}` shows it."
    )
    with graph.processes() as running, Watcher(graph.namespace) as watcher:
        player, log_at = Player(watcher.node, rate), 0.0

        def check_nodes() -> None:
            if ended := running.exit_statuses():
                raise RunError(f"{', '.join(ended)} has ended")

        def on_progress(played: float) -> None:
            nonlocal log_at
            check_nodes()
            reports = watcher.listen(0)
            if time.monotonic() >= log_at:
                log_at = time.monotonic() + _LOG_PERIOD
                console.print(f"{played:6.1f} s  {reports.get('mode_classifier', {}).get('message', '')}")

        while not (watcher.listen().get("rotor_sim", {}).get("ready") == "True" and player.is_heard):
            check_nodes()
        player.play(worked_ahead(recording.blocks()), on_progress)
        while loop:
            player.play(worked_ahead(job.open()[1].blocks()), on_progress)
        time.sleep(_LAST_ANSWERS_TIME)
        faults = FaultLog()
        faults.add_diagnosis(watcher.next_report("bearing_controller"))
        console.print(f"Faults of the live loop: {faults.describe()}.")
