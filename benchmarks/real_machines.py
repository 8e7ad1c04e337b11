"""The laboratory shaft and the bus flywheel, as software in the loop, on plants that differ from their files."""

import numpy as np

from flywheel_bringup.shipped import find, shipped_vehicle
from flywheel_control.core.faults import Fault
from flywheel_control.core.supervisor import Request
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.design.law_response import law_response
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.link.frames import largest_displacement
from flywheel_control.machine.axes import CHANNEL_COUNT, LOWER_X, LOWER_Y, UPPER_X, UPPER_Y
from flywheel_control.machine.responses import plant_response
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.units import RPM
from flywheel_sim.driving.drive import drive
from flywheel_sim.driving.scenario import Scenario
from flywheel_sim.plant.bench import spin_up_time
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from flywheel_tools.offline.variations import off_file

_LEAD_TIME = 3.0  # s at top speed, before the first event


def off_its_file(rig: Rig, bending: float = 1.02, ki: float = 0.9, kx: float = 1.1) -> Rig:
    """Factors on the bending frequencies and on the bearings' coefficients."""
    data = off_file(rig, 1, (kx, ki), (kx, ki)).model_dump()
    for mode in data["rotor"]["bending_modes"]:
        mode["frequency_hz"] *= bending
    return Rig.model_validate(data)


def peak_sensitivity(rig: Rig, speeds: int = 13) -> float:
    """Of any channel, from rest to top speed, with the law's response read off its compiled step."""
    frequency, peaks = np.geomspace(5, np.pi / rig.period, 3000), []
    for speed in np.linspace(0, rig.motor.top_speed_rpm * RPM, speeds):
        loop = law_response(rig, admissible_region(rig).fallback[0], speed, frequency) @ plant_response(
            rig, frequency, speed
        )
        sensitivity = np.abs(np.linalg.inv(np.eye(CHANNEL_COUNT) + loop).diagonal(axis1=1, axis2=2))
        peaks.append(sensitivity[:, : CHANNEL_COUNT - (not rig.axial)].max())
    return float(max(peaks))


class Run:
    """From lift-off, with a 40 mm bump, a turn and braking at top speed."""

    def __init__(self, rig: Rig, plant: Rig, *faults: str) -> None:
        self.rig, top_speed = rig, rig.motor.top_speed_rpm
        self.run_up_time = spin_up_time(rig, top_speed * RPM) + _LEAD_TIME
        events = (
            {"type": "bump", "at_s": self.run_up_time + 0.6, "height_m": 0.04},
            {"type": "turn", "at_s": self.run_up_time + 2, "duration_s": 2, "radius_m": 8},
            {"type": "brake", "at_s": self.run_up_time + 6},
        )
        settings = {"duration_s": self.run_up_time + 9, "speed_kmh": 20, "rotor_speed_rpm": top_speed, "events": events}
        self.drive = drive(Scenario.model_validate({"format_version": 1, **settings}), shipped_vehicle("car1"), rig)
        self.bench = SoftwareInLoop(
            rig, self.drive, *(each.replace("@", f"@{self.run_up_time:.4f}") for each in faults), plant=plant
        )
        self.bench.loop.ask(Request.LEVITATE)

    def peak(self, seconds: float) -> float:
        """The true displacement (m) over the next seconds, while the rotor spins or may."""
        self.bench.observed.peak_offset = 0.0
        for part in np.diff(np.append(np.arange(0, seconds, 5), seconds)):
            self.samples = self.bench.run(part)
        return float(self.bench.observed.peak_offset)

    def land(self) -> float:
        self.bench.loop.ask(Request.LAND)
        return self.peak(self.run_up_time + 20)

    @property
    def faults(self) -> list[str]:
        return [fault.label for fault in Fault if self.bench.loop.status().faults.counts[fault]]

    def synchronous_current(self) -> float:
        """The largest of the radial bearings' (A), over the last second."""
        frames = self.samples["frame"][-round(1 / self.rig.period) :]
        currents = frames["current"][:, [UPPER_X, LOWER_X]] + 1j * frames["current"][:, [UPPER_Y, LOWER_Y]]
        return float(np.abs(np.exp(-1j * frames["angle"]) @ currents / len(frames)).max())


def shock_recovery(rig: Rig, friction: float, duration: float) -> tuple[float, Run]:
    """The time (s) from the end of a shock at top speed until the readings stay within the displacement limit."""
    run = Run(rig, off_its_file(rig).model_copy(update={"backup_friction": friction}), f"shock@+{duration}")
    run.peak(run.run_up_time)
    run.peak(0.5)
    outside = [largest_displacement(each) > rig.offset_limit_m for each in run.samples["frame"]["displacement"]]
    return (np.flatnonzero(outside).max(initial=0) + 1) * rig.period - duration, run


def figures(rig: Rig) -> dict[str, str]:
    run, unrejected = Run(rig, off_its_file(rig)), Run(rig, off_its_file(rig))
    unrejected.bench.loop.core.notch.gains[:] = 0
    run_up, _ = run.peak(run.run_up_time), unrejected.peak(run.run_up_time)
    rejection = run.synchronous_current() / unrejected.synchronous_current()
    events = ", ".join(f"{run.peak(seconds) * 1e6:.1f}" for seconds in (2, 4, 3))
    run_down = run.land()
    recoveries = [shock_recovery(rig, friction, duration)[0] for friction in (0.1, 0.3) for duration in (0.01, 0.02)]
    return {
        "Peak sensitivity, from rest to top speed": f"{peak_sensitivity(rig):.2f}",
        "Permitted speed (r/min)": f"{permitted_speed(rig) / RPM:.0f}",
        "Run-up and run-down (µm)": f"{run_up * 1e6:.1f}, {run_down * 1e6:.1f}",
        "Bump, turn and braking at top speed (µm)": events,
        "Faults, and the state at the end": f"{', '.join(run.faults) or 'none'}; {run.bench.state.label}",
        "Synchronous current, of that without rejection": f"{rejection:.3f}",
        "Within the limit again after a shock (ms)": ", ".join(f"{each * 1e3:.0f}" for each in recoveries),
    }


def main() -> None:
    columns = [figures(load_rig(find("rig", name))) for name in ("lab-shaft", "bus")]
    print("| | `lab-shaft` | `bus` |\n|---|---|---|")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(column[row] for column in columns)} |")


if __name__ == "__main__":
    main()
