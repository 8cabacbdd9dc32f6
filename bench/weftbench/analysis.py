# SPDX-License-Identifier: BSD-3-Clause
"""Turns the samples of one run into medians, ratios and missed targets."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from .catalog import METRICS, Metric, Point, describe
from .noise import Evidence, match, weigh
from .results import Case, Results, Sample


@dataclass(frozen=True)
class Ratio:
    lead: float  # Above 1 if the subject is ahead.
    evidence: Evidence


@dataclass(frozen=True)
class Row:
    index: int
    case: Case
    values: dict[str, list[float]]  # Of the contenders that have any, at their common placement.
    line_ns: float | None
    steady: bool

    @property
    def subject(self) -> str:
        return self.case.contenders[0]

    @property
    def metric(self) -> Metric:
        return METRICS[self.case.metric]

    def ratio(self, other: str) -> Ratio | None:
        if self.subject not in self.values or other not in self.values:
            return None
        ours, theirs = self.values[self.subject], self.values[other]
        lead = self.metric.lead(median(ours), median(theirs))
        return Ratio(lead, weigh(ours, theirs, self.steady)) if lead else None


def figures(samples: Iterable[Sample], metric: str) -> list[float]:
    return [sample.values[metric] for sample in samples]


def rows_of(results: Results) -> list[Row]:
    rows = []
    for index, case in enumerate(results.header.cases):
        names = [name for name in case.contenders if results.samples(index, name)]
        matched = match([results.samples(index, name) for name in names])
        values = {name: figures(group, case.metric) for name, group in zip(names, matched.groups)}
        rows.append(Row(index, case, values, matched.line_ns, matched.steady))
    return rows


def position(row: Row) -> int:
    """Where on its axis the row lies."""
    return int(row.case.point[row.case.axis]) if row.case.axis else 0


def fixed_part(case: Case) -> Point:
    """What the cases of its series have in common."""
    return {name: value for name, value in case.point.items() if name != case.axis}


def series_name(case: Case) -> str:
    return f"{case.sweep}: {describe(fixed_part(case))}"


def series_of(rows: Sequence[Row]) -> list[list[Row]]:
    """The measured rows that differ only along an axis, in its order."""
    series: dict[str, list[Row]] = {}
    for row in rows:
        if row.case.axis and row.values:
            series.setdefault(series_name(row.case), []).append(row)
    return [sorted(members, key=position) for members in series.values()]


def identity(case: Case) -> str:
    """The same in every run of a description."""
    return json.dumps([case.sweep, case.point, case.metric], sort_keys=True)


def _past_limit(row: Row, limit: float) -> str | None:
    if row.subject not in row.values:
        return "not measured"
    value = median(row.values[row.subject])
    within = value <= limit if row.metric.lower_is_better else value >= limit
    return None if within else f"{value:,.6g} {row.metric.unit}, with a limit of {limit:,.6g}"


def _short_of(row: Row, other: str, target: float) -> str | None:
    ratio = row.ratio(other)
    if ratio is None or not row.steady:
        return f"not measured beside {other}" + ("" if row.steady else " at one placement")
    if ratio.lead >= target:
        return None
    return f"{ratio.lead:.3f} times {other}, with a target of {target:g}"


def misses(rows: Sequence[Row]) -> list[tuple[Case, str]]:
    """The targets and limits that were not shown to hold."""
    found = []
    for row in rows:
        reasons = [_short_of(row, other, target) for other, target in row.case.targets.items()]
        reasons.append(None if row.case.limit is None else _past_limit(row, row.case.limit))
        found += [(row.case, reason) for reason in reasons if reason]
    return found
