"""The report of an analysis."""

from pathlib import Path

from flywheel_tools.analysis import findings, limit_plots, loop_plots, rotor_plots
from flywheel_tools.analysis.rig_analysis import Analysis
from flywheel_tools.reports.page import write_report


def write_analysis_report(path: Path, analysis: Analysis) -> Path | None:
    """Gives `path`, or None if it could not be written."""
    figures = limit_plots.obstacle_plots(analysis)
    if analysis.is_stable:
        figures += [loop_plots.sensitivity_plot(analysis), loop_plots.peak_plot(analysis)]
        figures += [rotor_plots.campbell_diagram(analysis), rotor_plots.pole_plot(analysis)]
    elif analysis.loops:
        figures += [rotor_plots.pole_plot(analysis), rotor_plots.campbell_diagram(analysis)]
    else:
        figures.append(rotor_plots.campbell_diagram(analysis))
    if analysis.loops:
        figures.append(loop_plots.nyquist_plot(analysis))
    figures += [
        *loop_plots.bode_plots(analysis),
        rotor_plots.mode_shapes(analysis),
        rotor_plots.unbalance_plot(analysis),
        *loop_plots.gain_plots(analysis),
        limit_plots.envelope_plot(analysis),
        limit_plots.scenario_plot(analysis),
    ]
    return write_report(
        path,
        f"Analysis: {analysis.rig.name}",
        findings.introduction(analysis),
        findings.as_rows(analysis),
        figures,
        [findings.margin_table(analysis)] if analysis.is_stable else [],
        [findings.scenario_table(analysis)],
        rig=analysis.rig,
    )
