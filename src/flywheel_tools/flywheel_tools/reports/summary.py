"""The verdict on a run, gathered piece by piece."""

from collections import Counter
from typing import Any

import numpy as np

from flywheel_control.core.feedforward.selection import Source
from flywheel_control.inference.modes import Mode, Span
from flywheel_control.records import Array
from flywheel_control.units import MICROMETRE
from flywheel_sim.plant.trace import ROW
from flywheel_tools.reports.fault_log import FaultLog
from flywheel_tools.reports.page import Table

_MOST_NAMED, _MOST_LISTED = 12, 100  # events
_LONGEST_BRIDGED = 1.0  # s without samples, through which a mode is taken to hold
_DETECTION_TIME, _IN_OTHER_EVENT = 1.0, 0.2  # s before an event is named, in which its peak may lie


class Summary:
    def __init__(
        self,
        displacement_limit: float,
        bias_loss: float = 0.0,
        *,
        has_own_controller: bool = False,
        has_own_gains: bool = False,
    ) -> None:
        self._has_own_controller = has_own_controller
        self.displacement_limit, self._bias_loss = displacement_limit, bias_loss
        self.peak_displacement = self.peak_time = self.peak_current = 0.0
        self.gains = "your own" if has_own_gains else "scheduled"  # whose, apart from the fallback's
        self.touchdowns = 0
        self.modes: list[Span] = []
        self._peaks: dict[float, float] = {}  # by the start of a span
        self._recent = (np.empty(0), np.empty(0))  # times and displacements
        self.faults = FaultLog()
        self._in_contact = False
        self._loss, self._rows = 0.0, 0
        self._fallbacks, self._sources = 0, Counter[int]()

    def add_modes(self, spans: list[Span]) -> None:
        """Before the trace of the same time."""
        for span in spans:
            if self.modes and span.start - (last := self.modes[-1]).end <= _LONGEST_BRIDGED:
                self.modes[-1] = Span(last.mode, last.start, span.end if span.mode == last.mode else span.start)
                if span.mode == last.mode:
                    continue
            self.modes.append(span)

    def add_trace(self, start: float, rows: Array) -> None:
        if not len(rows):
            return
        displacements = rows["offset"]
        if displacements.max() > self.peak_displacement:
            self.peak_displacement, self.peak_time = (
                float(displacements.max()),
                start + int(displacements.argmax()) * ROW,
            )
        self.peak_current = max(self.peak_current, float(rows["peak_current"].max()))
        self.touchdowns += int(np.count_nonzero(np.diff(rows["contact"].astype(int), prepend=self._in_contact) == 1))
        self._in_contact = bool(rows["contact"][-1])
        self._loss, self._rows = self._loss + float(rows["loss"].sum(dtype=float)), self._rows + len(rows)
        self._add_peaks(start + (np.arange(len(rows)) + 0.5) * ROW, displacements)

    def _add_peaks(self, times: Array, displacements: Array) -> None:
        times, displacements = np.append(self._recent[0], times), np.append(self._recent[1], displacements)
        self._recent = times[-round(_DETECTION_TIME / ROW) :], displacements[-round(_DETECTION_TIME / ROW) :]
        for index in reversed(range(len(self.modes))):
            if (span := self.modes[index]).end <= times[0]:
                break
            others = (each.end for each in self.modes[max(index - 2, 0) : index] if each.mode != Mode.CRUISE)
            onset = max(span.start - _DETECTION_TIME, min(max(others, default=0), span.start - _IN_OTHER_EVENT))
            during = displacements[(times >= onset) & (times < span.end)]
            self._peaks[span.start] = max(self._peaks.get(span.start, 0.0), float(during.max(initial=0)))

    def add_statuses(self, statuses: Array) -> None:
        self._fallbacks += int(statuses["fallback"].sum())
        self._sources.update(statuses["source"].tolist())

    @property
    def mean_loss(self) -> float:
        return self._loss / max(self._rows, 1)

    @property
    def fallback_fraction(self) -> float:
        return self._fallbacks / self._sources.total() if self._sources else 1.0

    @property
    def feedforward_fractions(self) -> dict[str, float]:
        return {Source(source).label: count / self._sources.total() for source, count in sorted(self._sources.items())}

    @property
    def within_limits(self) -> bool:
        return self.peak_displacement <= self.displacement_limit and self.touchdowns == 0

    @property
    def passes(self) -> bool:
        return self.within_limits and not self.faults.latched

    @property
    def verdict(self) -> str:
        rotor = "The rotor stayed within its limit" if self.within_limits else "The rotor exceeded its limit"
        if not self.faults.latched:
            return rotor
        return f"{rotor}, {'but' if self.within_limits else 'and'} the loop latched {', '.join(self.faults.latched)}"

    def rows(self) -> dict[str, str]:
        events = [f"{span.mode.label} at {span.start:.1f} s" for span in self._events()]
        more = f", and {len(events) - _MOST_NAMED} more" if len(events) > _MOST_NAMED else ""
        fallback = f"fallback for {self.fallback_fraction:.0%} of the run"
        heading, usual = ("Own controller", "in use throughout") if self._has_own_controller else ("Gains", self.gains)
        peak = f"{self.peak_displacement / MICROMETRE:.1f} µm at {self.peak_time:.1f} s"
        bias = f", of which the bias currents take {self._bias_loss:.2f} W" if self._bias_loss else ""
        return {
            "Peak displacement": f"{peak}, of {self.displacement_limit / MICROMETRE:g} allowed",
            "Touchdowns": str(self.touchdowns),
            "Faults": self.faults.describe(),
            "Mean loss": f"{self.mean_loss:.2f} W{bias}",
            "Peak current": f"{self.peak_current:.1f} A{', beside the bias' if bias else ''}",
            heading: fallback if self.fallback_fraction >= 0.005 else usual,
            "Feedforward": ", ".join(f"{name} {part:.0%}" for name, part in self.feedforward_fractions.items()),
            "Events detected": (", ".join(events[:_MOST_NAMED]) + more) or "none",
        }

    def event_table(self) -> Table:
        events = self._events()
        worst = sorted(events, key=lambda span: -self._peaks.get(span.start, 0.0))[:_MOST_LISTED]
        heading = "Event" if len(worst) == len(events) else f"Event (the worst {len(worst)} of {len(events)})"
        table = [[heading, "From (s)", "To (s)", "Peak displacement (µm)"]]
        for span in sorted(worst, key=lambda span: span.start):
            peak = self._peaks.get(span.start, 0) / MICROMETRE
            table.append([span.mode.label, f"{span.start:.2f}", f"{span.end:.2f}", f"{peak:.1f}"])
        return table

    def as_json(self) -> dict[str, Any]:
        return {
            "simulated": True,
            "peak_offset_um": round(self.peak_displacement / MICROMETRE, 3),
            "peak_at_s": round(self.peak_time, 3),
            "offset_limit_um": round(self.displacement_limit / MICROMETRE, 3),
            "touchdowns": self.touchdowns,
            "faults": dict(self.faults.counts),
            "mean_loss_w": round(self.mean_loss, 4),
            "peak_current_a": round(self.peak_current, 3),
            "fallback_share": round(self.fallback_fraction, 4),
            "feedforward_share": {name: round(part, 4) for name, part in self.feedforward_fractions.items()},
            "modes": [
                {"mode": span.mode.label, "start_s": round(span.start, 3), "end_s": round(span.end, 3)}
                for span in self.modes
            ],
        }

    def _events(self) -> list[Span]:
        return [span for span in self.modes if span.mode != Mode.CRUISE]
