# SPDX-License-Identifier: BSD-3-Clause
"""Sets two runs side by side, and calls a difference a change only if noise cannot explain it."""

from collections import Counter
from dataclasses import dataclass
from statistics import median

from .analysis import figures, identity
from .catalog import METRICS
from .noise import SIGNIFICANCE, Evidence, match, weigh
from .results import Case, Results
from .tables import Table, quantity

BETTER, WORSE, SAME, FAILED, ALONE = "better", "worse", "same", "fails now", "in one run only"


@dataclass(frozen=True)
class Change:
    case: Case
    contender: str
    before: float | None
    after: float | None
    verdict: str

    @property
    def lead(self) -> float | None:
        return METRICS[self.case.metric].lead(self.after or 0, self.before or 0)

    @property
    def is_regression(self) -> bool:
        """Only the subject's count: the others show what the machine did meanwhile."""
        return self.verdict in (WORSE, FAILED) and self.contender == self.case.contenders[0]


def _verdict(lead: float | None, evidence: Evidence, threshold: float) -> str:
    conclusive = evidence in (Evidence.CLEAR, Evidence.NOISE)
    if lead is None or (conclusive and max(lead, 1 / lead) < 1 + threshold):
        return SAME
    if evidence is not Evidence.CLEAR:
        return str(evidence.value)
    return BETTER if lead > 1 else WORSE


def changes(old: Results, new: Results, threshold: float) -> list[Change]:
    earlier = {identity(case): index for index, case in enumerate(old.header.cases)}
    later = {identity(case): index for index, case in enumerate(new.header.cases)}
    failed = {(failure.case, failure.contender) for failure in new.failures}
    found = []
    for key, case in {identity(case): case for case in old.header.cases + new.header.cases}.items():
        for name in case.contenders:
            matched = match([old.samples(earlier.get(key, -1), name),
                             new.samples(later.get(key, -1), name)])
            before, after = (figures(group, case.metric) for group in matched.groups)
            if before and (later.get(key), name) in failed:
                verdict = FAILED
            elif before and after:
                verdict = _verdict(METRICS[case.metric].lead(median(after), median(before)),
                                   weigh(before, after, matched.steady), threshold)
            elif before or after:
                verdict = ALONE
            else:
                continue
            found.append(Change(case, name, median(before) if before else None,
                                median(after) if after else None, verdict))
    return found


def _differences(old: Results, new: Results) -> Table:
    pairs = zip([old.header.options, *old.header.hosts], [new.header.options, *new.header.hosts])
    return Table("What differs between the runs", ["", "Before", "After"],
                 [[name, before.get(name, ""), after.get(name, "")] for before, after in pairs
                  for name in {**before, **after} if before.get(name) != after.get(name)])


def comparison(old: Results, new: Results, found: list[Change], everything: bool) -> list[Table]:
    def cells(change: Change) -> list[str]:
        before, after = ("" if value is None else quantity(value, METRICS[change.case.metric])
                         for value in (change.before, change.after))
        return [change.case.label, change.contender, before, after,
                f"{change.lead:.2f}" if change.lead else "", change.verdict]

    counts = Counter(change.verdict for change in found)
    return [
        _differences(old, new),
        Table("Changes", ["Case", "Contender", "Before", "After", "Ratio", "Verdict"],
              [cells(change) for change in found
               if everything or change.verdict in (BETTER, WORSE, FAILED)],
              "A ratio above 1 is a gain."),
        Table("Verdicts", ["Verdict", "Count"], [[name, str(counts[name])] for name in counts],
              f"Chance alone makes up to one in {1 / SIGNIFICANCE:.0f} better or worse."),
    ]
