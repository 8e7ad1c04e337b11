"""Scoring detected modes against true ones, event by event."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from flywheel_control.inference.modes import Mode, Span, spans
from flywheel_control.records import Array
from flywheel_sim.driving.drive import Drive

DEADLINE = 0.3  # s from an event's onset


@dataclass
class ClassifierScore:
    """Each wheel crossing is an event of its own, unless the body is still responding to the one before."""

    minutes: float = 0.0
    false_events: int = 0
    # [true, named]. A true event is named by what is detected within the deadline; cruise if that is nothing.
    events: Array = field(default_factory=lambda: np.zeros((len(Mode), len(Mode)), int))
    windows: Array = field(default_factory=lambda: np.zeros((len(Mode), len(Mode)), int))
    delays: dict[Mode, list[float]] = field(default_factory=lambda: {mode: [] for mode in Mode if mode != Mode.CRUISE})

    def add(self, drive: Drive, times: Array, detected: Array) -> None:
        self.minutes += drive.duration / 60
        np.add.at(self.windows, (true_modes_at(drive, times), detected), 1)
        true = _events(spans(drive.time, drive.mode, drive.duration))
        found = _events(spans(times, detected, drive.duration))
        for event in true:
            lasting = [
                span for span in found if _overlap(span, event) and span.end > min(event.end, event.start + DEADLINE)
            ]
            in_time = [span for span in lasting if span.start <= event.start + DEADLINE]
            named = [span for span in in_time if span.mode == event.mode] or in_time
            self.events[event.mode, named[0].mode if named else Mode.CRUISE] += 1
            same = [span for span in lasting if span.mode == event.mode]
            if same:
                self.delays[event.mode].append(max(same[0].start - event.start, 0.0))
        # A second detection of one event is flicker, and as false as a detection of nothing.
        claimed: set[Span] = set()
        for span in found:
            matches = {event for event in true if event.mode == span.mode and _overlap(span, event)}
            self.false_events += not matches - claimed
            claimed |= {event for event in matches if min(event.end, event.start + DEADLINE) < span.end}

    def summary(self) -> dict[str, Any]:
        return {
            "minutes": round(self.minutes, 1),
            "events": int(self.events.sum()),
            "named_in_time": int(self.events.trace()),
            "named_at_all": sum(len(delays) for delays in self.delays.values()),
            "false_events_per_minute": round(self.false_events / self.minutes, 3),
            "window_accuracy": round(float(self.windows.trace() / self.windows.sum()), 4),
            "event_confusion": {mode.label: self.events[mode].tolist() for mode in self.delays},
            "window_confusion": {mode.label: self.windows[mode].tolist() for mode in Mode},
            "delay_s": {
                mode.label: {"median": round(float(np.median(delays)), 3), "worst": round(max(delays), 3)}
                for mode, delays in self.delays.items()
                if delays
            },
        }


def true_modes_at(drive: Drive, times: Array) -> Array:
    return drive.mode[np.searchsorted(drive.time, times, side="right") - 1]


def _events(stretches: list[Span]) -> list[Span]:
    return [span for span in stretches if span.mode != Mode.CRUISE]


def _overlap(found: Span, true: Span) -> bool:
    return found.start < true.end + DEADLINE and found.end > true.start
