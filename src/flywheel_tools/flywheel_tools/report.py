"""A report as one HTML file that needs nothing else, and its parts as text."""

import io
import os
from collections.abc import Sequence
from html import escape
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from flywheel_control.config import InputError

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


def check_report_path(report: Path) -> None:
    """Before the work, rather than after it."""
    if report.suffix.lower() not in (".html", ".htm") or report.is_dir():
        raise InputError(f"--report {report}: expected a file name that ends in .html")
    if not os.access(report if report.exists() else report.parent, os.W_OK):
        raise InputError(f"{report}: cannot write the report there; choose another place with --report")


def write_report(
    path: Path,
    title: str,
    introduction: str,
    rows: dict[str, str],
    figures: list[Figure],
    tables: Sequence[Table] = (),
    closing_tables: Sequence[Table] = (),
) -> None:
    table = "".join(f"<tr><th>{escape(name)}</th><td>{escape(value)}</td></tr>" for name, value in rows.items())
    body = [
        f"<table>{table}</table>" * bool(rows),
        *map(_grid, tables),
        *map(_inline_svg, figures),
        *map(_grid, closing_tables),
    ]
    path.write_text(
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>{escape(title)}</title>'
        f"<style>{_STYLE}</style></head>\n<body><h1>{escape(title)}</h1><p>{escape(introduction)}</p>"
        f"{''.join(body)}</body></html>\n",
        encoding="utf-8",
        errors="replace",
    )


def table_as_text(table: Table) -> str:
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
