"""Each fault while the reference rotor crosses the 40 mm bump at 20 km/h and 3000 r/min, simulated offline.

A fault is tried at 14 moments of the crossing, with the whole system, and the worst offset is shown.
"""

import numpy as np

from flywheel_bringup.shipped import find, shipped_vehicle
from flywheel_control.faults import Fault, labels
from flywheel_control.network import SHIPPED_MODELS
from flywheel_control.rig import load_rig
from flywheel_control.supervisor import Request
from flywheel_sim.advice import Schedule, new_advice
from flywheel_sim.drive import drive
from flywheel_sim.rehearsal import Rehearsal
from flywheel_sim.scenario import Bump, Scenario
from flywheel_tools.progress import in_parallel
from flywheel_tools.scheduled_run import Networks

RIG = load_rig(find("rig", "reference"))
BUMP_AT = 2.0
BUMP = Bump(at_s=BUMP_AT, height_m=0.04, length_m=0.335)
DRIVE = drive(Scenario(format_version=1, duration_s=4, speed_kmh=20, events=(BUMP,)), shipped_vehicle("car1"), RIG)
SCHEDULE = Networks(SHIPPED_MODELS).schedule(RIG, DRIVE)
MOMENTS = BUMP_AT + np.array([-0.3, -0.1, -0.02, *np.arange(0, 0.11, 0.01)])

# The emulator's fault, with {} for its time; then for how long gains go on arriving after it.
CASES = {
    "None": ("", np.inf),
    "10 % of frames lost": ("lossy@{}", np.inf),
    "Every tenth frame 0.5 ms late": ("late@{}", np.inf),
    "Every frame repeated": ("repeated@{}", np.inf),
    "Every tenth frame swapped with the next": ("reordered@{}", np.inf),
    "Every tenth frame short": ("short@{}", np.inf),
    "Foreign datagrams": ("foreign@{}", np.inf),
    "1 ms of non-finite displacement": ("non-finite@{}+0.001:4", np.inf),
    "2.5 ms outage": ("lost@{}+0.0025", np.inf),
    "One-sample spike of 200 µm": ("spike@{}:0", np.inf),
    "Bench restarts": ("restart@{}", np.inf),
    "A node dead": ("", 0.0),
    "Every motion sensor dead": ("imu-dead@{}", 0.0),
    "Every motion sensor frozen": ("imu-frozen@{}", 0.0),
    "5 ms of 16 g in the housing fields": ("imu-spike@{}", np.inf),
    "Housing sensors turned by 180°": ("imu-turned", np.inf),
    "Amplifier flag for 5 ms": ("amplifier-flag@{}+0.005", np.inf),
    "Amplifier flag stays": ("amplifier-flag@{}", np.inf),
    "Speed signal frozen": ("speed-frozen@{}", np.inf),
    "Speed signal jumps": ("speed-jump@{}", np.inf),
    "Speed signal zero": ("speed-zero@{}", np.inf),
    "Speed signal reversed": ("speed-reversed@{}", np.inf),
    "Angle frozen": ("angle-frozen@{}", np.inf),
    "6 A of steady axial load": ("overload@1", np.inf),
    "Motor runs away for 0.5 s": ("runaway@{}+0.5", np.inf),
    "Motor runs away for good": ("runaway@{}", np.inf),
    "Radial sensor frozen": ("frozen-sensor@{}:0", np.inf),
    "Axial sensor frozen": ("frozen-sensor@{}:4", np.inf),
    "One amplifier dead": ("dead-amplifier@{}:0", np.inf),
    "Shock of 1.5 times the bearings' force": ("shock@{}", np.inf),
}


def rehearse(fault: str, moment: float, gains_last: float = np.inf, seconds: float = 20) -> Rehearsal:
    sent = SCHEDULE.stamps_ns * 1e-9 < moment + gains_last
    advice = new_advice(Schedule(SCHEDULE.stamps_ns[sent], SCHEDULE.gains[sent]))
    bench = Rehearsal(RIG, DRIVE, *([fault.format(f"{moment:.4f}")] if fault else []), advice=advice)
    bench.loop.ask(Request.LEVITATE)
    bench.run(seconds)
    return bench


def row(name: str) -> str:
    fault, gains_last = CASES[name]
    runs = [rehearse(fault, moment, gains_last, 20 if moment == BUMP_AT else 4) for moment in MOMENTS]
    whole, worst = runs[3], max(run.observed.peak_offset for run in runs)
    faults = whole.loop.controller.faults
    counted = ", ".join(f"`{fault.label}`" for fault in Fault if faults.counts[fault])
    if faults.latched:
        response = f"latches {', '.join(f'`{label}`' for label in labels(faults.latched))}; ends in {whole.state.label}"
    else:
        response = (
            "fallback gains"
            if np.isfinite(gains_last)
            else "rides through" + (f"; counts {counted}" if counted else "")
        )
    assert not any(run.observed.dropped_time or run.observed.bad_commands for run in runs)
    offset = "touchdown" if any(run.observed.touchdowns for run in runs) else f"{worst * 1e6:.1f}"
    return f"| {name} | {response} | {offset} |"


def longest_outage(moments: list[float], limit: float) -> float:
    """The longest (ms), in steps of 0.5, that keeps the offset below a limit at every moment."""
    length = 0.5
    while all(rehearse(f"lost@{{}}+{length / 1000}", at, seconds=4).observed.peak_offset < limit for at in moments):
        length += 0.5
    return length - 0.5


def outages_to_touchdown(length: float, pause: float, most: int = 40) -> int | None:
    """How many outages in a row, on the class B road, put the rotor on its backup bearings."""
    for count in range(1, most + 1):
        faults = [f"lost@{1.6 + index * (length + pause):.4f}+{length}" for index in range(count)]
        bench = Rehearsal(RIG, DRIVE, *faults, advice=new_advice(SCHEDULE))
        bench.loop.ask(Request.LEVITATE)
        bench.run(1.9)
        if bench.observed.touchdowns:
            return count
    return None


if __name__ == "__main__":
    print("| Fault | Response | Peak offset (µm) |\n|---|---|---|", *in_parallel(row, list(CASES), "Faults"), sep="\n")
    for where, moments in (("on the bump", list(MOMENTS)), ("on a class B road", [1.5, 1.6, 1.7, 1.8, 3.5, 3.6, 3.7])):
        within, floating = (longest_outage(moments, limit) for limit in (50e-6, 225e-6))
        print(f"Longest outage {where}: {within:g} ms within 50 µm, {floating:g} ms without a touchdown.")
    for pause in (0.2e-3, 1e-3, 3e-3):
        print(f"Outages of 2 ms, {pause * 1e3:g} ms apart, to a touchdown: {outages_to_touchdown(2e-3, pause)}.")
