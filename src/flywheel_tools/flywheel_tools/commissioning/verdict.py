"""What a measurement shows of ISO 14839-3's zones, over which band, and what it leaves unknown."""

import math
from dataclasses import dataclass

import numpy as np

from flywheel_control.machine.rig import ZONE_LIMITS, Rig
from flywheel_control.records import Array
from flywheel_tools.commissioning.channels import channels
from flywheel_tools.commissioning.frequency_response import Measurement
from flywheel_tools.commissioning.multisine import BAND, line_spacing
from flywheel_tools.commissioning.peaks import Peak
from flywheel_tools.commissioning.spectra import unseen_width

_ONE_STRETCH = 20  # lines; doubtful ones that lie closer are named together
_MOST_NAMED = 3  # stretches


@dataclass(frozen=True)
class Verdict:
    zone: str  # the worst that the rig file accepts
    is_within: bool | None  # that zone. None if the evidence does not tell
    zone_a: bool | None
    peaks: list[Peak]
    problems: list[str]
    resolution_hz: float
    unseen_hz: tuple[float, float] | None  # round the rotor's speed
    unknown_hz: dict[str, list[tuple[float, float]]]  # by channel

    @property
    def band_hz(self) -> tuple[float, float]:
        return BAND[0] * self.resolution_hz, BAND[-1] * self.resolution_hz

    @property
    def sentence(self) -> str:
        band = "from {:.1f} to {:.0f} Hz, every {:.2f} Hz".format(*self.band_hz, self.resolution_hz)
        if self.unseen_hz:
            band += ", but for {:.0f} to {:.0f} Hz round the speed".format(*self.unseen_hz)
        return {
            True: f"Every channel is {'in zone A' if self.zone_a else 'within zone B'} of ISO 14839-3, {band}.",
            False: f"Not every channel is in zone {self.zone} of ISO 14839-3, measured {band}.",
            None: f"Zone {self.zone} of ISO 14839-3 is not shown by this measurement, {band}.",
        }[self.is_within]


def judge(rig: Rig, measurement: Measurement) -> Verdict:
    hertz, zone, limit = line_spacing(rig) / (2 * math.pi), rig.sensitivity_zone, rig.max_sensitivity
    peaks, problems, unknown = [each.peak() for each in measurement.sensitivities], [], {}
    for channel, (name, peak) in enumerate(zip(channels(rig), peaks, strict=True)):
        if peak.height > limit:
            problems.append(
                f"{name} has a peak sensitivity of {peak.height:.2f} at {peak.line * hertz:.0f} Hz, beyond zone "
                f"{zone} of ISO 14839-3"
            )
        if measurement.saturated[channel] or measurement.gains_held_down:
            unknown[name] = _stretches(BAND, hertz)
        elif peak.height <= limit < peak.bound:
            unknown[name] = _stretches(measurement.sensitivities[channel].lines_that_may_exceed(limit), hertz)
            named = ", ".join(f"{low:.0f} to {high:.0f}" for low, high in unknown[name][:_MOST_NAMED])
            elsewhere = " and elsewhere" * (len(unknown[name]) > _MOST_NAMED)
            problems.append(
                f"{name} may be beyond zone {zone} from {named} Hz{elsewhere}: "
                f"noise or resolution leaves its peak sensitivity between {peak.height:.2f} and {peak.bound:.3g}"
            )
    if saturated := [name for name, is_so in zip(channels(rig), measurement.saturated, strict=True) if is_so]:
        problems.append(f"the amplifiers saturated ({', '.join(saturated)}), so the sensitivity there is unknown")
    if measurement.gains_held_down:
        problems.append(
            "the loop held its gains down, as for a resonance that rings or for lost frames, so the sensitivity on the "
            "fallback gains is unknown"
        )

    def is_within(most: float) -> bool | None:
        if any(peak.height > most for peak in peaks):
            return False
        return None if problems or any(peak.bound > most for peak in peaks) else True

    speed, width = abs(measurement.response.speed) / (2 * math.pi), unseen_width(rig) / (2 * math.pi)
    return Verdict(
        zone=zone,
        is_within=is_within(limit),
        zone_a=is_within(ZONE_LIMITS["A"]),
        peaks=peaks,
        problems=problems,
        resolution_hz=hertz,
        unseen_hz=(max(speed - width, 0.0), speed + width) if speed + width > BAND[0] * hertz else None,
        unknown_hz=unknown,
    )


def _stretches(lines: Array, hertz: float) -> list[tuple[float, float]]:
    parts = np.split(lines, np.flatnonzero(np.diff(lines) > _ONE_STRETCH) + 1)
    return [(round(float(part[0] - 0.5) * hertz, 1), round(float(part[-1] + 0.5) * hertz, 1)) for part in parts]
