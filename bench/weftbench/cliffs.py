# SPDX-License-Identifier: BSD-3-Clause
"""Finds the places where the time of a message jumps from one size to the next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from .analysis import Row, figures, position, series_name, series_of
from .noise import Evidence, match, weigh
from .results import Results, Sample

STEP = 1.25  # A jump by less is no cliff.

Curve = Sequence[tuple[int, list[Sample]]]  # Sizes, in rising order, with their samples.


@dataclass(frozen=True)
class Cliff:
    series: str
    contender: str
    sizes: tuple[int, int]
    times_us: tuple[float, float]
    factor: float  # By which the larger size misses what was to be expected; below 1 if faster.
    evidence: Evidence


def _times(curve: Curve, index: int) -> tuple[list[float], list[float]] | None:
    """Of that size and the next, if they were seen at one placement."""
    if not 0 <= index < len(curve) - 1:
        return None
    matched = match([curve[index][1], curve[index + 1][1]])
    small, large = (figures(group, "latency_us") for group in matched.groups)
    return (small, large) if matched.steady and min(small + large) > 0 else None


def _slope(curve: Curve, index: int) -> float | None:
    """The time that each further byte takes, from that size to the next."""
    if (times := _times(curve, index)) is None:
        return None
    return (median(times[1]) - median(times[0])) / (curve[index + 1][0] - curve[index][0])


def _most_growth(curve: Curve, index: int, time: float) -> float:
    """Time may grow in proportion to size, but no faster than it does on both sides."""
    small, large = curve[index][0], curve[index + 1][0]
    before, after = _slope(curve, index - 1), _slope(curve, index + 1)
    if before is None or after is None:
        return large / small
    return min(large / small, 1 + max(before, after, 0) * (large - small) / time)


def _cliffs_in(curve: Curve, series: str, contender: str) -> Iterator[Cliff]:
    for index in range(len(curve) - 1):
        if (times := _times(curve, index)) is None:
            continue
        small, large = times
        rises = median(large) > median(small)
        growth = _most_growth(curve, index, median(small)) if rises else 1
        expected = [time * growth for time in small]
        factor = median(large) / median(expected)
        evidence = weigh(expected, large, steady=True)
        apart = min(large) > max(expected) or max(large) < min(expected)
        if ((factor > STEP if rises else factor < 1 / STEP)
                and (evidence is Evidence.CLEAR or (evidence is Evidence.TOO_FEW and apart))):
            yield Cliff(series, contender, (curve[index][0], curve[index + 1][0]),
                        (median(small), median(large)), factor, evidence)


def cliffs_of(results: Results, rows: Sequence[Row]) -> list[Cliff]:
    """Those of each series' subject."""
    found: list[Cliff] = []
    for series in series_of([row for row in rows if row.case.axis == "size"]):
        subject = series[0].subject
        curve = [(position(row), samples) for row in series
                 if (samples := [sample for sample in results.samples(row.index, subject)
                                 if "latency_us" in sample.values])]
        found += _cliffs_in(curve, series_name(series[0].case), subject)
    return found
