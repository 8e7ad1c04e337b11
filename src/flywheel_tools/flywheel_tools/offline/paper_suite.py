"""The source paper's cases, for each of its three cars, and the displacement and loss over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from flywheel_bringup.shipped import shipped_vehicle
from flywheel_control.inference.modes import Mode
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import KM_H, MICROMETRE, RPM
from flywheel_sim.driving.drive import Drive, drive
from flywheel_sim.driving.scenario import Brake, Bump, Event, Ramp, Scenario, Turn
from flywheel_sim.plant.trace import mean_loss, peak_offset, touchdowns
from flywheel_sim.runs.lead_in import lead_in_time, starts_at_speed
from flywheel_sim.runs.node_inputs import Schedule
from flywheel_sim.runs.offline import simulate
from flywheel_tools.terminal.progress import in_parallel

CARS = ("car1", "car2", "car3")
_HARSHEST = ("70 mm bump at 20", "70 mm bump at 12", "20° ramp at 24", "6 m turn at 24", "braking at 5")


@dataclass(frozen=True)
class Case:
    name: str
    mode: Mode
    scenario: Scenario

    def drive(self, rig: Rig) -> Drive:
        return drive(self.scenario, shipped_vehicle(self.scenario.vehicle), rig)


def over_high_bump(rig: Rig, car: str, rotor_speed_rpm: float, onset: float, speed_kmh: float = 20) -> Drive:
    """The harshest of the cases, the 70 mm bump, reached at `onset` (s)."""
    events = (Bump(at_s=onset, height_m=0.07),)
    scenario = Scenario(
        format_version=1,
        duration_s=onset + 1.5,
        speed_kmh=speed_kmh,
        rotor_speed_rpm=rotor_speed_rpm,
        start_at_speed=starts_at_speed(rig, rotor_speed_rpm * RPM),
        events=events,
    )
    return drive(scenario, shipped_vehicle(car), rig)


def paper_suite(rig: Rig, seed: int = 0, rotor_speed: float | None = None) -> list[Case]:
    """At the rig's nominal speed, unless one (rad/s) is given. `seed` chooses the roads and the sensors' noise."""
    rotor_speed_rpm = rig.motor.nominal_speed_rpm if rotor_speed is None else rotor_speed / RPM
    onset = lead_in_time(rig, rotor_speed_rpm * RPM) + 0.5
    cases: list[Case] = []

    def add(name: str, mode: Mode, speed_kmh: float, duration: float, *events: Event) -> None:
        for car in CARS:
            scenario = Scenario(
                format_version=1,
                vehicle=car,
                duration_s=round(onset + duration, 1),
                speed_kmh=speed_kmh,
                rotor_speed_rpm=rotor_speed_rpm,
                start_at_speed=starts_at_speed(rig, rotor_speed_rpm * RPM),
                seed=1000 * seed + len(cases),
                events=events,
            )
            cases.append(Case(f"{name} at {speed_kmh:g} km/h, {car}", mode, scenario))

    low, high = Bump(at_s=onset, height_m=0.04, length_m=0.335), Bump(at_s=onset, height_m=0.07, length_m=0.34)
    for bump, speed in product((low, high), (5, 12, 20)):
        add(f"{bump.height_m * 1000:g} mm bump", Mode.BUMP, speed, 1.5 + 4 / (speed * KM_H), bump)
    add("both bumps", Mode.BUMP, 12, 3.5, low, high.model_copy(update={"at_s": onset + 2.6 / (12 * KM_H)}))
    for radius, speed in product((6, 8, 10), (5, 12, 20, 24)):
        add(f"{radius} m turn", Mode.TURN, speed, 4.5, Turn(at_s=onset, duration_s=3, radius_m=radius))
    for slope, speed in product((10, 20), (5, 12, 20, 24)):
        ramp = Ramp(at_s=onset, slope_deg=slope, length_m=12)
        add(f"{slope}° ramp", Mode.RAMP, speed, 1.5 + 18 / (speed * KM_H), ramp)
    for speed in (5, 15, 20):
        add("braking", Mode.BRAKE, speed, 2.5, Brake(at_s=onset))
    add("cruise", Mode.CRUISE, 50, 10)
    return cases


def harshest(cases: list[Case]) -> list[Case]:
    return [case for case in cases if case.name.startswith(_HARSHEST)]


class Suite:
    def __init__(self, rig: Rig, seed: int = 0, cases: list[Case] | None = None) -> None:
        self.cases = cases or paper_suite(rig, seed)
        self.drives = in_parallel(lambda case: case.drive(rig), self.cases, "Driving the paper suite")

    def schedules(self, schedule: Callable[..., Schedule]) -> list[Schedule]:
        return in_parallel(schedule, self.drives, "Scheduling")

    def score(
        self, rig: Rig, schedules: Sequence[Schedule | None], name: str, plant: Rig | None = None
    ) -> dict[str, Any]:
        jobs = list(zip(self.drives, schedules, strict=True))
        return self.score_traces(in_parallel(lambda job: simulate(rig, *job, plant=plant), jobs, f"Suite: {name}"))

    def score_traces(self, traces: Sequence[Array]) -> dict[str, Any]:
        peaks = np.array([peak_offset(trace) / MICROMETRE for trace in traces])
        losses, modes = np.array([mean_loss(trace) for trace in traces]), np.array([case.mode for case in self.cases])
        return {
            "peak_offset_um": round(float(peaks.max()), 2),
            "worst_case": self.cases[peaks.argmax()].name,
            "peak_offset_um_by_mode": {
                mode.label: round(float(peaks[modes == mode].max()), 2) for mode in Mode if mode in modes
            },
            "cruise_loss_w": round(float(losses[modes == Mode.CRUISE].mean()), 4),
            "mean_loss_w": round(float(losses.mean()), 4),
            "touchdowns": sum(touchdowns(trace) for trace in traces),
        }
