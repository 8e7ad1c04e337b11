"""What the rotor does when its computer stalls or dies, as software in the loop with the firmware core."""

import numpy as np

from flywheel_bringup.shipped import find, shipped_vehicle
from flywheel_control.core.faults import labels
from flywheel_control.core.supervisor import Request
from flywheel_control.link.frames import ENABLE_AMPLIFIERS, SPIN_PERMIT
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.runtime.clients import TopicsLoop
from flywheel_control.units import RPM
from flywheel_sim.driving.drive import drive
from flywheel_sim.driving.scenario import Scenario
from flywheel_sim.runs.software_in_loop import SoftwareInLoop

RIGS = ("reference", "long", "flexible", "magnetic-circuit", "lab-shaft", "bus")
BUMP_TIME = 2.5  # s


def at_speed(rig: Rig, speed_rpm: float, *faults: str, bump: float = 0.0, plant: Rig | None = None) -> SoftwareInLoop:
    """Shortly before a bump of that height (m), if any."""
    events = [{"type": "bump", "at_s": BUMP_TIME, "height_m": bump}] if bump else []
    settings = {"duration_s": BUMP_TIME + 3, "speed_kmh": 20, "rotor_speed_rpm": speed_rpm, "events": events}
    scenario = Scenario.model_validate({"format_version": 1, "start_at_speed": True, **settings})
    bench = SoftwareInLoop(rig, drive(scenario, shipped_vehicle("car1"), rig), *faults, plant=plant)
    bench.loop.ask(Request.LEVITATE)
    bench.run(BUMP_TIME - 0.05)
    bench.observed.peak_offset = 0.0
    return bench


def stalled(rig: Rig, speed_rpm: float, start: float, duration: float, bump: float = 0.07) -> tuple[float, bool]:
    """The peak displacement (m), and whether the rotor is still driven with no latched fault."""
    bench = at_speed(rig, speed_rpm, bump=bump)
    bench.run(start)
    bench.stall(duration)
    permits = bench.run(max(1.2 - start - duration, 0.4))["command"]["flag_bits"] & SPIN_PERMIT
    return float(bench.observed.peak_offset), bool(permits.all()) and not labels(bench.loop.status().faults.latched)


def killed(rig: Rig, *faults: str) -> SoftwareInLoop:
    """At top speed, until the amplifiers are off."""
    bench = at_speed(rig, rig.motor.top_speed_rpm, *faults)
    coast_down = rig.motor.top_speed_rpm * RPM * rig.rotor.polar_inertia_kg_m2 / rig.motor.unpowered_braking_n_m
    for _ in range(round(1.5 * coast_down + 5)):
        if bench.emulator.bench.flag_bits & ENABLE_AMPLIFIERS:
            bench.stall(1.0)
    bench.stall(0.3)
    return bench


def restarted(rig: Rig, speed_rpm: float, outage: float) -> tuple[float, float, SoftwareInLoop]:
    """The peak displacement (m) in the half second before a new loop starts, and in that after."""
    bench = at_speed(rig, speed_rpm)
    bench.stall(outage - 0.5)
    bench.observed.peak_offset = 0.0
    bench.stall(0.5)
    before, bench.observed.peak_offset, bench.loop = float(bench.observed.peak_offset), 0.0, TopicsLoop(rig)
    bench.run(0.5)
    return before, float(bench.observed.peak_offset), bench


def main() -> None:
    rigs = {name: load_rig(find("rig", name)) for name in RIGS}
    print("| Stall (ms) | Worst at 3000 r/min (µm) | At 12000 r/min | Spin-downs |\n|---|---|---|---|")
    for duration in (0.001, 0.003, 0.01, 0.03, 0.1, 1.0):
        starts = np.arange(0, 0.75, 0.031)
        runs = np.array([[stalled(rigs["reference"], rpm, each, duration) for each in starts] for rpm in (3000, 12000)])
        slow, fast = runs[..., 0].max(axis=1) * 1e6
        print(f"| {duration * 1e3:g} | {slow:.1f} | {fast:.1f} | {(runs[..., 1] == 0).sum()} of {2 * len(starts)} |")
    print("\n| Rig | Killed at top speed: peak (µm) | Landing (mm/s) | Before and after a new loop starts (µm) |")
    print("|---|---|---|---|")
    for name, rig in rigs.items():
        observed, (before, after, bench) = killed(rig).observed, restarted(rig, rig.motor.top_speed_rpm, 1.5)
        print(
            f"| `{name}` | {observed.peak_offset * 1e6:.1f}{', touchdown' * bool(observed.touchdowns)} "
            f"| {observed.landing_velocity * 1e3:.2f} "
            f"| {before * 1e6:.1f}, {after * 1e6:.1f} {' '.join(labels(bench.loop.status().faults.latched))} |"
        )


if __name__ == "__main__":
    main()
