# SPDX-License-Identifier: BSD-3-Clause
"""Writes a run up as one HTML page that needs no other file."""

import base64
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from .analysis import Row, rows_of, series_name, series_of
from .cliffs import Cliff, cliffs_of
from .optional import available
from .results import Results
from .summary import LEGEND, figure_table, figure_tables, findings, setting
from .tables import Table, as_html

NO_PLOTS = "There are no plots, because matplotlib is missing (Debian: python3-matplotlib)."
PLOT_LEGEND = ("A band spans the samples. A hollow figure saw another placement of the CPUs than "
               "the rest of its plot, and a hollow ratio is not clearly different from 1. An "
               "overview has a gap where the contenders saw no common placement.")
LONG_TABLE = 20  # Rows. One with more is folded.
CSS = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72em; margin: 2em auto; padding: 0 1em }
h2 { font-size: 1.2em; margin: 1.6em 0 .4em }
img { max-width: 100% }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .2em 1.2em .2em 0; border-bottom: 1px solid #ddd }
summary { cursor: pointer; color: #0072b2 }
pre { background: #f5f5f5; padding: 1em; overflow-x: auto }
"""


@dataclass(frozen=True)
class Plot:
    title: str
    png: bytes
    table: Table | None  # The figures in it, if no other table has them.


def _overviews(rows: Sequence[Row]) -> list[Plot]:
    from .plots import plot_overview

    alike: dict[tuple[str | None, str, str], list[list[Row]]] = {}
    for series in series_of(rows):
        axis, names = series[0].case.axis, series[0].case.contenders
        if len(names) > 1 and any(row.ratio(names[1]) for row in series):
            alike.setdefault((axis, names[0], names[1]), []).append(series)
    return [Plot(f"Overview: {subject} and {other} by {axis}", plot_overview(members), None)
            for (axis, subject, other), members in alike.items() if len(members) > 1]


def _plots(rows: Sequence[Row], cliffs: Sequence[Cliff]) -> list[Plot]:
    from .plots import plot_leads, plot_series

    single = [row for row in rows if not row.case.axis
              and any(row.ratio(name) for name in row.case.contenders[1:])]
    plots = [Plot("Leads", plot_leads(single), None)] if single else []
    plots += _overviews(rows)
    for series in series_of(rows):
        name = series_name(series[0].case)
        png = plot_series(series, [cliff for cliff in cliffs if cliff.series == name])
        plots.append(Plot(name, png, figure_table(name, series)))
    return plots


def _folded(table: Table) -> str:
    return f"<details><summary>{len(table.rows)} rows</summary>{as_html(table)}</details>"


def _sections(tables: Iterable[Table]) -> list[str]:
    return [f"<h2>{escape(table.title)}</h2>"
            + (_folded(table) if len(table.rows) > LONG_TABLE else as_html(table))
            for table in tables if table.rows]


def _figure(plot: Plot) -> str:
    source = "data:image/png;base64," + base64.b64encode(plot.png).decode()
    return (f'<h2>{escape(plot.title)}</h2><img alt="{escape(plot.title)}" src="{source}">'
            + (_folded(plot.table) if plot.table else ""))


def _save_plots(plots: Sequence[Plot], directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for number, plot in enumerate(plots, start=1):
        name = "-".join(re.findall(r"[a-z0-9]+", plot.title.lower()))[:100]
        (directory / f"{number:02}-{name}.png").write_bytes(plot.png)


def page(results: Results, comparison: Sequence[Table], plot_directory: Path | None) -> str:
    header, rows = results.header, rows_of(results)
    cliffs = cliffs_of(results, rows)
    can_plot = available("matplotlib.figure")
    plots = _plots(rows, cliffs) if can_plot else []
    if plot_directory:
        _save_plots(plots, plot_directory)
    return "\n".join([
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(header.title)}</title><style>{CSS}</style></head><body>",
        f"<h1>{escape(header.title)}</h1><p>Started {escape(header.started)}.</p>",
        f"<p>{escape(LEGEND)} {PLOT_LEGEND if can_plot else NO_PLOTS}</p>",
        *_sections([*comparison, *findings(results, rows, cliffs)]),
        *map(_figure, plots),
        *_sections(figure_tables([row for row in rows if not (can_plot and row.case.axis)])),
        *_sections([setting(results)]),
        f"<h2>Description</h2><pre>{escape(header.description)}</pre></body></html>\n"])
