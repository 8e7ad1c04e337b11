"""What a levitated rotor's measurements have shown: as JSON, as a summary's rows, and as what to do next."""

from pathlib import Path
from typing import Any

import numpy as np

from flywheel_control.machine.rig import Rig
from flywheel_control.units import MICROMETRE, RPM
from flywheel_tools.commissioning.channels import channels
from flywheel_tools.commissioning.rounds import Outcome, Round


def as_json(filed: Rig, outcome: Outcome) -> dict[str, Any]:
    """Of the last measurement, and under `measurements` of each."""
    last = outcome.rounds[-1]
    found, mass = last.found, filed.rotor.mass_kg
    return {
        "problems": [*last.verdict.problems, *last.problems, *outcome.problems],
        **_measurement(last),
        "measurements": [_measurement(each) for each in outcome.rounds],
        "measured_as_written": outcome.is_measured,
        "bending_modes": [
            mode.model_dump(include={"frequency_hz", "damping_ratio"}) if is_seen else None
            for mode, is_seen in zip(found.rig.rotor.bending_modes, found.modes_seen, strict=True)
        ],
        "housing_resonances_hz": np.round(found.mounts_hz, 1).tolist(),
        **{
            name: {"force_per_current_over_mass": bearing.ki / mass, "stiffness_over_mass": bearing.kx / mass}
            for name, bearing in found.rig.named_bearings.items()
        },
        "direction_confirmed": last.direction,
    }


def as_rows(filed: Rig, outcome: Outcome) -> dict[str, str]:
    *earlier, last = outcome.rounds
    found, measurement = last.found, last.measurement
    rows = {
        f"Peak sensitivity in measurement {number}{' (cautious)' * each.rig.cautious}": _peaks(each)
        for number, each in enumerate(earlier, 1)
    } | {
        "Rotor speed": f"{measurement.response.speed / RPM:.0f} r/min",
        "Peak displacement while measuring": f"{measurement.peak_displacement / MICROMETRE:.1f} µm",
        f"Peak sensitivity (zone {filed.sensitivity_zone}: to {filed.max_sensitivity:g})": _peaks(last),
        "Loop delay": f"{found.delay * 1e6:.0f} µs, or {found.delay / filed.period:.2f} samples; 1.5 are expected",
        "Misfit of the model": f"{found.misfit:.1%}",
    }
    for name, bearing in found.rig.named_bearings.items():
        given = filed.named_bearings.get(name) or filed.named_bearings["radial"]
        rows[f"{name.title()} force per current"] = f"{bearing.ki:.4g} N/A; the file has {given.ki:.4g}"
        rows[f"{name.title()} force per displacement"] = f"{bearing.kx:.4g} N/m; the file has {given.kx:.4g}"
    listed = [f"has {mode.frequency_hz:.1f} Hz with {mode.damping_ratio:.2%}" for mode in filed.rotor.bending_modes]
    for index, (mode, is_seen) in enumerate(zip(found.rig.rotor.bending_modes, found.modes_seen, strict=True)):
        values = f"{mode.frequency_hz:.1f} Hz with {mode.damping_ratio:.2%} damping" if is_seen else "not seen"
        rows[f"Bending mode {index + 1}"] = f"{values}; the file {listed[index] if index < len(listed) else 'lacks it'}"
    return rows | {
        "Direction of spin": {True: "confirmed", False: "REVERSED", None: "too slow to tell"}[last.direction]
    }


def next_steps(outcome: Outcome, out: Path) -> list[str]:
    steps = []
    if mounts := dict.fromkeys(f"{hertz:.0f}" for hertz in outcome.rounds[-1].found.mounts_hz):
        steps.append(f"The housing resonates at {' and '.join(mounts)} Hz. Describe its mounts under `housing`.")
    if outcome.rig and not (outcome.is_measured or outcome.problems):
        steps.append(
            "The verdict is that of the running controller. To measure the new one, stop the bench and run "
            f"`flywheel commission --levitate --rig {out}`."
        )
    if outcome.rig and (known_to := outcome.rig.motor.modes_known_to_rpm):
        steps.append(
            f"The added modes' gyroscopic terms are known only up to {known_to:.0f} r/min, so the new file permits no "
            "more. Commission again near that speed."
        )
    return steps


def _measurement(of: Round) -> dict[str, Any]:
    verdict = of.verdict
    peaks = dict(zip(channels(of.rig), verdict.peaks, strict=True))
    return {
        "speed_rpm": round(of.measurement.response.speed / RPM),
        "peak_offset_um": round(of.measurement.peak_displacement / MICROMETRE, 1),
        "cautious": of.rig.cautious,
        "zone_a": verdict.zone_a,
        "in_accepted_zone": verdict.is_within,
        "band_hz": np.round(verdict.band_hz, 1).tolist(),
        "resolution_hz": round(verdict.resolution_hz, 2),
        "unseen_hz": verdict.unseen_hz and np.round(verdict.unseen_hz, 1).tolist(),
        "unknown_hz": verdict.unknown_hz,
        "peak_sensitivity": {name: round(peak.height, 3) for name, peak in peaks.items()},
        "peak_sensitivity_bound": {name: round(peak.bound, 3) for name, peak in peaks.items()},
        "peak_frequency_hz": {name: round(peak.line * verdict.resolution_hz, 1) for name, peak in peaks.items()},
        "delay_us": round(of.found.delay * 1e6, 1),
        "misfit": round(of.found.misfit, 4),
    }


def _peaks(of: Round) -> str:
    peaks = zip(channels(of.rig), of.verdict.peaks, strict=True)
    return ", ".join(
        f"{name} {peak.height:.2f} at {peak.line * of.verdict.resolution_hz:.0f} Hz" for name, peak in peaks
    )
