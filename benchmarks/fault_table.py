"""Each fault while the reference rotor crosses the 40 mm bump at 20 km/h and 3000 r/min, simulated offline.

A fault is tried at 14 moments of the crossing, with the whole system, and the worst figures are shown.
"""

import math

import numpy as np

from flywheel_bringup.shipped import find, shipped_vehicle
from flywheel_control.core.faults import Fault, latched_text
from flywheel_control.core.supervisor import Request
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_sim.driving.drive import drive
from flywheel_sim.driving.scenario import Bump, Scenario
from flywheel_sim.runs.node_inputs import Schedule, new_node_inputs
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from flywheel_tools.offline.scheduled_run import Networks
from flywheel_tools.terminal.progress import in_parallel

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
    "Speed zero and angle frozen, from rest": ("speed-zero angle-frozen", np.inf),
    "The same, with unpowered braking": ("speed-zero angle-frozen unpowered", np.inf),
    "Coupling slips over 2 s, with unpowered braking": ("coupling-slip@{0} unpowered", np.inf),
    "Angle frozen, and the speed decays in 1 s, with unpowered braking": (
        "angle-frozen@{0} speed-decay@{0} unpowered",
        np.inf,
    ),
    "Sequence number stuck": ("sequence-stuck@{}", np.inf),
    "Time stuck": ("time-stuck@{}", np.inf),
    "Bench at half the rig's rate": ("half-rate@{}", np.inf),
    "A measured current not finite": ("current-non-finite@{}:0", np.inf),
    "A measured current zero": ("current-gain@{}:0", np.inf),
    "6 A of steady axial load": ("overload@1", np.inf),
    "Motor runs away for 0.5 s": ("runaway@{}+0.5", np.inf),
    "Motor runs away for good": ("runaway@{}", np.inf),
    "Axial sensor frozen from power-up": ("frozen-sensor:4", np.inf),
    **{
        f"{side} sensor {what}": (f"{name}@{{}}:{channel}{size}", np.inf)
        for what, name, size in (
            ("drifts by 2 µm/s", "drifting-sensor", ""),
            ("steps by 150 µm", "sensor-step", ""),
            ("frozen", "frozen-sensor", ""),
            ("reads zero, with 0.05 µm of noise", "dead-sensor", ""),
            ("stuck at zero, with its own noise", "stuck-sensor", "=0"),
            ("stuck at 20 µm, with its own noise", "stuck-sensor", ""),
            ("at its rail, 600 µm, with its own noise", "stuck-sensor", "=6e-4"),
            ("not finite", "non-finite", ""),
            ("has a gain of 0.2", "sensor-gain", ""),
        )
        for side, channel in (("Radial", 0), ("Axial", 4))
    },
    "One amplifier dead": ("dead-amplifier@{}:0", np.inf),
    "Shock of 1.5 times the bearings' force": ("shock@{}", np.inf),
}


def start(
    fault: str, moment: float, gains_last: float = np.inf, *, plain: bool = False, rig: Rig = RIG
) -> SoftwareInLoop:
    sent = SCHEDULE.stamps_ns * 1e-9 < moment + gains_last
    advice = new_node_inputs(Schedule(SCHEDULE.stamps_ns[sent], SCHEDULE.gains[sent]))
    bench = SoftwareInLoop(rig, DRIVE, *fault.format(f"{moment:.4f}").split(), node_inputs=advice, plain=plain)
    bench.loop.ask(Request.LEVITATE)
    return bench


def rehearse(fault: str, moment: float, seconds: float) -> SoftwareInLoop:
    bench = start(fault, moment)
    bench.run(seconds)
    return bench


def time_to_latch(bench: SoftwareInLoop, seconds: float) -> float:
    """Run for that long, and give the bench time at which the first fault latched, or infinity."""
    latched_at = math.inf
    for second in range(math.ceil(seconds)):
        is_latched = bench.run(1)["latched_faults"] != 0
        latched_at = min(latched_at, second + is_latched.argmax() / len(is_latched)) if is_latched.any() else latched_at
    return latched_at


def row(name: str) -> str:
    fault, gains_last = CASES[name]
    runs, delays = [start(fault, moment, gains_last) for moment in MOMENTS], []
    for run, moment in zip(runs, MOMENTS, strict=True):
        seconds = (80 if moment == BUMP_AT else 5) + 70 * ("drifting" in fault)  # a coast-down takes up to 73 s
        onset = moment if "{" in fault else float(fault.partition("@")[2] or 0)
        delays.append(time_to_latch(run, seconds) - onset)
    whole, worst = runs[3], max(run.observed.peak_offset for run in runs)
    faults = whole.loop.core.faults
    counted = ", ".join(f"`{fault.label}`" for fault in Fault if faults.counts[fault])
    if faults.latched:
        response = f"latches `{latched_text(faults)}`; ends in {whole.state.label}"
    elif np.isfinite(gains_last):
        response = "fallback gains"
    else:
        response = "rides through" + (f"; counts {counted}" if counted else "")
    assert not any(run.observed.dropped_time or run.observed.bad_commands for run in runs)
    driven = max(run.observed.driven_after_touchdown for run in runs)
    touches = any(run.observed.touchdowns for run in runs)
    offset = f"touchdown; driven for {driven * 1e3:.0f} ms" if touches else f"{worst * 1e6:.1f}"
    delay = max(filter(math.isfinite, delays), default=None)
    return f"| {name} | {response} | {'' if delay is None else f'{delay:.3f}'} | {offset} |"


def longest_outage(moments: list[float], limit: float) -> float:
    """The longest (ms), in steps of 0.5, through which a plain bench stays within a limit at every moment."""

    def peak(length: float, moment: float) -> float:
        bench = start(f"lost@{{}}+{length / 1000}", moment, plain=True)
        bench.run(4)
        return float(bench.observed.peak_offset)

    length = 0.5
    while all(peak(length, moment) < limit for moment in moments):
        length += 0.5
    return length - 0.5


def outages_to_touchdown(length: float, pause: float, most: int = 40) -> int | None:
    """How many outages in a row, on the class B road, put a plain bench's rotor on its backup bearings."""
    for count in range(1, most + 1):
        faults = [f"lost@{1.6 + index * (length + pause):.4f}+{length}" for index in range(count)]
        bench = SoftwareInLoop(RIG, DRIVE, *faults, node_inputs=new_node_inputs(SCHEDULE), plain=True)
        bench.loop.ask(Request.LEVITATE)
        bench.run(1.9)
        if bench.observed.touchdowns:
            return count
    return None


if __name__ == "__main__":
    print(
        "| Fault | Response | Latched after (s) | Peak displacement (µm) |\n|---|---|---|---|",
        *in_parallel(row, list(CASES), "Faults"),
        sep="\n",
    )
    for where, moments in (("on the bump", list(MOMENTS)), ("on a class B road", [1.5, 1.6, 1.7, 1.8, 3.5, 3.6, 3.7])):
        within, floating = (longest_outage(moments, limit) for limit in (50e-6, 225e-6))
        print(f"Longest outage {where}: {within:g} ms within 50 µm, {floating:g} ms without a touchdown.")
    for pause in (0.2e-3, 1e-3, 3e-3):
        print(f"Outages of 2 ms, {pause * 1e3:g} ms apart, to a touchdown: {outages_to_touchdown(2e-3, pause)}.")
