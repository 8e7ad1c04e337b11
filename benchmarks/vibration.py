"""Whether a strong vibration of the housing fails a sound displacement sensor, simulated offline at standstill.

Each cell is eight runs: along the vehicle and upwards, from four moments. It counts those that latch a fault, and in
brackets those that only withhold the spin permit for a while.
"""

import itertools
from typing import NamedTuple

import numpy as np

from flywheel_bringup.shipped import find
from flywheel_control.core.faults import Fault
from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.core.supervisor import Request
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.units import GRAVITY
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.drive import Drive
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from flywheel_tools.offline.variations import off_file
from flywheel_tools.terminal.progress import in_parallel

DURATION = 1.4  # s
FREQUENCIES_HZ = (90, 110, 133, 150, 170, 200, 230)


class Case(NamedTuple):
    name: str
    rig: Rig
    plant: Rig | None = None
    rise_time: float = 0.1  # s


def vibrating(hz: float, axis: int, rise_time: float, start: float = 0.6) -> Drive:
    """At 1 g."""
    time = np.arange(round(DURATION / STEP) + 2) * STEP
    motion = np.tile([0, 0, GRAVITY, 0, 0, 0], (len(time), 1))
    motion[:, axis] += GRAVITY * np.clip((time - start) / rise_time, 0, 1) * np.sin(2 * np.pi * hz * time)
    return Drive(DURATION, 0, 0, motion, np.zeros_like(time), np.zeros(len(time), np.uint8))


def cell(case: Case, hz: float) -> str:
    latched = suspected = 0
    for axis, start in itertools.product((0, 2), (0.6, 0.7, 0.8, 0.9)):
        bench = SoftwareInLoop(case.rig, vibrating(hz, axis, case.rise_time, start), plant=case.plant)
        bench.loop.ask(Request.LEVITATE)
        bench.run(DURATION)
        faults = bench.loop.core.faults
        latched += faults.latched != 0
        suspected += faults.latched == 0 and faults.counts[Fault.SUSPECT_SENSOR] > 0
    return f"{latched} ({suspected})"


def row(case: Case) -> str:
    return f"| {case.name} | {' | '.join(cell(case, hz) for hz in FREQUENCIES_HZ)} |"


if __name__ == "__main__":
    rigs = {name: load_rig(find("rig", name)) for name in ("reference", "long", "flexible", "bus", "lab-shaft")}
    reference = rigs["reference"]
    cases = [
        *(Case(name, rig) for name, rig in rigs.items()),
        Case("reference, no motion sensor", with_only(reference, Source.NONE)),
        Case("reference, abruptly", reference, rise_time=0.001),
        Case("reference, 30 % heavy in weak bearings", reference, off_file(reference, 1.3, (1.2, 0.8), (1.2, 0.8))),
    ]
    print(f"| Hz | {' | '.join(map(str, FREQUENCIES_HZ))} |\n|{'---|' * (1 + len(FREQUENCIES_HZ))}")
    print(*in_parallel(row, cases, "Vibration"), sep="\n")
