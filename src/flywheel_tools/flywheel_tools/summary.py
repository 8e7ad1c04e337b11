"""The verdict on a run."""

from dataclasses import dataclass
from typing import Any

from flywheel_control.feedforward.selection import Source
from flywheel_control.modes import Mode, Span, spans
from flywheel_control.rig import Rig
from flywheel_control.units import MICROMETRE
from flywheel_sim import trace
from flywheel_sim.result import RunResult


@dataclass(frozen=True)
class Summary:
    peak_offset: float
    offset_limit: float
    touchdowns: int
    mean_loss: float
    peak_current: float
    fallback_share: float
    feedforward_shares: dict[str, float]
    modes: list[Span]
    real_time_factor: float

    @classmethod
    def of(cls, result: RunResult, rig: Rig, duration: float) -> "Summary":
        levitated = result.fallback[result.status_times >= trace.LIFT_OFF_TIME]
        sources = result.feedforward[result.status_times >= trace.LIFT_OFF_TIME]
        return cls(
            peak_offset=trace.peak_offset(result.trace),
            offset_limit=rig.offset_limit_m,
            touchdowns=trace.touchdowns(result.trace),
            mean_loss=trace.mean_loss(result.trace),
            peak_current=float(trace.after_lift_off(result.trace)["peak_current"].max()),
            fallback_share=float(levitated.mean()) if len(levitated) else 1.0,
            feedforward_shares={
                source.label: float((sources == source).mean()) for source in Source if source in sources
            },
            modes=spans(result.mode_times, result.modes, duration),
            real_time_factor=duration / result.wall_time,
        )

    @property
    def within_limits(self) -> bool:
        return self.peak_offset <= self.offset_limit and self.touchdowns == 0

    @property
    def verdict(self) -> str:
        return "The rotor stayed within its limit" if self.within_limits else "The rotor exceeded its limit"

    def rows(self) -> dict[str, str]:
        events = [f"{span.mode.label} at {span.start:.1f} s" for span in self.modes if span.mode != Mode.CRUISE]
        more = f", and {len(events) - 12} more" if len(events) > 12 else ""
        fallback = f"fallback for {self.fallback_share:.0%} of the run"
        return {
            "Peak offset": f"{self.peak_offset / MICROMETRE:.1f} µm, of {self.offset_limit / MICROMETRE:g} allowed",
            "Touchdowns": str(self.touchdowns),
            "Mean loss": f"{self.mean_loss:.2f} W",
            "Peak current": f"{self.peak_current:.1f} A",
            "Gains": fallback if self.fallback_share else "scheduled",
            "Feedforward": ", ".join(f"{name} {share:.0%}" for name, share in self.feedforward_shares.items()),
            "Events detected": (", ".join(events[:12]) + more) or "none",
            "Real-time factor": f"{self.real_time_factor:.2f}",
        }

    def as_json(self) -> dict[str, Any]:
        return {
            "simulated": True,
            "peak_offset_um": round(self.peak_offset / MICROMETRE, 3),
            "offset_limit_um": round(self.offset_limit / MICROMETRE, 3),
            "touchdowns": self.touchdowns,
            "mean_loss_w": round(self.mean_loss, 4),
            "peak_current_a": round(self.peak_current, 3),
            "fallback_share": round(self.fallback_share, 4),
            "feedforward_share": {name: round(share, 4) for name, share in self.feedforward_shares.items()},
            "modes": [{"mode": span.mode.label, "start_s": span.start, "end_s": span.end} for span in self.modes],
            "real_time_factor": round(self.real_time_factor, 3),
        }
