# SPDX-License-Identifier: BSD-3-Clause
"""Draws the plots, as PNG. Only this module needs matplotlib."""

import io
import math
from collections import Counter
from collections.abc import Sequence
from itertools import count
from statistics import median
from typing import Any

from matplotlib import colormaps, rc_context, ticker
from matplotlib.figure import Figure

from .analysis import Row, fixed_part, position, series_name
from .catalog import PARAMETERS, describe, short_number
from .cliffs import Cliff
from .description import PROGRAMS
from .noise import SAME_PLACEMENT, Evidence

STYLE = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False,
         "axes.spines.right": False, "axes.axisbelow": True, "grid.color": "#e4e4e4",
         "legend.frameon": False}
# Okabe and Ito's colours, which are told apart with any colour vision.
COLOURS = ("#0072b2", "#d55e00", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#000000")
MARKERS = "osD^vPX"
DEEPEST_LEAD = 8  # In an overview, this lead or its inverse has the darkest colour.


def _styles(names: Sequence[str]) -> dict[str, int]:
    """A program looks the same in every plot. Other contenders take the looks that are left."""
    styles = {name: PROGRAMS.index(name) for name in names if name in PROGRAMS}
    left = (style for style in count() if style not in styles.values())
    return {name: styles[name] if name in styles else next(left) for name in names}


def _plain(value: float, _: object = None) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def _label_logarithmically(axis: Any) -> None:
    """The narrower the range, the finer the ticks."""
    low, high = axis.get_view_interval()
    if high / low < 3:
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
    axis.set_major_formatter(ticker.FuncFormatter(_plain))
    axis.set_minor_locator(ticker.NullLocator())


def _png(figure: Any) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return image.getvalue()


def _off_placement(rows: Sequence[Row]) -> set[int]:
    """The rows that saw another placement of the CPUs than most did."""
    lines = [row.line_ns for row in rows if row.line_ns]
    usual = sorted(lines)[len(lines) // 2] if lines else 1
    return {row.index for row in rows if not row.steady or (
        row.line_ns and not 1 / SAME_PLACEMENT < row.line_ns / usual < SAME_PLACEMENT)}


def _draw_line(axes: Any, style: int, points: Sequence[tuple[int, float, bool]],
               label: str | None = None) -> None:
    """Each point has x, y, and whether its marker is hollow."""
    colour, marker = COLOURS[style % len(COLOURS)], MARKERS[style % len(MARKERS)]
    look = {"color": colour, "marker": marker, "markersize": 4, "zorder": 3 if style == 0 else 2}
    axes.plot([x for x, _, _ in points], [y for _, y, _ in points], linewidth=1.3, label=label,
              **look)
    hollow = [(x, y) for x, y, is_hollow in points if is_hollow]
    axes.plot([x for x, _ in hollow], [y for _, y in hollow], linestyle="none",
              markerfacecolor="white", **look)


def _draw_values(axes: Any, rows: Sequence[Row], cliffs: Sequence[Cliff]) -> None:
    odd = _off_placement(rows)
    for name, style in _styles(rows[0].case.contenders).items():
        if own := [row for row in rows if name in row.values]:
            _draw_line(axes, style, [(position(row), median(row.values[name]), row.index in odd)
                                     for row in own], name)
            axes.fill_between([position(row) for row in own],
                              [min(row.values[name]) for row in own],
                              [max(row.values[name]) for row in own],
                              color=COLOURS[style % len(COLOURS)], alpha=0.15, linewidth=0)
    for number, cliff in enumerate(cliffs):
        axes.axvspan(*cliff.sizes, color="#888888", alpha=0.2, linewidth=0,
                     label=None if number else f"cliff in {cliff.contender}")
    if all(value > 0 for row in rows for values in row.values.values() for value in values):
        axes.set_yscale("log")
        _label_logarithmically(axes.yaxis)
    axes.set_ylabel(f"{rows[0].metric.label} ({rows[0].metric.unit})")
    axes.legend()


def _draw_ratios(axes: Any, rows: Sequence[Row]) -> None:
    for name, style in list(_styles(rows[0].case.contenders).items())[1:]:
        _draw_line(axes, style, [(position(row), ratio.lead, ratio.evidence is not Evidence.CLEAR)
                                 for row in rows if (ratio := row.ratio(name))])
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_yscale("log")
    _label_logarithmically(axes.yaxis)
    axes.set_ylabel(f"lead of {rows[0].subject} (above 1 is ahead)")


def _label_positions(axes: Any, rows: Sequence[Row]) -> None:
    name, positions = rows[0].case.axis or "", [position(row) for row in rows]
    in_bytes = name in PARAMETERS and PARAMETERS[name].in_bytes
    axes.set_xscale("log" if min(positions) > 0 else "symlog")
    round_ones = [each for each in positions if each.bit_count() == 1]
    ticks = round_ones if in_bytes and len(round_ones) > 2 else positions
    ticks = ticks[::(len(ticks) + 9) // 10]
    axes.set_xticks(ticks, [short_number(tick) if in_bytes else f"{tick:,}" for tick in ticks])
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.set_xlabel(name + (" (bytes)" if in_bytes else ""))
    axes.grid()


def plot_series(rows: Sequence[Row], cliffs: Sequence[Cliff]) -> bytes:
    compared = any(row.ratio(name) for row in rows for name in row.case.contenders[1:])
    with rc_context(STYLE):
        figure = Figure(figsize=(10 if compared else 5.5, 3.6), layout="constrained")
        figure.suptitle(series_name(rows[0].case))
        panels = figure.subplots(1, 2 if compared else 1, squeeze=False)[0]
        _draw_values(panels[0], rows, cliffs)
        if compared:
            _draw_ratios(panels[1], rows)
        for panel in panels:
            _label_positions(panel, rows)
        return _png(figure)


def _draw_cell(axes: Any, x: int, y: int, row: Row) -> None:
    ratio = row.ratio(row.case.contenders[1])
    if ratio is None or not row.steady:
        return
    depth = math.log(ratio.lead, DEEPEST_LEAD)
    axes.fill_between([x - 0.5, x + 0.5], y - 0.5, y + 0.5, edgecolor="white",
                      facecolor=colormaps["RdBu"](0.5 + depth / 2))
    axes.text(x, y, f"{ratio.lead:.{2 if ratio.lead < 1 else 1 if ratio.lead < 9.95 else 0}f}",
              ha="center", va="center", fontsize=7, color="white" if abs(depth) > 0.6 else "black",
              fontweight="bold" if ratio.lead < 1 else "normal")


def plot_overview(series: Sequence[Sequence[Row]]) -> bytes:
    """A line of cells for each series. They share an axis and their first two contenders."""
    first = series[0][0].case
    positions = sorted({position(row) for rows in series for row in rows})
    with rc_context(STYLE):
        figure = Figure(figsize=(2.5 + 0.32 * len(positions), 1 + 0.22 * len(series)),
                        layout="constrained")
        figure.suptitle(f"Lead of {first.contenders[0]} over {first.contenders[1]} "
                        "(above 1 is ahead)")
        axes = figure.subplots()
        for y, rows in enumerate(series):
            for row in rows:
                _draw_cell(axes, positions.index(position(row)), y, row)
        axes.set_xticks(range(len(positions)), map(short_number, positions), fontsize=7)
        axes.set_yticks(range(len(series)), [describe(fixed_part(rows[0].case)) for rows in series])
        axes.set(xlabel=first.axis, xlim=(-0.5, len(positions) - 0.5),
                 ylim=(len(series) - 0.5, -0.5))
        return _png(figure)


def plot_leads(rows: Sequence[Row]) -> bytes:
    """A bar for each ratio of the rows, which have at least one each."""
    styles = _styles(list(dict.fromkeys(name for row in rows for name in row.case.contenders)))
    subjects = {row.subject for row in rows}
    in_sweep = Counter(row.case.sweep for row in rows)
    bars = sum(1 for row in rows for name in row.case.contenders[1:] if row.ratio(name))
    with rc_context(STYLE):
        figure = Figure(figsize=(10, 1.2 + 0.17 * (bars + 0.7 * len(rows))), layout="constrained")
        axes = figure.subplots()
        handles: dict[str, Any] = {}
        middles, y = [], 0.0
        for row in rows:
            top = y
            for name in row.case.contenders[1:]:
                if ratio := row.ratio(name):
                    handles[name] = _draw_bar(axes, y, ratio.lead, ratio.evidence, styles[name])
                    if name in row.case.targets:
                        handles["target"], = axes.plot(row.case.targets[name], y, "k|", mew=2)
                    y += 1
            middles.append((top + y - 1) / 2)
            y += 0.7
        axes.set_yticks(middles, [row.case.sweep if in_sweep[row.case.sweep] == 1
                                  else row.case.label for row in rows])
        _finish_leads(axes, y, subjects.pop() if len(subjects) == 1 else "the first contender")
        labels = sorted(handles, key=lambda name: styles.get(name, len(styles) + len(PROGRAMS)))
        figure.legend([handles[label] for label in labels], labels, loc="center right")
        figure.get_layout_engine().set(rect=(0, 0, 0.86, 1))
        return _png(figure)


def _draw_bar(axes: Any, y: float, lead: float, evidence: Evidence, style: int) -> Any:
    """Returns what stands for it in the legend."""
    colour = COLOURS[style % len(COLOURS)]
    axes.barh(y, lead - 1, left=1, height=0.8, edgecolor=colour,
              color=colour if evidence is Evidence.CLEAR else "white")
    axes.annotate(f"{lead:.2f}", (1, y), xycoords=("axes fraction", "data"), va="center",
                  xytext=(4, 0), textcoords="offset points", fontsize=8)
    return axes.plot([], [], "s", color=colour)[0]


def _finish_leads(axes: Any, height: float, subject: str) -> None:
    axes.axvline(1, color="black", linewidth=0.8)
    axes.use_sticky_edges = False
    axes.set_xscale("log")
    axes.set_ylim(height - 0.7, -1)
    _label_logarithmically(axes.xaxis)
    axes.set_xlabel(f"lead of {subject} (above 1 is ahead)")
    axes.grid(axis="x")
