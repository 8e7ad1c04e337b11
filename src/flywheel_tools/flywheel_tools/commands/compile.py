"""`flywheel compile`: fill the cache of compiled code, so that a graph's processes do not each compile it at once."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from flywheel_bringup.shipped import CONFIG
from flywheel_bringup.simulation import Simulation
from flywheel_control.core.mailbox import Mailbox
from flywheel_control.core.sample import Sample
from flywheel_control.design.assembly import new_control_loop
from flywheel_control.imu.check import ImuCheck
from flywheel_control.imu.sample_clock import SampleClock
from flywheel_control.machine.rig import load_rig
from flywheel_control.runtime.clients import TopicsLoop
from flywheel_control.runtime.library_build import build_library
from flywheel_control.runtime.loop_process import warm_up
from flywheel_control.runtime.loop_start import designed_loop
from flywheel_sim.emulation.emulator import new_emulator
from flywheel_sim.emulation.emulator_link import compile_play
from flywheel_sim.runs.lockstep import LockstepBench
from flywheel_sim.runs.offline import simulate
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from flywheel_tools.offline.scheduled_run import Networks
from flywheel_tools.policy import shocks
from flywheel_tools.replay.current_check import repeat_block
from flywheel_tools.terminal.progress import console


def run(
    everything: Annotated[
        bool,
        typer.Option("--all", help="Also compile the other commands' code, and design every shipped rig."),
    ] = False,
) -> int:
    console.print("Compiling. That takes a few minutes, unless it has been done already.")
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        loop = pool.submit(_compile_loop)
        _compile_surroundings()
        if problem := loop.result():
            console.print(problem)
    if everything:
        with ProcessPoolExecutor(2, get_context("fork")) as pool:
            rigs = sorted((CONFIG / "rigs").glob("*.yaml"))
            jobs = [pool.submit(_compile_the_rest), *(pool.submit(_design, file) for file in rigs)]
            for job in [*jobs, pool.submit(_compile_shocks)]:
                job.result()
    return 0


def _compile_loop() -> str | None:
    warm_up()
    return build_library()


def _compile_surroundings() -> None:
    simulation = Simulation.load("bump")
    rig, drive = simulation.rig, simulation.drive
    ImuCheck(rig.imu.axes).correct(np.empty(0, np.int64), np.empty((0, 6)))
    LockstepBench(rig, drive).compile()
    compile_play(new_emulator(rig, drive, rig), drive)
    simulate(rig, drive, Networks(simulation.models).schedule(rig, drive))
    designed_loop(rig)
    TopicsLoop(rig)


def _compile_the_rest() -> None:
    simulation = Simulation.load("bump")
    SampleClock(live=False).add(np.ones(1, np.int64), np.zeros((1, 6)))
    repeat_block(new_control_loop(simulation.rig), Mailbox(), np.zeros(0, Sample.dtype))
    bench = SoftwareInLoop(simulation.rig, simulation.drive)
    bench.run(0)
    bench.stall(0)


def _compile_shocks() -> None:
    shocks.levitating(Simulation.load("bump").rig, np.ones((1, 5)), np.random.default_rng(0))


def _design(rig_file: Path) -> None:
    """With its firmware core."""
    rig = load_rig(rig_file)
    designed_loop(rig)
    new_emulator(rig, Simulation.load("bump").drive, rig)
