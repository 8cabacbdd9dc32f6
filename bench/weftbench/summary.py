# SPDX-License-Identifier: BSD-3-Clause
"""What a run found, as tables."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from statistics import median

from .analysis import Row, misses
from .catalog import describe, short_number
from .cliffs import Cliff
from .noise import Evidence
from .results import Results
from .tables import Table, quantity

MARKS = {Evidence.CLEAR: "", Evidence.NOISE: "~", Evidence.TOO_FEW: "?", Evidence.UNSTEADY: "!"}
LEGEND = ("Each figure is a median, ± half the range of its samples. In brackets is the lead of "
          "the first contender: above 1 it is ahead. "
          + "; ".join(f"{mark} {evidence.value}" for evidence, mark in MARKS.items() if mark) + ".")


def _cell(row: Row, name: str) -> str:
    if not (values := row.values.get(name)):
        return ""
    text = quantity(median(values), row.metric)
    if len(values) > 1 and median(values) > 0:
        text += f" ±{(max(values) - min(values)) / 2 / median(values):.0%}"
    if name != row.subject and (ratio := row.ratio(name)):
        text += f" ({ratio.lead:.2f}{MARKS[ratio.evidence]})"
    return text


def figure_table(title: str, rows: Sequence[Row]) -> Table:
    names = [name for name in rows[0].case.contenders if any(name in row.values for row in rows)]
    return Table(title, ["Case", *names, "Samples", "Cache line"],
                 [[describe(row.case.point), *(_cell(row, name) for name in names),
                   str(min(map(len, row.values.values()))),
                   f"{row.line_ns:.0f} ns" if row.line_ns else ""] for row in rows if row.values])


def figure_tables(rows: Sequence[Row]) -> list[Table]:
    return [figure_table(sweep, list(members))
            for sweep, members in groupby(rows, lambda row: row.case.sweep)]


def _cliff_cells(cliff: Cliff) -> list[str]:
    what = (f"{cliff.factor:.2f} times as long as its neighbours suggest" if cliff.factor > 1
            else f"the larger is {1 / cliff.factor:.2f} times as fast")
    return [cliff.series, " to ".join(map(short_number, cliff.sizes)),
            " to ".join(f"{time:.4g}" for time in cliff.times_us) + " µs", what,
            cliff.evidence.value]


def _losses(rows: Sequence[Row]) -> list[list[str]]:
    ratios = [(ratio, row, name) for row in rows for name in row.case.contenders[1:]
              if (ratio := row.ratio(name)) and ratio.lead < 1 and ratio.evidence is Evidence.CLEAR]
    return [[row.case.label, name, f"{ratio.lead:.2f}"] for ratio, row, name
            in sorted(ratios, key=lambda each: (each[2], each[0].lead))]


def findings(results: Results, rows: Sequence[Row], cliffs: Sequence[Cliff]) -> list[Table]:
    cases = results.header.cases
    skips = Counter((skip.contender, skip.reason) for skip in results.skips)
    return [
        Table("Incomplete", ["Why"],
              [] if results.finished else [["The run was interrupted, or is still going on."]]),
        Table("Failures", ["Case", "Contender", "Why"],
              [[cases[each.case].label, each.contender, each.reason] for each in results.failures]),
        Table("Missed targets", ["Case", "Result"],
              [[case.label, reason] for case, reason in misses(rows)]),
        Table("Cliffs", ["Series", "Size", "Time of a message", "Step", "Evidence"],
              [_cliff_cells(cliff) for cliff in cliffs]),
        Table("Clearly behind", ["Case", "Contender", "Ratio"], _losses(rows)),
        Table("Not run", ["Contender", "Cases", "Why"],
              [[name, str(count), reason] for (name, reason), count in skips.items()]),
    ]


def setting(results: Results) -> Table:
    header = results.header
    names = dict.fromkeys(name for host in header.hosts for name in host)
    sides = ["Client", "Server"] if len(header.hosts) == 2 else ["Host"] * len(header.hosts)
    padding = [""] * (len(sides) - 1)
    return Table("Hardware, versions and options", ["", *sides],
                 [[name, *(host.get(name, "") for host in header.hosts)] for name in names]
                 + [[name, value, *padding] for name, value in header.options.items()])
