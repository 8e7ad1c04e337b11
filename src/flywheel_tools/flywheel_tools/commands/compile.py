"""`flywheel compile`: fill the cache of compiled code, so that a graph's processes do not each compile it at once."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from flywheel_bringup.simulation import Simulation
from flywheel_control.imu.check import ImuCheck
from flywheel_control.runtime.library_build import build_library
from flywheel_control.runtime.loop_process import warm_up
from flywheel_sim.emulation.emulator import new_emulator
from flywheel_sim.emulation.emulator_link import compile_play
from flywheel_sim.runs.lockstep import LockstepBench
from flywheel_sim.runs.offline import simulate
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from flywheel_tools.offline.scheduled_run import Networks
from flywheel_tools.terminal.progress import console


def run() -> int:
    console.print("Compiling. That takes about two minutes, unless it has been done already.")
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        loop = pool.submit(_compile_loop)
        _compile_surroundings()
        if problem := loop.result():
            console.print(problem)
    return 0


def _compile_loop() -> str | None:
    warm_up()
    simulation = Simulation.load("bump")
    SoftwareInLoop(simulation.rig, simulation.drive).run(0)
    return build_library()


def _compile_surroundings() -> None:
    simulation = Simulation.load("bump")
    rig, drive = simulation.rig, simulation.drive
    ImuCheck(rig.imu.axes).correct(np.empty(0, np.int64), np.empty((0, 6)))
    LockstepBench(rig, drive).compile()
    compile_play(new_emulator(rig, drive, rig), drive)
    simulate(rig, drive, Networks(simulation.models).schedule(rig, drive))
