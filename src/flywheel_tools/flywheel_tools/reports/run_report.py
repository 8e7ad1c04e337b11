"""The report of a simulated or replayed run: an HTML file, and text or JSON on stdout."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import plotly.graph_objects as go

from flywheel_control.inference.modes import Span
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import MICROMETRE
from flywheel_tools.reports.curves import BEARINGS, Curves
from flywheel_tools.reports.limits import limited_quantities
from flywheel_tools.reports.orbit_plots import orbit_figures
from flywheel_tools.reports.page import Table, rows_as_text, write_report
from flywheel_tools.reports.run_up_plots import run_up_figures
from flywheel_tools.reports.summary import Summary
from flywheel_tools.reports.time_plots import timeline


class RunReport:
    """The verdict comes from the trace, through `add_rotor`. The plots come from the signals, through `curves.add`."""

    def __init__(self, rig: Rig, true_modes: list[Span] | None = None) -> None:
        self.rig, self.true_modes = rig, true_modes
        bias_loss = 2 * rig.amplifier.coil_resistance_ohm * float(rig.bias @ rig.bias)  # two magnets to a channel
        self.summary = Summary(
            rig.offset_limit_m,
            bias_loss,
            has_own_controller=rig.controller is not None,
            has_own_gains=rig.gains is not None,
        )
        self.curves = Curves(rig)
        self.recorded: Curves | None = None  # the rotor that a bag holds, beside the simulated one
        self.unjudged = 0.0  # s

    def add_rotor(self, start: float, rows: Array, statuses: Array) -> None:
        self.summary.add_trace(start, rows)
        self.summary.add_statuses(statuses)

    def add_unjudged(self, spans: Array) -> None:
        """Starts and ends (s) of times without usable data."""
        self.unjudged += float((spans[:, 1] - spans[:, 0]).sum())
        self.curves.add_unjudged(spans)

    def rows(self) -> dict[str, str]:
        return (
            self.summary.rows() | _speed_rows(self.curves) | _effort_rows(self.curves) | _recorded_rows(self.recorded)
        )

    def write(
        self, path: Path, title: str, introduction: str, rows: dict[str, str], compared: Curves | None = None
    ) -> Path | None:
        """`rows` follow the summary's. `compared` is another run, to lay over this one."""
        runs, events = [self.curves, *([compared] if compared else [])], self.summary.event_table()
        modes = {"detected": self.summary.modes} | ({"true": self.true_modes} if self.true_modes else {})
        figures = run_figures(runs, "Simulated rotor. " * bool(self.recorded), modes)
        if self.recorded:
            figures += run_figures([self.recorded], "Recorded rotor. ")
        return write_report(
            path,
            f"Flywheel: {title}",
            introduction,
            self.rows() | rows,
            figures,
            tables=[_comparison_table(runs)] if compared else [],
            closing_tables=[events] * (len(events) > 1),
            rig=self.rig,
        )

    def publish(
        self,
        path: Path,
        title: str,
        introduction: str,
        rows: dict[str, str],
        extra_json: dict[str, Any] | None,
        compared: Curves | None = None,
    ) -> None:
        """With `extra_json`, stdout is one JSON object."""
        written = self.write(path, title, introduction, rows, compared)
        result = None if extra_json is None else self.summary.as_json() | extra_json
        print_result(written, introduction, self.rows() | rows, result)


def write_runs(path: Path, title: str, introduction: str, runs: Sequence[Curves]) -> Path | None:
    """A report without a verdict: of one run, or of up to six laid over each other, with the first one's rig."""
    tables = [_comparison_table(runs)]
    return write_report(path, f"Flywheel: {title}", introduction, {}, run_figures(runs), tables, rig=runs[0].rig)


def print_result(written: Path | None, introduction: str, rows: dict[str, str], result: dict[str, Any] | None) -> None:
    if result is not None:
        print(json.dumps(result | {"report": written and str(written.resolve())}))
    else:
        print(introduction, rows_as_text(rows | {"Report": str(written or "not written")}), sep="\n")


def run_figures(
    runs: Sequence[Curves], prefix: str = "", modes: dict[str, list[Span]] | None = None
) -> list[go.Figure]:
    return [
        timeline(f"{prefix}The run against time", runs, modes or {}),
        *orbit_figures(runs, prefix),
        *run_up_figures(runs, prefix),
    ]


def _speed_rows(run: Curves) -> dict[str, str]:
    if not run.has("energy"):
        return {}
    speed, energy = (np.nanmax(run.envelopes[quantity].highs) for quantity in ("speed", "energy"))
    return {"Highest speed": f"{speed:.0f} r/min, which stores {energy / 1000:.{1 if energy > 1000 else 3}f} kJ"}


def _effort_rows(run: Curves) -> dict[str, str]:
    """Each at the bearing that came nearest to its limit."""
    rows = {}
    for quantity, (unit, _, limits) in limited_quantities(run.rig).items():
        if quantity in ("force", "voltage") and run.has(quantity):
            peaks = np.nanmax(run.bearing_peaks(quantity)[1], axis=0)
            at = int((peaks / limits).argmax())
            rows[f"Peak {quantity}"] = (
                f"{peaks[at]:.1f} {unit} at the {BEARINGS[at]} bearing, {peaks[at] / limits[at]:.0%} of its limit"
            )
    return rows


def _recorded_rows(run: Curves | None) -> dict[str, str]:
    if not (run and run.has("displacement")):
        return {}
    times, peaks = run.bearing_peaks("displacement")
    row, bearing = np.unravel_index(np.nanargmax(peaks), peaks.shape)
    return {
        "Recorded rotor": f"its sensors read up to {peaks[row, bearing] / MICROMETRE:.1f} µm, at the "
        f"{BEARINGS[bearing]} bearing at {times[row]:.1f} s. The verdict and the rows above are the simulated rotor's."
    }


def _comparison_table(runs: Sequence[Curves]) -> Table:
    quantities = limited_quantities(runs[0].rig)
    table = [["Run", *(f"Peak {quantity} ({each.unit})" for quantity, each in quantities.items())]]
    for run in runs:
        peaks = (
            f"{np.nanmax(run.bearing_peaks(quantity)[1]) / each.size:.2f}" if run.has(quantity) else "not recorded"
            for quantity, each in quantities.items()
        )
        table.append([f"{run.name}{' (as measured)' * run.is_measured}", *peaks])
    return table
