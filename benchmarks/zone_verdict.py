"""Commissioning's verdict on machines with a resonance that their rig file omits, against python-control's answer.

python benchmarks/zone_verdict.py [--machines N] [--seed N]
"""

import argparse
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

import linear_reference
from flywheel_bringup.shipped import find
from flywheel_control.core import excitation
from flywheel_control.core.controller.cross_feedback import factors
from flywheel_control.core.excitation import ExcitationRequest
from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.core.gain_region import speed_band
from flywheel_control.core.supervisor import Request
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.imu.resampling import AT_REST
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.machine.sections import BendingMode, Housing, Mount
from flywheel_control.records import Array
from flywheel_control.units import RPM
from flywheel_sim.driving.drive import Drive
from flywheel_sim.plant.bench import spin_up_time
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from flywheel_tools.commissioning.frequency_response import Measurement, measure
from flywheel_tools.commissioning.running_loop import POLL_TIME
from flywheel_tools.commissioning.verdict import judge
from flywheel_tools.terminal.errors import RunError


@dataclass(frozen=True)
class Machine:
    filed: Rig
    true: Rig
    speed: float = 0.0  # rad/s

    def true_peaks(self) -> Array:
        """Of each channel, on the fallback gains. Infinite if the loop is unstable."""
        region, period = admissible_region(self.filed), self.filed.period
        gains, cross = region.fallback[speed_band(region, self.speed)], factors(region.cross, self.speed)
        loop = linear_reference.sensitivity(self.true, self.speed, gains, cross, believed=self.filed)
        poles = loop.poles()
        poles = np.log(poles[poles.imag > 0]) / period
        if np.abs(loop.poles()).max() > 1 + 1e-9:
            return np.full(5, np.inf)
        sharp = poles[-poles.real < 0.1 * poles.imag]
        round_poles = (sharp.imag + np.outer(np.linspace(-2, 2, 33), sharp.real)).ravel()
        frequency = np.unique(np.append(np.geomspace(30, np.pi / period, 200), round_poles).clip(30, 3.14 / period))
        return np.diagonal(loop.frequency_response(frequency).magnitude).max(axis=0)

    def lifting(self, seed: int = 0) -> SoftwareInLoop:
        still = Drive(1e3, seed, self.speed, np.tile(AT_REST, (2, 1)), np.zeros(2), np.zeros(2, np.uint8))
        bench = SoftwareInLoop(self.filed, still, plant=self.true)
        bench.loop.ask(Request.LEVITATE)
        return bench

    def levitated(self, seed: int = 0) -> SoftwareInLoop:
        bench = self.lifting(seed)
        bench.run(spin_up_time(self.filed, self.speed) + 1.5)
        return bench


def measured(rig: Rig, bench: SoftwareInLoop) -> Measurement:
    running = bench.loop.core.excitation

    def play(request: ExcitationRequest) -> Generator[Array, None, None]:
        running.waves = request.waves
        excitation.start(running, request.samples, 0)
        try:
            while running.samples_left > 0:
                yield bench.run(POLL_TIME)
        finally:
            running.samples_left = min(running.samples_left, excitation.FADE_SAMPLES)
            bench.run(excitation.FADE_SAMPLES * rig.period)

    return measure(rig, bench.loop.status, play)


def with_bending(rig: Rig, hertz: float, damping: float = 0.01, size: float = 1.0, sign: float = 1.0) -> Rig:
    """With the `flexible` rig's shapes, times `size`. A negative `sign` puts a node between sensors and bearings."""
    mode = BendingMode(
        frequency_hz=hertz,
        damping_ratio=damping,
        shape_at_bearings=(0.9 * size, 0.7 * size),
        shape_at_sensors=(1.3 * size * sign, 1.1 * size * sign),
    )
    return rig.model_copy(update={"rotor": rig.rotor.model_copy(update={"bending_modes": (mode,)})})


def with_housing(rig: Rig, hertz: float, damping: float, times_rotor: float) -> Rig:
    mass, inertia = times_rotor * rig.rotor.mass_kg, 3 * times_rotor * rig.rotor.transverse_inertia_kg_m2
    mount = Mount(frequency_hz=hertz, damping_ratio=damping)
    housing = Housing(
        mass_kg=mass, transverse_inertia_kg_m2=inertia, radial_mount=mount, axial_mount=mount, tilt_mount=mount
    )
    return rig.model_copy(update={"housing": housing})


def random_machine(rigs: list[Rig], rng: np.random.Generator, least_peak: float) -> tuple[Machine, Array]:
    """A stable one with at least that peak, and its true peaks."""

    def between(low: float, high: float) -> float:
        return float(low * (high / low) ** rng.random())

    while True:
        rig, damping = rigs[rng.integers(len(rigs))], between(0.002, 0.05)
        if rng.random() < 0.6:
            true = with_bending(rig, between(200, 0.45 / rig.period), damping, between(0.2, 1.5), rng.choice([-1, 1]))
        else:
            true = with_housing(rig, between(30, 0.2 / rig.period), damping, between(1, 30))
            rig = with_only(rig, Source.NONE)  # feedforward closes a second loop round it, which the reference lacks
        machine = Machine(rig, true, rng.integers(2) * rng.uniform(1000, 8000) * RPM)
        if least_peak < (peaks := machine.true_peaks()).max() < np.inf:
            return machine, peaks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    rigs, rng = [load_rig(find("rig", name)) for name in ("reference", "long")], np.random.default_rng(arguments.seed)
    print("| Rig | Resonance | Hz | Damping | r/min | True peak | Measured | Bound | Zone A | Gains cut by the test |")
    print("|---" * 10 + "|")
    for index in range(arguments.machines):
        machine, peaks = random_machine(rigs, rng, least_peak=3.0 if index % 3 else 0.0)
        bench, mode = (
            machine.levitated(index),
            machine.true.mounts[0] or next(iter(machine.true.rotor.bending_modes), None),
        )
        assert mode is not None
        cells = [machine.filed.name, type(mode).__name__, f"{mode.frequency_hz:.0f}", f"{mode.damping_ratio:.3f}"]
        cells += [f"{machine.speed / RPM:.0f}", f"{peaks.max():.2f}"]
        rang = np.isfinite(bench.loop.core.ringing.ceiling).any()
        try:
            measurement = measured(machine.filed, bench)
            verdict = judge(machine.filed, measurement)
            cells += [f"{max(getattr(peak, name) for peak in verdict.peaks):.2f}" for name in ("height", "bound")]
            cells += [str(verdict.zone_a), str(measurement.gains_held_down and not rang)]
        except RunError as error:
            cells += ["", "", str(error), ""]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
