"""The Bode plots of a commissioning report."""

import math

import numpy as np
from matplotlib.figure import Figure

from flywheel_control.machine.responses import NOMINAL_DELAY
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import MICROMETRE
from flywheel_tools.commissioning.channels import channels
from flywheel_tools.commissioning.frequency_response import Measurement
from flywheel_tools.commissioning.identification import Identified
from flywheel_tools.commissioning.operating_point import loaded_response
from flywheel_tools.commissioning.verdict import Verdict
from flywheel_tools.reports.style import LIMIT_COLOUR


def bode_plots(rig: Rig, measurement: Measurement, identified: Identified, verdict: Verdict) -> Figure:
    response, survey = measurement.response, measurement.survey
    figure = Figure(figsize=(12, 8), layout="constrained")
    gain, phase, sensitivity = figure.subplots(3, len(channels(rig)), sharex=True, sharey="row")
    hertz = response.frequency / (2 * math.pi)
    # The models are drawn between the tones too, and as far as the bending modes.
    highest = max([hertz[-1], *(1.2 * mode.frequency_hz for mode in identified.rig.rotor.bending_modes)])
    fine = survey.frequency[survey.frequency / (2 * math.pi) <= highest]

    def model(of: Rig, delay: float) -> Array:
        return loaded_response(of, response.steady_current, fine, response.speed, delay / rig.period)

    curves = (
        ("measured", ".", hertz, response.plant),
        ("identified", "-", fine / (2 * math.pi), model(identified.rig, identified.delay)),
        ("rig file", ":", fine / (2 * math.pi), model(rig, NOMINAL_DELAY * rig.period)),
    )
    for channel, name in enumerate(channels(rig)):
        for label, style, at, plant in curves:
            gain[channel].loglog(at, np.abs(plant[:, channel, channel]) / MICROMETRE, style, label=label)
            phase[channel].plot(at, (np.angle(plant[:, channel, channel], deg=True) + 90) % -360 - 90, style)
        measured, peak = measurement.sensitivities[channel], verdict.peaks[channel]
        sensitivity[channel].plot(measured.lines * verdict.resolution_hz, np.abs(measured.values), linewidth=0.5)
        sensitivity[channel].plot(peak.line * verdict.resolution_hz, peak.height, "o", fillstyle="none")
        for low, high in verdict.unknown_hz.get(name, []):
            sensitivity[channel].axvspan(low, high, color=LIMIT_COLOUR, alpha=0.15)
        sensitivity[channel].axhline(rig.max_sensitivity, color=LIMIT_COLOUR, linestyle="--")
        gain[channel].set_title(name)
        sensitivity[channel].set_xlabel("frequency (Hz)")
    for axes, label in ((gain, "Bode gain (µm/A)"), (phase, "Bode phase (°)"), (sensitivity, "sensitivity")):
        axes[0].set_ylabel(label)
    gain[0].legend(frameon=False)
    sensitivity[0].text(
        hertz[0], rig.max_sensitivity, f"limit of zone {rig.sensitivity_zone}", color=LIMIT_COLOUR, va="top"
    )
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    return figure
