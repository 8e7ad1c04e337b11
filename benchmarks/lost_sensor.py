"""A radial sensor is lost before or on the 40 mm bump, at 20 km/h on a class B road, simulated offline.

Each cell is 20 runs: five ways to fail in each of four channels, from 0.5 s before the bump to 0.1 s into it.
The force per displacement and per current are off in opposite directions, either way. The motor coasts.
"""

import itertools
from typing import NamedTuple

import numpy as np

from flywheel_bringup.shipped import find, shipped_vehicle
from flywheel_control.core.faults import latched_channels
from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.core.supervisor import Request, State
from flywheel_control.machine.axes import CHANNELS, RADIAL_CHANNEL_COUNT
from flywheel_control.machine.rig import load_rig
from flywheel_sim.driving.drive import drive
from flywheel_sim.driving.scenario import Bump, Scenario
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from flywheel_tools.offline.variations import off_file
from flywheel_tools.terminal.progress import in_parallel

BUMP = Bump(at_s=1.5, height_m=0.04, length_m=0.335)
LOSSES = ("dead-sensor{}", "frozen-sensor{}", "stuck-sensor{}=6e-4", "stuck-sensor{}=-2e-3", "non-finite{}")
MOMENTS = BUMP.at_s + np.array([-0.5, -0.02, 0.01, 0.03, 0.05, 0.07, 0.1])
FRACTIONS = (0.05, 0.1, 0.25, 0.5, 1.0)  # of the top speed


class Case(NamedTuple):
    rig: str
    error: float
    source: Source = Source.HOUSING
    link: str = ""  # a fault of the link as well


CASES = [
    *(Case(rig, error) for rig in ("reference", "long", "flexible", "bus") for error in (0.02, 0.1)),
    Case("reference", 0.02, link="lossy@0.9"),
    Case("reference", 0.02, link="lost@1.62+0.002"),
    Case("reference", 0.02, Source.NONE),
]


def cell(case: Case, fraction: float) -> str:
    rig = with_only(load_rig(find("rig", case.rig)), case.source)
    speed = fraction * rig.motor.top_speed_rpm
    scenario = Scenario(
        format_version=1, duration_s=3, speed_kmh=20, rotor_speed_rpm=speed, start_at_speed=True, events=(BUMP,)
    )
    driven, peaks, touched = drive(scenario, shipped_vehicle("car1"), rig), [], 0
    for index, (loss, channel) in enumerate(itertools.product(LOSSES, range(RADIAL_CHANNEL_COUNT))):
        error = case.error * (-1) ** (index // 3)
        faults = [loss.format(f"@{MOMENTS[index % len(MOMENTS)]:.3f}:{channel}"), "unpowered", *case.link.split()]
        bench = SoftwareInLoop(rig, driven, *faults, plant=off_file(rig, 1.0, (1 + error, 1 - error), (1.0, 1.0)))
        bench.loop.ask(Request.LEVITATE)
        bench.run(0.9)
        bench.observed.peak_offset = bench.observed.touchdowns = 0
        bench.run(1.5)
        assert CHANNELS[channel] in latched_channels(bench.loop.core.faults)["displacement_sensor"]
        assert bench.state != State.LEVITATING
        peaks.append(bench.observed.peak_offset)
        touched += bench.observed.touchdowns > 0
    return f"{touched} touch down" if touched else f"{max(peaks) * 1e6:.0f}"


def row(case: Case) -> str:
    cells = " | ".join(cell(case, fraction) for fraction in FRACTIONS)
    return f"| {case.rig} | {case.error:.0%} | {case.source.label} | {case.link.partition('@')[0]} | {cells} |"


if __name__ == "__main__":
    speeds = " | ".join(f"{fraction:.0%}" for fraction in FRACTIONS)
    print("Peak displacement (µm), by the fraction of the top speed.\n")
    print(f"| Rig | Coefficients off by | Feedforward | Link | {speeds} |\n|{'---|' * (4 + len(FRACTIONS))}")
    print(*in_parallel(row, CASES, "Lost sensors"), sep="\n")
