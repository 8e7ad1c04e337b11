"""The report of a simulated or replayed run: an HTML file, and text or JSON on stdout."""

import json
from pathlib import Path
from typing import Any

from flywheel_control.inference.modes import Span
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_tools.reports import plots
from flywheel_tools.reports.curves import Curves
from flywheel_tools.reports.page import rows_as_text, write_report
from flywheel_tools.reports.summary import Summary


class RunReport:
    def __init__(self, rig: Rig, true_modes: list[Span] | None = None) -> None:
        self.rig, self.true_modes = rig, true_modes
        bias_loss = 2 * rig.amplifier.coil_resistance_ohm * float(rig.bias @ rig.bias)  # two magnets to a channel
        self.summary, self.curves = Summary(rig.offset_limit_m, bias_loss), Curves()
        self.unjudged = 0.0  # s

    def add_rotor(self, start: float, rows: Array, status_times: Array, statuses: Array) -> None:
        self.summary.add_trace(start, rows)
        self.summary.add_statuses(statuses)
        self.curves.add_trace(start, rows)
        self.curves.gains.add(status_times, statuses["gains"].reshape(-1, 6))

    def add_unjudged(self, spans: Array) -> None:
        """Starts and ends (s) of times without usable data."""
        self.unjudged += float((spans[:, 1] - spans[:, 0]).sum())
        self.curves.add_unjudged(spans)

    def publish(
        self, path: Path, title: str, introduction: str, rows: dict[str, str], extra_json: dict[str, Any] | None
    ) -> None:
        """With `extra_json`, stdout is one JSON object."""
        rows, events = self.summary.rows() | rows, self.summary.event_table()
        figures = [
            plots.timeline(self.rig, self.curves, self.summary.modes, self.true_modes),
            plots.orbits(self.rig, self.curves.orbit),
        ]
        written = write_report(
            path, f"Flywheel: {title}", introduction, rows, figures, closing_tables=[events] * (len(events) > 1)
        )
        if extra_json is not None:
            print(json.dumps(self.summary.as_json() | extra_json | {"report": written and str(written.resolve())}))
        else:
            print(introduction, rows_as_text(rows | {"Report": str(written or "not written")}), sep="\n")
