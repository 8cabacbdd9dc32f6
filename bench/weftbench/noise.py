# SPDX-License-Identifier: BSD-3-Clause
"""Which samples may be compared, and whether a difference between them is more than chance.

The host of a virtual machine moves its CPUs between near and far cores, which changes every figure
severalfold. The cost of passing a cache line tells the placements apart.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache

from .results import Sample

SAME_PLACEMENT = 1.5  # Probes within this factor of each other count as the same.
SIGNIFICANCE = 0.01  # Five samples a side reach it if they do not overlap.
MAX_EXACT_PAIRS = 400


@dataclass(frozen=True)
class Matched:
    groups: list[list[Sample]]
    line_ns: float | None  # The placement that they share, if it was probed.
    steady: bool  # If not, they share none, and these are all the samples.

    @property
    def coverage(self) -> int:
        return min(map(len, self.groups), default=0) if self.steady else 0


def match(groups: Sequence[Sequence[Sample]]) -> Matched:
    """Keeps the samples of the placement at which the thinnest group has the most."""
    everything = [list(group) for group in groups]
    if not everything or not all(sample.line_ns for group in groups for sample in group):
        return Matched(everything, None, True)

    def from_line(low: float) -> list[list[Sample]]:
        return [[sample for sample in group
                 if low <= min(sample.line_ns) and max(sample.line_ns) < low * SAME_PLACEMENT]
                for group in groups]

    lows = sorted({min(sample.line_ns) for group in groups for sample in group})
    best = max(map(from_line, lows), default=everything,
               key=lambda kept: (min(map(len, kept)), sum(map(len, kept))))
    if not all(best):
        return Matched(everything, None, False)
    probes = [probe for group in best for sample in group for probe in sample.line_ns]
    return Matched(best, statistics.median(probes), True)


@cache
def _orders(m: int, n: int, wins: int) -> int:
    """In how many orders of m and n values the former win at most so many pairs."""
    if wins < 0 or m == 0 or n == 0:
        return int(wins >= 0)
    return _orders(m - 1, n, wins - n) + _orders(m, n - 1, wins)


def chance(first: Sequence[float], second: Sequence[float]) -> float:
    """The two-sided p-value of the Mann-Whitney test, which assumes no shape of the noise."""
    m, n = len(first), len(second)
    wins = sum(1 if a > b else 0.5 if a == b else 0 for a in first for b in second)
    fewer = math.ceil(min(wins, m * n - wins))
    if m * n <= MAX_EXACT_PAIRS:
        return min(2 * _orders(m, n, fewer) / math.comb(m + n, m), 1)
    normal = statistics.NormalDist(m * n / 2, math.sqrt(m * n * (m + n + 1) / 12))
    return min(2 * normal.cdf(fewer + 0.5), 1)


class Evidence(Enum):
    CLEAR = "clear"
    NOISE = "within the noise"
    TOO_FEW = "too few samples"
    UNSTEADY = "no common placement"


def weigh(first: Sequence[float], second: Sequence[float], steady: bool) -> Evidence:
    if not steady:
        return Evidence.UNSTEADY
    if 2 / math.comb(len(first) + len(second), len(first)) > SIGNIFICANCE:
        return Evidence.TOO_FEW
    return Evidence.CLEAR if chance(first, second) <= SIGNIFICANCE else Evidence.NOISE
