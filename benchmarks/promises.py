"""Tries to break the four promises of docs/safety.md with random faults, requests, machines and drives, offline.

The tests run a few seeds of each; `python benchmarks/promises.py` runs many, and prints every seed that breaks one.
"""

import argparse
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from flywheel_bringup.own_control import chosen_rig
from flywheel_bringup.shipped import shipped_vehicle
from flywheel_control.core.faults import Fault, latched_channels, latched_text
from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.core.supervisor import Request, is_down
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.imu.resampling import AT_REST
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_control.link.frames import SPIN_PERMIT
from flywheel_control.machine.axes import CHANNELS
from flywheel_control.machine.rig import Rig
from flywheel_control.runtime.clients import TopicsLoop
from flywheel_control.runtime.inheritance import Inheritance
from flywheel_control.units import RPM
from flywheel_sim.driving.drive import Drive, drive
from flywheel_sim.plant.bench import spin_up_time
from flywheel_sim.runs.node_inputs import node_inputs_for
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from flywheel_tools.offline.paper_suite import CARS
from flywheel_tools.offline.scheduled_run import Networks
from flywheel_tools.offline.targets import force_fraction
from flywheel_tools.offline.variations import off_file
from flywheel_tools.terminal.progress import in_parallel
from flywheel_tools.training.random_drives import Driver
from real_machines import off_its_file

RIG_NAMES = ("reference", "long", "flexible", "magnetic-circuit", "lab-shaft", "bus")
LONGEST_DRIVEN_CONTACT = 0.1  # s
_STEP = 0.25  # s between the operator's chances to act
_FADE = 500  # rows of a drive
_HELD = 0.75  # of the bearings' force, that a healthy drive may need

# Each fault with the range of its size, which takes either sign where that is marked.
SENSOR_FAULTS = {
    "non-finite": None,
    "frozen-sensor": None,
    "reversed-sensor": None,
    "dead-sensor": (1e-8, 1e-6),
    "stuck-sensor": (1e-7, 6e-4, "±"),
    "drifting-sensor": (2e-5, 1e-2, "±"),
    "sensor-gain": (0.03, 6, "±"),
    "sensor-step": (1e-4, 6e-4, "±"),
    "noisy-sensor": (1e-5, 1e-4),
}
COIL_FAULTS = dict.fromkeys(["dead-amplifier", "reversed-coil", "current-non-finite", "current-frozen"]) | {
    "current-gain": (0.01, 0.2, "±")
}
ENCODER_FAULTS = dict.fromkeys(
    ["speed-frozen", "speed-jump", "speed-zero", "speed-reversed", "angle-frozen", "speed-zero angle-frozen"]
) | {
    "speed-frozen angle-frozen": None,
    "angle-frozen speed-decay": (0.1, 5),
    "angle-noise": (0.02, 10),
    "coupling-slip": (0.05, 10),
    "encoder-gain": (0.1, 3, "±"),
}
LINK_FAULTS = dict.fromkeys(["sequence-stuck", "time-stuck", "frame-stuck", "half-rate", "lossy", "late", "reordered"])
OTHER_FAULTS = dict.fromkeys(["imu-frozen", "imu-dead", "imu-turned", "amplifier-flag"])
EVERY_FAULT = SENSOR_FAULTS | COIL_FAULTS | ENCODER_FAULTS | LINK_FAULTS | OTHER_FAULTS


@dataclass
class Trial:
    """A machine that differs from its file, on a random drive with a run-up."""

    seed: tuple[int, ...]
    rig: Rig
    plant: Rig
    drive: Drive
    rng: np.random.Generator
    faults: list[str] = field(default_factory=list)
    channel: int = 0  # of the last fault

    def add_fault(self, kinds: dict, *, may_pass: bool = False) -> None:
        rng = self.rng
        names, self.channel = str(rng.choice(list(kinds))), int(rng.integers(5 if self.rig.axial else 4))
        when = f"@{rng.uniform(0, self.drive.duration - 1):.4f}" if rng.random() < 0.9 else ""
        when += f"+{10 ** rng.uniform(-3, 0.5):.4f}" if when and may_pass and rng.random() < 0.25 else ""
        self.faults += [f"{name}{when}:{self.channel}" for name in names.split()]
        if size := kinds[names]:
            sign = rng.choice([-1, 1]) if "±" in size else 1
            self.faults[-1] += f"={sign * math.exp(rng.uniform(*np.log(size[:2]))):.3g}".replace("e+", "e")

    def start(self) -> SoftwareInLoop:
        schedule = _networks().schedule(self.rig, self.drive) if self.rig.uses_pid else None
        inputs = node_inputs_for(self.rig, self.drive, schedule)
        bench = SoftwareInLoop(self.rig, self.drive, *self.faults, plant=self.plant, node_inputs=inputs)
        bench.loop.ask(Request.LEVITATE)
        return bench

    def operate(self, bench: SoftwareInLoop, seconds: float) -> None:
        """With random requests, and now and then a new loop."""
        for _ in range(math.ceil(seconds / _STEP)):
            bench.run(_STEP)
            chance = self.rng.random()
            if chance < 0.02:
                replace_loop(bench, self.rig)
            elif chance < 0.3:
                requests = (Request.LEVITATE, Request.RESET_FAULT, Request.LAND)
                bench.loop.ask(requests[self.rng.choice(3, p=[0.55, 0.35, 0.1])])

    def complaint(self, bench: SoftwareInLoop, what: str) -> str:
        where = f"{self.rig.name} at {self.drive.rotor_speed / RPM:.0f} r/min, {' '.join(self.faults)}"
        return f"seed {self.seed}: {what}; {where}; latched: {latched_text(bench.loop.core.faults)}"


@functools.cache
def _networks() -> Networks:
    return Networks(SHIPPED_MODELS)


def _random_plant(rig: Rig, rng: np.random.Generator) -> Rig:
    """Within what the rig's design allows for."""
    if rig.uses_pid:
        plant, most_eccentricity = off_file(rig, 1.0, *(tuple(pair) for pair in rng.uniform(0.8, 1.2, (2, 2)))), 10e-6
    else:
        plant = off_its_file(rig, rng.uniform(0.98, 1.02), *rng.uniform(0.85, 1.15, 2))
        most_eccentricity = 5 * rig.rotor.eccentricity_m
    rotor = plant.rotor.model_copy(update={"eccentricity_m": rng.uniform(0, most_eccentricity)})
    return plant.model_copy(update={"rotor": rotor})


def new_trial(rig: Rig, *seed: int, top_fraction: float = 1.0, seconds: float = 3.0) -> Trial:
    rng = np.random.default_rng(seed)
    plant = _random_plant(rig, rng)
    if rng.random() < 0.4:
        rig = with_only(rig, Source.IMU if rng.random() < 0.5 else Source.NONE)
    while True:
        speed = min(rig.motor.top_speed_rpm * RPM, permitted_speed(rig)) * top_fraction * min(rng.uniform(0, 1.2), 1)
        vehicle, at_speed = shipped_vehicle(rng.choice(CARS)), spin_up_time(rig, speed)
        driver = Driver(rng, vehicle.wheelbase_m, rng.uniform(0.5, at_speed + 1), held_out=False)
        driven = drive(driver.scenario(at_speed + seconds, speed, rng.choice(["A", "B", "C"])), vehicle, rig)
        driven.motion[-_FADE:] = np.linspace(driven.motion[-_FADE], AT_REST, _FADE)  # the emulator holds the last
        if force_fraction(plant, driven) < _HELD:
            return Trial(seed, rig, plant, driven, rng)


def replace_loop(bench: SoftwareInLoop, rig: Rig) -> None:
    inheritance, bench.loop = Inheritance.of(bench.loop.status()), TopicsLoop(rig)
    inheritance.pass_to(bench.loop.core)


def stop(bench: SoftwareInLoop, rig: Rig) -> bool:
    """Whether a stop ends within twice the time of a coast-down from the top speed."""
    bench.loop.mailbox.stop = True
    coast_down = 1.2 * rig.motor.top_speed_rpm * RPM * rig.rotor.polar_inertia_kg_m2 / rig.motor.unpowered_braking_n_m
    for _ in range(round(2 * coast_down)):
        bench.run(1)
        if is_down(bench.state):
            return True
    return False


def motor_stops_after_a_touchdown(rig: Rig, seed: int, top_fraction: float = 1.0) -> str | None:
    """Promise 1. Every fourth trial has a second fault, and then either may be the one that is named."""
    trial = new_trial(rig, 1, seed, top_fraction=top_fraction)
    is_pair = trial.rng.random() < 0.25
    if is_pair:
        trial.add_fault(EVERY_FAULT, may_pass=True)
    trial.add_fault(SENSOR_FAULTS if trial.rng.random() < 0.8 else COIL_FAULTS)
    bench, named = trial.start(), set()
    for _ in range(math.ceil(trial.drive.duration + 1)):
        bench.run(1) if seed % 3 else trial.operate(bench, 1)
        named |= {name for names in latched_channels(bench.loop.core.faults).values() for name in names}
    if bench.observed.driven_after_touchdown > LONGEST_DRIVEN_CONTACT:
        return trial.complaint(bench, f"driven for {bench.observed.driven_after_touchdown:.3f} s after a touchdown")
    bench.run(LONGEST_DRIVEN_CONTACT)
    named |= {name for names in latched_channels(bench.loop.core.faults).values() for name in names}
    if bench.observed.touchdowns and seed % 3 and not is_pair and CHANNELS[trial.channel] not in named:
        return trial.complaint(bench, "the channel is not named")
    return None


def spinning_rotor_stays_energised(rig: Rig, seed: int, top_fraction: float = 1.0) -> str | None:
    """Promise 2, and the exits of promise 3: the stop at the end must get through."""
    trial = new_trial(rig, 2, seed, top_fraction=top_fraction)
    trial.add_fault(ENCODER_FAULTS, may_pass=True)
    if trial.rng.random() < 0.5:
        trial.add_fault(EVERY_FAULT if trial.rng.random() < 0.5 else ENCODER_FAULTS, may_pass=True)
    trial.faults += ["unpowered"] * (trial.rng.random() < 0.5)
    bench = trial.start()
    trial.operate(bench, trial.rng.uniform(1, trial.drive.duration + 2))
    has_ended = stop(bench, trial.rig)
    if bench.observed.dropped_time or bench.observed.bad_commands:
        return trial.complaint(bench, f"de-energised at speed for {bench.observed.dropped_time:.3f} s")
    return None if has_ended else trial.complaint(bench, f"still {bench.state.label}")


def every_state_has_an_exit(rig: Rig, seed: int, top_fraction: float = 1.0) -> str | None:
    """Promise 3. Until the operator resets it, what has latched keeps the permit away, through any new loop."""
    trial = new_trial(rig, 3, seed, top_fraction=top_fraction)
    trial.add_fault(LINK_FAULTS if trial.rng.random() < 0.5 else EVERY_FAULT, may_pass=True)
    if trial.rng.random() < 0.5:
        trial.add_fault(EVERY_FAULT, may_pass=True)
    bench = trial.start()
    trial.operate(bench, trial.drive.duration)
    bench.run(_STEP)
    latched = int(bench.loop.core.faults.latched)
    replace_loop(bench, trial.rig)
    bench.loop.ask(Request.LEVITATE if latched else Request.LAND)
    flags = bench.run(1)["command"]["flag_bits"]
    if latched & ~int(bench.loop.core.faults.latched) or (flags[len(flags) // 10 :] & SPIN_PERMIT).any():
        return trial.complaint(bench, "a fault or a request was forgotten")
    if not stop(bench, trial.rig):
        return trial.complaint(bench, f"still {bench.state.label}")
    return trial.complaint(bench, "de-energised at speed") if bench.observed.dropped_time else None


def _landing_time(rig: Rig) -> float:
    """Allowed (s). A slender rotor shows its speed so weakly that only several slow measurements prove a rest."""
    is_slender = rig.rotor.polar_inertia_kg_m2 < 0.1 * rig.rotor.transverse_inertia_kg_m2
    return 8.0 if is_slender else 3.0


def healthy_machine_is_left_alone(rig: Rig, seed: int, top_fraction: float = 1.0) -> str | None:
    """Promise 4. Half of the drives end in a stop, which must land the rotor soon after it has come to rest."""
    trial = new_trial(rig, 4, seed, top_fraction=top_fraction)
    bench = trial.start()
    bench.run(trial.drive.duration) if trial.rng.random() < 0.8 else trial.operate(bench, trial.drive.duration)
    if trial.rng.random() < 0.5:
        bench.loop.ask(Request.LAND)
        bench.run(bench.rotor.speed * rig.rotor.polar_inertia_kg_m2 / rig.motor.torque_n_m + _landing_time(rig))
        if not is_down(bench.state):
            return trial.complaint(bench, f"still {bench.state.label}")
    faults = bench.loop.core.faults
    if faults.latched or faults.counts[Fault.RINGING] or bench.observed.touchdowns:
        return trial.complaint(
            bench, f"{faults.counts[Fault.RINGING]} gain cuts, {bench.observed.touchdowns} touchdowns"
        )
    return None


PROMISES = (
    motor_stops_after_a_touchdown,
    spinning_rotor_stays_energised,
    every_state_has_an_exit,
    healthy_machine_is_left_alone,
)


def attempt(
    promise: Callable[..., str | None], rigs: Sequence[Rig], seed: int, top_fraction: float = 1.0
) -> str | None:
    """The seeds take the rigs in turn."""
    return promise(rigs[seed % len(rigs)], seed, top_fraction)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rigs", nargs="+", default=RIG_NAMES, help="rig files, or shipped rigs' names")
    parser.add_argument("--trials", type=int, nargs=4, default=[1000, 400, 400, 4000], help="for each promise")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--controller", type=Path, help="a controller of your own, for each of the rigs")
    arguments = parser.parse_args()
    rigs = [chosen_rig(name, arguments.controller) for name in arguments.rigs]
    for number, (promise, trials) in enumerate(zip(PROMISES, arguments.trials, strict=True), 1):
        seeds = range(arguments.first_seed, arguments.first_seed + trials)
        broken = list(filter(None, in_parallel(functools.partial(attempt, promise, rigs), seeds, promise.__name__)))
        print(f"Promise {number}: broken in {len(broken)} of {trials} trials.", *broken, sep="\n", flush=True)


if __name__ == "__main__":
    main()
