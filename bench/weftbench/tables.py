# SPDX-License-Identifier: BSD-3-Clause
"""Tables of text, and their forms for a terminal and for a page."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape

from .catalog import Metric


@dataclass(frozen=True)
class Table:
    """One with no rows is not shown."""

    title: str
    headings: list[str]
    rows: list[list[str]]
    note: str = ""


def quantity(value: float, metric: Metric) -> str:
    """With at least three digits."""
    decimals = max(2 - math.floor(math.log10(abs(value))), 0) if value else 0
    return f"{value:,.{decimals}f} {metric.unit}".replace(" /", "/")


def printable(text: str) -> str:
    """What a program or a file said cannot steer the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _text(table: Table) -> str:
    lines = [[printable(cell) for cell in row] for row in [table.headings, *table.rows]]
    widths = [max(map(len, column)) for column in zip(*lines)]
    body = ["  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join([printable(table.title), *body, *([f"  {table.note}"] if table.note else [])])


def as_text(tables: Iterable[Table]) -> str:
    return "\n\n".join(_text(table) for table in tables if table.rows)


def as_html(table: Table) -> str:
    def line(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    body = line("th", table.headings) + "".join(line("td", row) for row in table.rows)
    return f"<table>\n{body}</table>" + (f"<p>{escape(table.note)}</p>" if table.note else "")
