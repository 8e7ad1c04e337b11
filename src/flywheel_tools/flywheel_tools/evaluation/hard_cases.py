"""The cases beyond the paper suite: failing sensors, top speed, a machine off its file, flexibility, and braking."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from flywheel_bringup.shipped import shipped_vehicle
from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.core.supervisor import Request
from flywheel_control.design.gain_region import as_designed
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.files.config import InputError
from flywheel_control.machine.axes import X
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import KM_H, MICROMETRE, NS_PER_S, RPM
from flywheel_sim.driving.drive import Drive, drive
from flywheel_sim.driving.scenario import Brake, Scenario
from flywheel_sim.plant.trace import LIFT_OFF_TIME, ROW, after_lift_off, mean_loss, peak_offset, touchdowns
from flywheel_sim.runs.lead_in import lead_in_time, starts_at_speed
from flywheel_sim.runs.node_inputs import Schedule, new_node_inputs
from flywheel_sim.runs.offline import simulate
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from flywheel_tools.evaluation.comparison import law_name
from flywheel_tools.evaluation.shortfall import SOURCE_NAMES, score_sources
from flywheel_tools.offline.paper_suite import CARS, Suite, harshest, over_high_bump, paper_suite
from flywheel_tools.offline.scheduled_run import Networks
from flywheel_tools.offline.targets import confirmed_sources
from flywheel_tools.offline.variations import flexible, off_file, on_mount
from flywheel_tools.terminal.progress import in_parallel
from flywheel_tools.tuning.frontier import explore, fixed_policy
from flywheel_tools.tuning.gain_sweep import GainSweep

_HOUSING_MASSES = (30 / 22, 60 / 22)  # of the rotor's
_OFF_FILE, _OFF_FILE_FRACTION = (
    0.15,
    0.32,
)  # the error in mass and force per current; the target, of the displacement limit
_BRAKING_SAVING = 35.0  # %


@dataclass(frozen=True)
class Finding:
    case: str
    value: float
    target: float
    unit: str = "µm"
    at_least: bool = False
    note: str = ""

    @property
    def met(self) -> bool:
        return self.value >= self.target if self.at_least else self.value <= self.target


def hard_cases(sweep: GainSweep, networks: Networks, suite: Suite, schedules: list[Schedule]) -> list[Finding]:
    rig = sweep.rig
    findings = [top_speed(rig, networks)]
    # The swing is measured along the machine's x, which braking has to load.
    if rig.machine_from_body[X, X] and not networks.scheduler.mismatch(rig):
        findings.append(_braking(sweep, networks))
    if networks.scheduler.takes_vehicle_speed and not networks.scheduler.mismatch(rig):
        findings += [*_without_vehicle_speed(rig, networks), _wrong_standstill(rig, networks)]
    if Source.HOUSING in confirmed_sources(rig):
        findings = [_housing_failure(rig, networks), *findings, _off_file(rig, networks)]
    if as_designed(rig).uses_pid and not (rig.housing or rig.rotor.bending_modes):  # the rest have their own
        findings += [_flexible(rig, suite), _hidden_mount(rig, suite, schedules)]
    return findings


def high_bump(rig: Rig, car: str, speed_rpm: float, wait: float = 0.5) -> tuple[Drive, float]:
    """The 70 mm bump at 20 km/h, and its time."""
    onset = round(lead_in_time(rig, speed_rpm * RPM) + wait, 2)
    return over_high_bump(rig, car, speed_rpm, onset), onset


def _displacement_finding(case: str, displacement: float, limit: float, note: str = "") -> Finding:
    """From metres."""
    return Finding(case, round(displacement / MICROMETRE, 2), round(limit / MICROMETRE, 2), note=note)


def _housing_failure(rig: Rig, networks: Networks) -> Finding:
    """As with `--imu link`, where the gains stop with the sensors and no IMU takes over."""

    def worst(job: tuple[str, str]) -> float:
        car, failure = job
        driven, onset = high_bump(rig, car, rig.motor.nominal_speed_rpm)
        schedule, peaks = networks.schedule(rig, driven), []
        for moment in onset + np.concatenate([np.arange(-0.01, 0.12, 0.004), np.arange(0.44, 0.64, 0.008)]):
            kept = schedule.stamps_ns < moment * NS_PER_S
            requests = new_node_inputs(Schedule(schedule.stamps_ns[kept], schedule.gains[kept]))
            bench = SoftwareInLoop(rig, driven, f"{failure}@{moment:.4f}", node_inputs=requests)
            bench.loop.ask(Request.LEVITATE)
            bench.run(onset + 0.8)
            peaks.append(float(bench.observed.peak_offset))
        return max(peaks)

    peaks = in_parallel(worst, list(itertools.product(CARS, ("imu-dead", "imu-frozen"))), "Failing housing sensors")
    case = "Housing sensors dead or frozen at the worst instant of the 70 mm bump"
    return _displacement_finding(case, max(peaks), rig.offset_limit_m)


def top_speed(rig: Rig, networks: Networks) -> Finding:
    speed_rpm = min(rig.motor.top_speed_rpm, permitted_speed(rig) / RPM)
    drives = [high_bump(rig, car, speed_rpm)[0] for car in CARS]
    peaks = [peak_offset(simulate(rig, each, networks.schedule(rig, each))) for each in drives]
    return _displacement_finding(f"70 mm bump at {speed_rpm:.0f} r/min", max(peaks), rig.offset_limit_m)


def _without_vehicle_speed(rig: Rig, networks: Networks) -> list[Finding]:
    cases = paper_suite(rig)
    suite = Suite(rig, cases=[*harshest(cases), cases[-1]])  # the last is cruise
    schedules = suite.schedules(lambda drive: networks.schedule(rig, replace(drive, speed_signal=False)))
    case = "The paper's harshest cases without the vehicle's speed"
    return [
        Finding(f"{case}, {SOURCE_NAMES[source]}", row["peak_offset_um"], row["target_um"], note=row.get("why", ""))
        for source, row in score_sources(rig, suite, schedules).items()
    ]


def _wrong_standstill(rig: Rig, networks: Networks) -> Finding:
    """The softest gains meet the hardest bump, as if the check of the speed had let a wrong 0 through."""

    def run(car: str) -> Array:
        driven, _ = high_bump(rig, car, rig.motor.nominal_speed_rpm)
        detection = networks.detect(rig, driven)
        standing = detection._replace(vehicle_speeds=np.zeros_like(detection.vehicle_speeds))
        return simulate(with_only(rig, Source.NONE), driven, networks.schedule(rig, driven, standing))

    traces = in_parallel(run, CARS, "A wrong vehicle speed")
    case = "Touchdowns on the 70 mm bump while the vehicle's speed reads 0, no feedforward"
    note = f"{max(map(peak_offset, traces)) / MICROMETRE:.1f} µm"
    return Finding(case, sum(map(touchdowns, traces)), 0, unit="", note=note)


def _off_file(rig: Rig, networks: Networks) -> Finding:
    def worst(car: str) -> float:
        driven, onset = high_bump(rig, car, rig.motor.nominal_speed_rpm, wait=60)
        schedule, factors = networks.schedule(rig, driven), (1 - _OFF_FILE, 1 + _OFF_FILE)
        plants = [off_file(rig, mass, (1, ki), (1, ki)) for mass, ki in itertools.product(factors, factors)]
        return max(
            simulate(rig, driven, schedule, plant=plant)["offset"][round(onset / ROW) :].max() for plant in plants
        )

    peaks = [float(peak) for peak in in_parallel(worst, CARS, "Machines off their file")]
    case = f"70 mm bump after a minute, mass and force per current {_OFF_FILE * 100:.0f} % off the file"
    return _displacement_finding(case, max(peaks), _OFF_FILE_FRACTION * rig.offset_limit_m)


def _flexible(rig: Rig, suite: Suite) -> Finding:
    """A rig file that describes the flexibility has no model yet, so it runs on fallback gains."""
    case = "Paper suite with a 500 Hz mount (5 % damping), a 900 Hz bending mode and 5 µm of runout"
    try:
        scores = [suite.score(flexible(rig, mass), [None] * len(suite.cases), "flexible") for mass in _HOUSING_MASSES]
    except InputError:
        clearance = min(bearing.clearance_m for bearing in rig.bearings)
        return _displacement_finding(case, clearance, rig.offset_limit_m, "no gains would hold it")
    note = f"cruise loss {max(score['cruise_loss_w'] for score in scores):.2f} W"
    peak = max(score["peak_offset_um"] for score in scores) * MICROMETRE
    return _displacement_finding(case, peak, rig.offset_limit_m, note)


def _hidden_mount(rig: Rig, suite: Suite, schedules: list[Schedule]) -> Finding:
    scores = {
        damping: [suite.score(rig, schedules, "hidden mount", on_mount(rig, mass, damping)) for mass in _HOUSING_MASSES]
        for damping in (0.05, 0.02)
    }
    return Finding(
        "Touchdowns in the paper suite on a 500 Hz mount that the rig file omits",
        sum(score["touchdowns"] for pair in scores.values() for score in pair),
        0,
        unit="",
        note="; ".join(
            f"at {damping * 100:g} % damping, {light['peak_offset_um']:.1f} µm in the light housing and "
            f"{heavy['peak_offset_um']:.1f} in the heavy"
            for damping, (light, heavy) in scores.items()
        ),
    )


def _braking(sweep: GainSweep, networks: Networks) -> Finding:
    """The paper's bench experiment. The fixed gains are tuned for this one manoeuvre, at the same mean loss over it."""
    rig, law = with_only(sweep.rig, Source.NONE), law_name(sweep.rig)
    onset = max(LIFT_OFF_TIME + 1.5, lead_in_time(rig, sweep.speed) + 0.5)
    scenario = Scenario(
        format_version=1,
        duration_s=onset + 1.5,
        speed_kmh=1.4 / KM_H,
        start_at_speed=starts_at_speed(rig, sweep.speed),
        events=(Brake(at_s=onset),),
    )
    drives = [
        drive(scenario.model_copy(update={"seed": seed}), shipped_vehicle(car), rig) for seed, car in enumerate(CARS)
    ]

    def measure(schedules: list[Schedule]) -> tuple[float, float]:
        traces = [simulate(rig, *job) for job in zip(drives, schedules, strict=True)]
        swings = [np.ptp(after_lift_off(trace)["forward_range"]) / MICROMETRE for trace in traces]
        return float(np.mean(swings)), float(np.mean([mean_loss(trace) for trace in traces]))

    def measure_fixed(levels: Array) -> tuple[float, float]:
        return measure([Schedule.fixed(sweep.at(levels), each.duration) for each in drives])

    swing, loss = measure([networks.schedule(rig, each) for each in drives])
    frontier = explore(rig, sweep, drives, fixed_policy(sweep, drives), f"Tuning a fixed {law} for braking")
    fixed_swing, fixed_loss = measure_fixed(frontier.tightest(loss, lambda levels: measure_fixed(levels)[1]))
    return Finding(
        f"Braking from 1.4 m/s, peak to peak: scheduled {law} below the fixed {law} of equal loss",
        round(100 * (1 - swing / fixed_swing), 1),
        _BRAKING_SAVING,
        unit="%",
        at_least=True,
        note=f"{swing:.1f} µm at {loss:.3f} W, against {fixed_swing:.1f} µm at {fixed_loss:.3f} W",
    )
