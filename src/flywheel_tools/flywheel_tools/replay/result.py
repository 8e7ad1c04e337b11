"""What a replay found."""

from dataclasses import dataclass
from typing import Any

from flywheel_control.units import RPM
from flywheel_tools.recordings.recording import Recording
from flywheel_tools.replay.mount_wear import MountWear
from flywheel_tools.replay.recompute import Comparison
from flywheel_tools.reports.run_report import RunReport

_MOST_UNJUDGED = 0.05  # of the duration


@dataclass(frozen=True)
class ReplayResult:
    recording: Recording
    report: RunReport  # with the summary and the curves of the simulated rotor
    rotor_speed: float  # rad/s
    duration: float  # s
    speed_in_use: float  # the fraction of the time for which the networks had the vehicle's speed
    latched_faults: list[str]
    wear: MountWear
    rate_hides: str  # what the recording's sample rate cannot show
    notices: list[str]
    comparison: Comparison | None  # for a bag of our own

    @property
    def is_covered(self) -> bool:
        return self.report.unjudged <= _MOST_UNJUDGED * self.duration

    @property
    def agrees(self) -> bool:
        return self.comparison is None or self.comparison.agrees is not False

    @property
    def passes(self) -> bool:
        return self.report.summary.passes and self.agrees and self.is_covered

    @property
    def judged(self) -> str:
        unjudged = self.report.unjudged
        missing = f"; {unjudged:.2f} s ({unjudged / self.duration:.1%}) have no usable data" if unjudged > 0 else ""
        return f"Judged: {self.duration - unjudged:.1f} of {self.duration:.1f} s{missing}."

    @property
    def introduction(self) -> str:
        return (
            f"A recorded drive with a simulated rotor: the rig '{self.report.rig.name}' at "
            f"{self.rotor_speed / RPM:.0f} r/min. {self.report.summary.verdict}. {self.judged}"
            f"{f' With more than {_MOST_UNJUDGED:.0%} unjudged, the drive does not pass.' * (not self.is_covered)}"
            f"{' The system no longer does what was recorded.' * (not self.agrees)}"
        )

    def rows(self) -> dict[str, str]:
        """Beside those of the report's summary."""
        recording, source = self.recording, self.recording.speed_source
        return {
            "Recording": f"{recording.samples} samples over {self.duration:.1f} s, with the axes {recording.axes}",
            "Read from": recording.description,
            "Vehicle speed": f"from {source}; in use for {self.speed_in_use:.0%} of the time" if source else "none",
            "Sample rate": self.rate_hides,
            "Fatigue": self.wear.describe(),
            **(self.comparison.rows() if self.comparison else {}),
            **({"Notices": "\n".join(self.notices)} if self.notices else {}),
        }

    def as_json(self) -> dict[str, Any]:
        return self.report.summary.as_json() | {
            "samples": self.recording.samples,
            "duration_s": round(self.duration, 3),
            "unjudged_s": round(self.report.unjudged, 3),
            "sample_rate_hz": round(self.recording.rate, 2),
            "sample_rate_hides": self.rate_hides,
            "rotor_speed_rpm": round(self.rotor_speed / RPM, 1),
            "vehicle_speed_from": self.recording.speed_source,
            "vehicle_speed_share": round(self.speed_in_use, 3),
            "latched_faults": self.latched_faults,
            "fatigue_damage": self.wear.life.damage,
            "notices": self.notices,
            "comparison": self.comparison and self.comparison.as_json(),
        }
