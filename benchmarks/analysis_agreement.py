"""What `flywheel analyze` states, against python-control and against what commissioning measures on the emulator.

python benchmarks/analysis_agreement.py [RIG ...] [--no-emulator]

python-control closes the exported controller round `linear_reference`'s plant, which shares no code with ours.
Commissioning measures each channel's sensitivity at standstill and at the nominal speed. It does not look for critical
speeds, so its are those of the machine that it identifies at that speed, under the same controller.
"""

import argparse
import functools
from collections.abc import Iterator

import control
import numpy as np
import scipy
from zone_verdict import Machine, measured

import linear_reference
from flywheel_bringup.shipped import CONFIG, find
from flywheel_control.design.linear_loop import linear_controller, linear_plant
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.records import Array
from flywheel_control.units import RPM
from flywheel_tools.analysis.poles import Poles, critical_speeds, whirl_poles
from flywheel_tools.analysis.rig_analysis import Analysis, analyze
from flywheel_tools.commissioning.frequency_response import Measurement
from flywheel_tools.commissioning.identification import identify


def reference_sensitivity(analysis: Analysis, speed: float) -> control.StateSpace:
    """At the coils, with the exported controller interpolated to that speed."""
    assert analysis.controller
    rig, count = analysis.rig, len(analysis.channels)
    unit, zero = np.eye(count), np.zeros((count, count))
    plant = linear_reference.plant(rig, speed)[:count, :count] * control.ss(zero, unit, unit, zero, rig.period)
    controller = control.ss(*analysis.controller.at(speed), rig.period)
    return control.feedback(control.ss([], [], [], unit, rig.period), controller * plant, sign=1)


def reference_peaks(analysis: Analysis, speed: float) -> Array:
    loop = reference_sensitivity(analysis, speed)
    poles = _poles(loop)
    sharp = poles[-poles.real < 0.1 * poles.imag]
    near = (sharp.imag + np.outer(np.linspace(-3, 3, 49), sharp.real)).ravel()
    frequency = np.unique(np.append(np.geomspace(1, 3.14 / loop.dt, 600), near).clip(1, 3.14 / loop.dt))
    return np.diagonal(loop.frequency_response(frequency).magnitude).max(axis=0)


def reference_critical_speeds(analysis: Analysis) -> Array:
    """Near each stated one, the speed at which the pole of that damping has the rotor's frequency."""

    def lead(speed: float, stated: complex) -> float:
        poles = _poles(reference_sensitivity(analysis, speed))
        return float(poles[np.abs(poles - stated).argmin()].imag - speed)

    stated = [each.speed * (1j - np.tan(np.arcsin(each.damping_ratio))) for each in analysis.critical_speeds]
    return np.array([scipy.optimize.brentq(lead, 0.9 * pole.imag, 1.1 * pole.imag, pole, 0.01) for pole in stated])


def _poles(loop: control.StateSpace) -> Array:
    poles = loop.poles()
    return np.log(poles[poles.imag > 0]) / loop.dt


def commissioned(rig: Rig, speed: float) -> Measurement:
    return measured(rig, Machine(rig, rig, speed).levitated())


def measured_peaks(measurement: Measurement) -> Array:
    return np.array([each.peak().height for each in measurement.sensitivities])


def identified_critical_speeds(analysis: Analysis, measurement: Measurement) -> Array:
    """The nearest to each stated one."""
    rig, machine = analysis.rig, identify(analysis.rig, measurement).for_design

    @functools.cache
    def poles_at(speed: float) -> Poles:
        return whirl_poles(linear_plant(machine, speed), linear_controller(rig, speed), speed)

    found = np.array([each.speed for each in critical_speeds(poles_at, analysis.speeds)])
    return np.array([found[np.abs(found - each.speed).argmin()] for each in analysis.critical_speeds])


def difference(stated: Array, other: Array) -> float:
    """The largest, relative."""
    return float(np.abs(stated / other - 1).max(initial=0))


def comparisons(rig: Rig, with_emulator: bool) -> Iterator[tuple[str, str, Array, Array]]:
    """Each figure's name, what it is compared with, and both values."""
    analysis = analyze(rig)
    peaks = np.array([loop.peaks for loop in analysis.loops])
    checked = np.union1d(peaks.argmax(axis=0), np.linspace(0, len(peaks) - 1, 5, dtype=int))
    found = np.max([reference_peaks(analysis, speed) for speed in analysis.speeds[checked]], axis=0)
    yield "peak sensitivity", "python-control", peaks.max(axis=0), found
    critical = np.array([each.speed for each in analysis.critical_speeds]) / RPM
    yield "critical speeds", "python-control", critical, reference_critical_speeds(analysis) / RPM
    if not with_emulator:
        return
    for speed in (0.0, rig.motor.nominal_speed_rpm * RPM):
        figure, stated = f"peak in operation at {speed / RPM:.0f} r/min", analyze(rig, speed).peaks_in_operation[0]
        found = measured_peaks(measurement := commissioned(rig, speed))
        yield figure, "commissioning", stated, found
    yield "critical speeds", "commissioning", critical, identified_critical_speeds(analysis, measurement) / RPM


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rigs", nargs="*", default=[path.stem for path in sorted((CONFIG / "rigs").glob("*.yaml"))])
    parser.add_argument("--no-emulator", action="store_true")
    arguments = parser.parse_args()
    print("| Rig | Figure | Against | Stated | Found | Largest difference |\n" + "|---" * 6 + "|")
    for name in arguments.rigs:
        for figure, against, stated, found in comparisons(load_rig(find("rig", name)), not arguments.no_emulator):
            values = (", ".join(f"{value:.5g}" for value in each.round(3)) for each in (stated, found))
            print(
                "|", " | ".join([name, figure, against, *values, f"{difference(stated, found):.2%}"]), "|", flush=True
            )


if __name__ == "__main__":
    main()
