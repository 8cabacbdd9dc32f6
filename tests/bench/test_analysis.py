# SPDX-License-Identifier: BSD-3-Clause
"""Ratios, targets, comparisons and cliffs follow the signal and not the noise."""

import itertools
import math
import random
from collections.abc import Callable
from dataclasses import replace

from support import FAR, Test, around, case, results, samples
from weftbench.analysis import misses, rows_of
from weftbench.cliffs import cliffs_of
from weftbench.compare import changes
from weftbench.noise import Evidence, chance
from weftbench.results import Failure, Sample


class NoiseTest(Test):
    def test_the_chance_is_that_of_counting_every_order(self) -> None:
        splits = [(first, sorted(set(range(9)) - set(first)))
                  for first in itertools.combinations(range(9), 4)]
        for first, second in splits:
            as_extreme = sum(abs(sum(other) - 16) >= abs(sum(first) - 16) for other, _ in splits)
            self.assertAlmostEqual(chance(first, second), as_extreme / len(splits))

    def test_ties_are_no_evidence_and_many_samples_are_handled(self) -> None:
        self.assertEqual(chance([1] * 5, [1] * 5), 1)
        self.assertGreater(chance(range(0, 600, 2), range(1, 600, 2)), 0.9)
        self.assertLess(chance(range(300), range(100, 400)), 1e-6)

    def test_a_ratio_comes_from_one_placement(self) -> None:
        moved = replace(samples([0.1], "ucx")[0], line_ns=[30, FAR])
        row, = rows_of(results([case()], [
            *samples([1] * 9), *samples(around(4), line_ns=FAR),
            *samples(around(8), "ucx", line_ns=FAR), moved]))
        ratio = row.ratio("ucx")
        assert ratio is not None
        self.assertEqual((ratio.lead, ratio.evidence, row.line_ns), (2, Evidence.CLEAR, FAR))

    def test_a_target_holds_only_if_it_was_shown_to(self) -> None:
        for theirs, expected in [
                (samples([2], "ucx"), list[str]()),
                (samples([1.5], "ucx"), ["1.500 times ucx, with a target of 2"]),
                (samples([9], "ucx", line_ns=FAR), ["not measured beside ucx at one placement"]),
                (samples([]), ["not measured beside ucx"])]:
            found = misses(rows_of(results([case(ucx=2)], samples([1]) + theirs)))
            self.assertEqual([reason for _, reason in found], expected)

    def test_a_rate_is_better_when_higher_and_a_limit_follows_the_metric(self) -> None:
        rate = replace(case(ucx=3), metric="mib_per_s", limit=31)
        taken = [Sample(0, name, 1, {"mib_per_s": value}, [])
                 for name, value in [("weft", 30), ("ucx", 10)]]
        self.assertEqual([reason for _, reason in misses(rows_of(results([rate], taken)))],
                         ["30 MiB/s, with a limit of 31"])
        path = self.save("r", [replace(case(), limit=1)], samples([2]))
        self.tool(0, "show", path)
        self.assertIn("with a limit of 1", self.tool(1, "show", path, "--check"))


class CompareTest(Test):
    def test_each_verdict(self) -> None:
        old = results([case()], samples(around(1)))
        for verdict, records in {
            "worse": samples(around(1.2)),
            "better": samples(around(0.8)),
            "same": samples(around(1.045, 0.001)),
            "within the noise": samples(around(1.2, 0.5)),
            "too few samples": samples([2, 2]),
            "no common placement": samples(around(4), line_ns=FAR),
            "in one run only": samples([]),
        }.items():
            found = changes(old, results([case()], records), 0.05)
            self.assertEqual([change.verdict for change in found], [verdict])

    def test_noise_alone_is_seldom_a_change(self) -> None:
        noise, cases = random.Random(1), [case(size) for size in range(1, 1001)]
        old, new = (results(cases, [
            sample for index in range(len(cases))
            for sample in samples([noise.lognormvariate(0, 0.3) for _ in range(5)], index=index)])
            for _ in range(2))
        verdicts = [change.verdict for change in changes(old, new, 0.05)]
        self.assertEqual(len(verdicts), 1000)
        self.assertLessEqual(verdicts.count("better") + verdicts.count("worse"), 15)

    def test_the_status_tells_of_the_subject_alone(self) -> None:
        old = self.save("old", [case()], samples(around(1)) + samples(around(1), "ucx"))
        other = self.save("other", [case()], samples(around(1)) + samples(around(2), "ucx"))
        slower = self.save("slower", [case(16), case()], samples(around(2), index=1))
        broken = self.save("broken", [case()], [Failure(0, "weft", "it hung")])
        self.assertRegex(self.tool(0, "compare", old, other), "ucx .* 0.50 +worse")
        self.assertRegex(self.tool(1, "compare", old, slower), "weft .* 0.50 +worse")
        self.tool(0, "compare", old, slower, "--threshold", 150)
        self.assertIn("fails now", self.tool(1, "compare", old, broken))
        unrelated = self.save("unrelated", [case(16)], samples([1]))
        self.assertIn("in common", self.tool(2, "compare", old, unrelated))


class CliffTest(Test):
    SIZES = [1 << power for power in range(21)]

    def cliffs(self, time: Callable[[int], float], spread: float = 0.02,
               far_from: int = 1 << 30) -> list[tuple[int, int]]:
        made = results([case(size, axis="size") for size in self.SIZES], [
            sample for index, size in enumerate(self.SIZES)
            for sample in samples(around(time(size), spread), index=index,
                                  line_ns=FAR if size >= far_from else 30)])
        return [cliff.sizes for cliff in cliffs_of(made, rows_of(made))]

    def test_a_smooth_curve_has_no_cliff(self) -> None:
        self.assertEqual(self.cliffs(lambda size: 0.1 + size / 1e4), [])
        self.assertEqual(self.cliffs(lambda size: math.sqrt(size)), [])

    def test_a_step_is_found_even_if_bandwidth_still_rises(self) -> None:
        self.assertEqual(self.cliffs(lambda size: 0.1 + 0.05 * (size > 32) + size / 1e4),
                         [(32, 64)])

    def test_a_fall_in_bandwidth_is_found(self) -> None:
        self.assertEqual(self.cliffs(lambda size: 0.1 + size / (1e4 if size <= 65536 else 5e3)),
                         [(65536, 131072)])

    def test_a_larger_message_that_is_faster_is_found(self) -> None:
        self.assertEqual(self.cliffs(lambda size: 1 + size / (1e3 if size <= 8192 else 1e4)),
                         [(8192, 16384)])

    def test_noise_and_moved_cpus_make_no_cliff(self) -> None:
        self.assertEqual(self.cliffs(lambda size: 1.5 if size > 32 else 1, spread=0.6), [])
        self.assertEqual(self.cliffs(lambda size: 4 if size > 32 else 1, far_from=64), [])
