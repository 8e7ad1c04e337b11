"""What an analysis shows: as JSON, in plain words, and as tables."""

import math
from typing import Any

import numpy as np

from flywheel_control.design.gain_region import as_designed
from flywheel_control.design.own_gains import trimming
from flywheel_control.records import Array
from flywheel_control.units import GRAVITY, MICROMETRE, RPM
from flywheel_tools.analysis.envelope import LOAD_FREQUENCY_HZ, Allowed, LoadEnvelope
from flywheel_tools.analysis.loop import zone
from flywheel_tools.analysis.rig_analysis import Analysis
from flywheel_tools.analysis.unbalance import Amplitudes
from flywheel_tools.offline.targets import is_gimballed
from flywheel_tools.reports.page import Table

HZ = 2 * math.pi  # rad/s
_NOTABLE = 0.02


def problems(analysis: Analysis) -> list[str]:
    found, rig = [], analysis.rig
    if analysis.refusal:
        return [f"the loop would not start: {analysis.refusal}"]
    if analysis.shortfall:
        found.append(
            f"the rotor may not reach its top speed of {rig.motor.top_speed_rpm:.0f} r/min: {analysis.shortfall}"
        )
    elif analysis.speeds[-1] > analysis.permitted_speed:
        found.append(f"{_rpm(analysis.speeds[-1])} is above the permitted speed")
    if not analysis.is_stable:
        found.append(_instability(analysis))
    elif (peak := max(analysis.peak_sensitivity.values())) > rig.max_sensitivity:
        found.append(f"a peak sensitivity of {peak:.2f} is beyond zone {rig.sensitivity_zone} of ISO 14839-3")
    elif (peak := analysis.peaks_in_operation.max()) > rig.max_sensitivity:
        name = analysis.channels[analysis.peaks_in_operation.max(axis=0).argmax()]
        found.append(
            f"with feedforward, the adaptive filters and the rotor's weight, {name} has a peak sensitivity of "
            f"{peak:.2f}, beyond zone {rig.sensitivity_zone} of ISO 14839-3"
        )
    return found


def as_json(analysis: Analysis) -> dict[str, Any]:
    def by_channel(peaks: Any) -> dict[str, Any]:
        worst = np.max(peaks, axis=0) if analysis.is_stable and len(peaks) else [math.inf] * len(analysis.channels)
        return dict(zip(analysis.channels, _rounded(worst), strict=True))

    loops, unbalance = analysis.loops, analysis.unbalance
    return {
        "rig": analysis.rig.name,
        "problems": problems(analysis),
        "refusal": analysis.refusal,
        "permitted_speed_rpm": round(analysis.permitted_speed / RPM),
        "speed_limited_by": analysis.refusal or analysis.shortfall,
        "speeds_rpm": (analysis.speeds / RPM).round(3).tolist(),
        "stable": analysis.is_stable if loops else None,
        "zone": analysis.zone,
        "peak_sensitivity": by_channel([loop.peaks for loop in loops]),
        "peak_sensitivity_at_sensors": by_channel([np.abs(loop.sensitivity_at_sensors).max(axis=0) for loop in loops]),
        "peak_sensitivity_in_operation": by_channel(analysis.peaks_in_operation),
        "margins": {
            name: {key: _rounded(value) for key, value in each.items()} for name, each in _margins(analysis).items()
        },
        "critical_speeds_rpm": [round(each.speed / RPM, 1) for each in analysis.critical_speeds],
        "critical_damping_ratios": _rounded([each.damping_ratio for each in analysis.critical_speeds]),
        "unbalance_response": unbalance
        and {name: _largest(analysis, getattr(unbalance, name)) for name in ("linear", "settled")},
        "gains_trimmed": _trimming(analysis),
        "load_envelope": _envelope(analysis.envelope),
    }


def introduction(analysis: Analysis) -> str:
    rig, found = analysis.rig, problems(analysis)
    sentences = [f"{problem[0].upper()}{problem[1:].rstrip('.')}." for problem in found]
    if not found:
        sentences.append(f"This rig may run up to its top speed of {rig.motor.top_speed_rpm:.0f} r/min.")
    if analysis.is_stable:
        peak = max(analysis.peak_sensitivity.values())
        sentences.append(
            f"The loop is stable {_speeds(analysis)}, with a peak sensitivity of {peak:.2f}: zone {analysis.zone} of "
            "ISO 14839-3."
        )
        operating = peak if analysis.refusal else analysis.peaks_in_operation.max()
        if abs(operating / peak - 1) > _NOTABLE:
            sentences.append(f"In operation it is {operating:.2f}: zone {zone(operating)}.")
    return " ".join(
        [*sentences, _scenario_sentence(analysis), "All is computed from the rig file; nothing is measured."]
    )


def as_rows(analysis: Analysis) -> dict[str, str]:
    rig, envelope, speed = analysis.rig, analysis.envelope, _rated_speed(analysis)
    rows = {}
    if analysis.loops:
        rows["Controller"] = _controller(analysis)
    if not analysis.refusal:
        energy = rig.rotor.polar_inertia_kg_m2 * analysis.permitted_speed**2 / 2
        rows["Permitted speed"] = f"{_rpm(analysis.permitted_speed)}, which stores {energy / 3600:.4g} Wh"
    if analysis.is_stable:
        rows["Peak sensitivity"] = ", ".join(f"{name} {peak:.2f}" for name, peak in analysis.peak_sensitivity.items())
        rows["Critical speeds"] = (
            "\n".join(
                f"{_rpm(each.speed)}, damping ratio {each.damping_ratio:.2g}" for each in analysis.critical_speeds
            )
            or "none"
        )
    elif analysis.loops:
        rows["Stability"] = _instability(analysis)
    if analysis.is_stable and analysis.unbalance:
        linear, settled = (_largest(analysis, each) for each in (analysis.unbalance.linear, analysis.unbalance.settled))
        amplitudes = "up to {displacement_um:.3g} µm, {current_a:.2g} A and {voltage_v:.3g} V"
        rows["Unbalance response"] = f"{amplitudes.format(**settled)}\nwithout the adaptive filters, " + (
            amplitudes.format(**linear)
        )

    def allowed(of: Allowed) -> tuple[float, ...]:
        return tuple(float(np.interp(speed, envelope.speeds, each)) for each in (of.by_force, of.by_voltage))

    line = "{0}: {2:.3g} {1} by force, {3:.3g} {1} by voltage"
    accelerations = {"radial": envelope.radial_acceleration, "axial": envelope.axial_acceleration}
    loads = [line.format(name, "g", *np.divide(allowed(of), GRAVITY)) for name, of in accelerations.items() if of]
    loads += [line.format("tilt rate", "rad/s", *allowed(envelope.tilt_rate))] * (speed > 0)
    return rows | {f"Loads allowed at {_rpm(speed)}": "\n".join(loads)}


def margin_table(analysis: Analysis) -> Table:
    """Each figure is the worst over the speeds analysed."""
    table = [["Channel", "Peak sensitivity", "Zone", "In operation", "Gain margins", "Phase margin", "Disk margin"]]
    for channel, (name, each) in enumerate(_margins(analysis).items()):
        peak = analysis.peak_sensitivity[name]
        table.append(
            [
                name,
                f"{peak:.2f} at {each['peak_frequency_hz']:.0f} Hz, {each['peak_speed_rpm']:.0f} r/min",
                zone(peak),
                f"{analysis.peaks_in_operation[:, channel].max():.2f}" if len(analysis.peaks_in_operation) else "",
                f"−{each['gain_decrease_db']:.1f}, +{each['gain_increase_db']:.1f} dB".replace("inf", "∞"),
                f"{each['phase_margin_deg']:.1f}°".replace("inf", "∞"),
                f"{each['disk_margin']:.2f}: ±{each['disk_gain_db']:.1f} dB, ±{each['disk_phase_deg']:.0f}°",
            ]
        )
    return table


def scenario_table(analysis: Analysis) -> Table:
    speed, gimbal = _rated_speed(analysis), " (outside the gimbal)" * is_gimballed(analysis.rig)
    heading = ["Scenario", "Radial (g)", "Axial (g)", f"Tilt rate (rad/s){gimbal}"]
    table = [[*heading, f"Current at {_rpm(speed)}, of the limit", "Voltage, of the limit"]]
    for name, fractions in _needs(analysis.envelope, speed).items():
        load = analysis.envelope.scenarios[name]
        peaks = load.radial_acceleration / GRAVITY, load.axial_acceleration / GRAVITY, load.tilt_rate
        table.append([name, *(f"{each:.2f}" for each in peaks), *(f"{each:.0%}" for each in fractions)])
    return table


def _rpm(speed: float) -> str:
    return f"{speed / RPM:.0f} r/min"


def _speeds(analysis: Analysis) -> str:
    return f"{'from standstill to' if len(analysis.speeds) > 1 else 'at'} {_rpm(analysis.speeds[-1])}"


def _rated_speed(analysis: Analysis) -> float:
    """At which the loads are stated."""
    return float(min(analysis.speeds[-1], analysis.rig.motor.top_speed_rpm * RPM))


def _scenario_sentence(analysis: Analysis) -> str:
    envelope = analysis.envelope
    speeds = envelope.speeds[envelope.speeds <= (math.inf if analysis.refusal else analysis.permitted_speed)]
    lacking = [[name for name, needs in _needs(envelope, speed).items() if max(needs) > 1] for speed in speeds]
    if lacking[0]:
        return (
            f"Even at standstill, the bearings lack the force or voltage for these scenarios: {', '.join(lacking[0])}."
        )
    sentence = "The bearings have the force and voltage for the loads of every shipped scenario"
    if first := next((index for index, names in enumerate(lacking) if names), None):
        return f"{sentence} up to {_rpm(speeds[first - 1])}, and then not for: {', '.join(lacking[first])}."
    return f"{sentence}."


def _controller(analysis: Analysis) -> str:
    rig = analysis.rig
    if rig.controller is not None:
        return f"your own, with {rig.controller}"
    kind = "PID" if as_designed(rig).uses_pid else "cautious lead" if rig.cautious else "radial state feedback"
    kind += " and an axial PID" * bool(kind != "PID" and rig.axial)
    if not rig.gains:
        return f"{kind}, on the fallback gains"
    return f"{kind}, on your own gains, {_trimming(analysis) or 'as you gave them'}"


def _trimming(analysis: Analysis) -> str | None:
    """Of the user's own gains: at the ends of the speeds analysed, or else wherever it begins."""
    if analysis.gains is None:
        return None
    rig, speeds = analysis.rig, analysis.speeds.tolist()
    candidates = ([speeds[0], speeds[-1]], *([speed] for speed in speeds))
    return next(filter(None, (trimming(rig, each) for each in candidates)), None) if rig.gains else None


def _instability(analysis: Analysis) -> str:
    poles = next(loop.poles for loop in analysis.loops if not loop.poles.is_stable)
    fastest = poles.values[poles.values.real.argmax()]
    return (
        f"the loop is unstable at {_rpm(poles.speed)}, where a mode of {fastest.imag / HZ:.0f} Hz grows at "
        f"{fastest.real:.3g} 1/s"
    )


def _margins(analysis: Analysis) -> dict[str, dict[str, float]]:
    """By channel, each the worst over the speeds. An unstable loop has none."""
    if not analysis.is_stable:
        return {}
    found = {}
    for name, at_speeds in zip(
        analysis.channels, zip(*(loop.margins for loop in analysis.loops), strict=True), strict=True
    ):
        worst = int(np.argmax([round(each.peak_sensitivity, 3) for each in at_speeds]))
        least_phase, disk = min(at_speeds, key=lambda each: each.phase), min(each.disk for each in at_speeds)
        found[name] = {
            "peak_frequency_hz": at_speeds[worst].peak_frequency / HZ,
            "peak_speed_rpm": analysis.speeds[worst] / RPM,
            "gain_increase_db": 20 * math.log10(min(each.gain_increase for each in at_speeds)),
            "gain_decrease_db": 20 * math.log10(min(each.gain_decrease for each in at_speeds)),
            "phase_margin_deg": math.degrees(least_phase.phase),
            "crossover_hz": least_phase.crossover / HZ,
            "disk_margin": disk,
            "disk_gain_db": 20 * math.log10((2 + disk) / (2 - disk)) if disk < 2 else math.inf,
            "disk_phase_deg": math.degrees(2 * math.atan(disk / 2)),
        }
    return found


def _largest(analysis: Analysis, amplitudes: Amplitudes) -> dict[str, float]:
    """Up to the permitted speed."""
    assert analysis.unbalance
    permitted = analysis.unbalance.speeds <= analysis.permitted_speed
    values = amplitudes.displacement / MICROMETRE, amplitudes.current, amplitudes.voltage
    largest = _rounded([each[permitted].max(initial=0) for each in values])
    return dict(zip(("displacement_um", "current_a", "voltage_v"), largest, strict=True))


def _needs(envelope: LoadEnvelope, speed: float) -> dict[str, list[float]]:
    """Each scenario's fraction of the current and of the voltage."""
    return {
        name: [
            float(np.interp(speed, envelope.speeds, each)) for each in (load.current_fraction, load.voltage_fraction)
        ]
        for name, load in envelope.scenarios.items()
    }


def _envelope(envelope: LoadEnvelope) -> dict[str, Any]:
    def allowed(of: Allowed | None) -> dict[str, Any] | None:
        return None if of is None else {"by_force": _rounded(of.by_force), "by_voltage": _rounded(of.by_voltage)}

    return {
        "speeds_rpm": (envelope.speeds / RPM).round(3).tolist(),
        "load_frequency_hz": LOAD_FREQUENCY_HZ,
        "radial_acceleration_m_s2": allowed(envelope.radial_acceleration),
        "axial_acceleration_m_s2": allowed(envelope.axial_acceleration),
        "tilt_rate_rad_s": allowed(envelope.tilt_rate),
        "scenarios": {
            name: {
                "radial_acceleration_m_s2": _rounded(load.radial_acceleration),
                "axial_acceleration_m_s2": _rounded(load.axial_acceleration),
                "tilt_rate_rad_s": _rounded(load.tilt_rate),
                "current_fraction": _rounded(load.current_fraction),
                "voltage_fraction": _rounded(load.voltage_fraction),
            }
            for name, load in envelope.scenarios.items()
        },
    }


def _rounded(values: float | list[float] | Array) -> Any:
    """To four digits, and None for what is not finite, which JSON cannot hold."""
    if isinstance(values, float):
        return float(f"{values:.4g}") if math.isfinite(values) else None
    return [_rounded(float(each)) for each in values]
