"""A report as one HTML file that needs nothing else, and its parts as text."""

import io
import json
import re
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from flywheel_control.files.config import InputError
from flywheel_tools.terminal.outputs import Kind, check_output, head, write_or_go_on

Table = list[list[str]]  # the first row is the heading

LIMIT_COLOUR = "#c00000"  # in every figure, of a limit and what misses it

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem; color: #222 }
th { text-align: left; padding-right: 2rem; font-weight: 600; vertical-align: top; white-space: nowrap }
td { white-space: pre-line }
.grid { border-collapse: collapse; margin-top: 1.5rem }
.grid td { border-top: 1px solid #ddd; padding-right: 2rem; vertical-align: top }
svg { max-width: 100%; height: auto; margin-top: 1.5rem }
"""

# How every report begins, those of earlier releases included.
_OPENING = re.compile(
    rb'<!doctype html>\s*<html lang="en"><head>.*?</title><style>\s*body { font: 16px/1.5 ', re.DOTALL
)
_REPORT = Kind("a report of ours", lambda path: bool(_OPENING.match(head(path))), "the report")


def check_report_path(report: Path) -> None:
    """Before the work, rather than after it. No command reads a report, so this also protects every input."""
    if report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report {report}: expected a file name that ends in .html")
    check_output(report, "--report", _REPORT)


def write_report(
    path: Path,
    title: str,
    introduction: str,
    rows: dict[str, str],
    figures: list[Figure],
    tables: Sequence[Table] = (),
    closing_tables: Sequence[Table] = (),
) -> Path | None:
    """Gives `path`, or None if it could not be written. The command then goes on, and fails at its exit."""
    table = "".join(f"<tr><th>{escape(name)}</th><td>{escape(value)}</td></tr>" for name, value in rows.items())
    body = [
        f"<table>{table}</table>" * bool(rows),
        *map(_grid, tables),
        *map(_inline_svg, figures),
        *map(_grid, closing_tables),
    ]
    page = (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>{escape(title)}</title>'
        f"<style>{_STYLE}</style></head>\n<body><h1>{escape(title)}</h1><p>{escape(introduction)}</p>"
        f"{''.join(body)}</body></html>\n"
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


def _grid(table: Table) -> str:
    tags = ["th", *["td"] * (len(table) - 1)]
    rows = ("".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) for tag, row in zip(tags, table, strict=True))
    return f'<table class="grid">{"".join(f"<tr>{row}</tr>" for row in rows)}</table>'


def _inline_svg(figure: Figure) -> str:
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "<svg" + text.getvalue().partition("<svg")[2]


def publish_tables(
    path: Path, title: str, introduction: str, figures: list[Figure], tables: list[Table], result: dict[str, Any] | None
) -> None:
    """Writes the report, and prints the result as JSON or, without one, the tables."""
    written = write_report(path, title, introduction, {}, figures, tables)
    if result:
        print(json.dumps(result | {"report": written and str(written.resolve())}))
    else:
        print(introduction, *map(_table_as_text, tables), f"Report: {written or 'not written'}", sep="\n\n")
