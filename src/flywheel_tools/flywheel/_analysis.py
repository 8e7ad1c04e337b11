"""The analysis of a rig's design."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flywheel._arguments import StrPath, check_rig, speed_of
from flywheel._pages import write_page
from flywheel_control.machine.rig import Rig
from flywheel_tools.analysis import findings, rig_analysis
from flywheel_tools.analysis.report import write_analysis_report
from flywheel_tools.reports.page import rows_as_text


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """What `analyze` returns. Printing it gives the figures as the command shows them."""

    summary: dict[str, Any]
    """The keys of the command's `--json`, such as `peak_sensitivity`, with `passes`."""

    _result: rig_analysis.Analysis

    def write_report(self, path: StrPath) -> None:
        """Write the report, as one HTML file that needs no network.

        Args:
            path: An .html file. One that exists is replaced only if it is an earlier report.
        """
        write_page(Path(path), lambda file: write_analysis_report(file, self._result))

    def __repr__(self) -> str:
        return f"{findings.introduction(self._result)}\n{rows_as_text(findings.as_rows(self._result))}"


def analyze(rig: Rig, *, speed_rpm: float | None = None) -> Analysis:
    """Sensitivity, margins, critical speeds, unbalance response and load envelope, as `flywheel analyze` finds them.

    Args:
        rig: Any rig. For one that is refused, or whose controller is unstable, the result says why.
        speed_rpm: One speed, in r/min. Without it, the analysis runs from standstill to the permitted speed.
    """
    check_rig(rig)
    result = rig_analysis.analyze(rig, None if speed_rpm is None else speed_of(speed_rpm))
    return Analysis(findings.as_json(result) | {"passes": not findings.problems(result)}, result)
