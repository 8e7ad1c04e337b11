"""A report as one HTML file that needs nothing else, and its parts as text."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from html import escape
from importlib import metadata
from pathlib import Path
from typing import Any

from plotly.graph_objects import Figure

from flywheel_control.files.config import InputError
from flywheel_control.machine.rig import Rig
from flywheel_tools.reports.figure_html import drawing_scripts, figure_html, has_data
from flywheel_tools.reports.rig_values import rig_values
from flywheel_tools.terminal.outputs import Kind, check_output, head, write_or_go_on

Table = list[list[str]]  # the first row is the heading

_UNBROKEN = 12  # characters of a cell that stay on one line, such as a number and its unit
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem; color: #222 }
h1 { font-size: 1.8rem; line-height: 1.2; margin: 0; overflow-wrap: anywhere }
h2, summary { font-size: 1.15rem; font-weight: 600; margin: 0 }
header { border-bottom: 3px solid #0072b2; padding-bottom: .5rem }
header p, figure p { color: #555; font-size: .9rem; margin: .25rem 0 }
p { overflow-wrap: anywhere }
figure, details { margin: 2rem 0 0 }
summary { cursor: pointer }
table { border-collapse: collapse; width: 100%; margin-top: 1rem; font-size: .95rem }
th, td { text-align: left; vertical-align: top; padding: .25rem 1rem .25rem 0; border-bottom: 1px solid #e4e4e4 }
th { font-weight: 600 }
td { white-space: pre-line; font-variant-numeric: tabular-nums }
.rows th { width: 25% }
.rows td { overflow-wrap: anywhere }
.grid { margin-top: 2rem }
.grid th { border-bottom: 2px solid #999; vertical-align: bottom }
details table { font-size: .85rem }
details th { font: inherit; font-family: ui-monospace, monospace }
.wide { overflow: auto hidden }
.plot { min-width: 40rem }
@media (max-width: 40rem) {
  .rows th, .rows td { display: block; width: auto } .rows th { border: 0; padding-bottom: 0 }
}
@media print {
  body { margin: 0; padding: 0 } table { font-size: .8rem } figure, tr { break-inside: avoid }
  .wide { overflow: visible } .modebar { display: none !important } .plot { zoom: var(--fit) }
  details::details-content { content-visibility: visible }
}
"""
# The browser itself then keeps the page off the network.
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"

# How every report begins, those of earlier releases included.
_OPENING = re.compile(
    rb'<!doctype html>\s*<html lang="en"><head>.*?</title><style>\s*body { font: 16px/1.5 ', re.DOTALL
)
_REPORT = Kind("a report of ours", lambda path: bool(_OPENING.match(head(path))), "the report")


def check_report_path(report: Path, option: str = "--report") -> None:
    """Before the work, rather than after it. No command reads a report, so this also protects every input."""
    if report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{option} {report}: expected a file name that ends in .html")
    check_output(report, option, _REPORT)


def write_report(
    path: Path,
    title: str,
    introduction: str,
    rows: dict[str, str],
    figures: Sequence[Figure],
    tables: Sequence[Table] = (),
    closing_tables: Sequence[Table] = (),
    *,
    rig: Rig | None = None,
) -> Path | None:
    """Gives `path`, or None if it could not be written. The command then goes on, and fails at its exit.

    Figures without data are left out.
    """
    plots = [figure_html(figure) for figure in figures if has_data(figure)]
    written = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")
    body = [
        f"<header><h1>{escape(title)}</h1><p>Written on {written} by flywheel {_version()}</p></header>",
        f"<p>{escape(introduction)}</p>",
        _rows(rows),
        *map(_grid, tables),
        *plots,
        *map(_grid, closing_tables),
        f"<details><summary>The rig's values</summary>{_rows(rig_values(rig))}</details>" if rig else "",
        drawing_scripts() if plots else "",
    ]
    page = (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><title>{escape(title)}</title>'
        f"<style>{_STYLE}</style></head>\n<body>{''.join(body)}</body></html>\n"
    ).encode(errors="replace")
    return path if write_or_go_on(path, "--report", _REPORT, lambda file: file.write_bytes(page)) else None


def _table_as_text(table: Table) -> str:
    """In Markdown, which reads well enough in a terminal too."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    rows = [table[0], ["-" * width for width in widths], *table[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def rows_as_text(rows: dict[str, str]) -> str:
    width = max(map(len, rows), default=0) + 2
    return "\n".join(f"  {name:<{width}}{value}".replace("\n", "\n  " + " " * width) for name, value in rows.items())


def _version() -> str:
    try:
        return metadata.version("flywheel_tools")  # as colcon installs it
    except metadata.PackageNotFoundError:
        return metadata.version("flywheel")


def _rows(rows: dict[str, str]) -> str:
    cells = "".join(f"<tr><th>{escape(name)}</th><td>{escape(value)}</td></tr>" for name, value in rows.items())
    return f'<table class="rows">{cells}</table>' * bool(rows)


def _grid(table: Table) -> str:
    widths = (max(map(len, column[1:]), default=0) for column in zip(*table, strict=True))
    heading = "".join(
        f'<th style="min-width: {min(width, _UNBROKEN)}ch">{escape(cell)}</th>'
        for cell, width in zip(table[0], widths, strict=True)
    )
    rows = "".join("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in table[1:])
    return f'<div class="wide"><table class="grid"><tr>{heading}</tr>{rows}</table></div>'


def publish_tables(
    path: Path,
    title: str,
    introduction: str,
    figures: Sequence[Figure],
    tables: list[Table],
    result: dict[str, Any] | None,
    *,
    rig: Rig | None = None,
) -> None:
    """Writes the report, and prints the result as JSON or, without one, the tables."""
    written = write_report(path, title, introduction, {}, figures, tables, rig=rig)
    if result:
        print(json.dumps(result | {"report": written and str(written.resolve())}))
    else:
        print(introduction, *map(_table_as_text, tables), f"Report: {written or 'not written'}", sep="\n\n")
