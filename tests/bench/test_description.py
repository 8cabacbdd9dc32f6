# SPDX-License-Identifier: BSD-3-Clause
"""Descriptions become the right cases, and wrong ones are refused with the reason."""

from support import BENCH, Test
from weftbench.catalog import TESTS
from weftbench.description import parse
from weftbench.errors import UsageError

SWEEP = '[[sweep]]\nname = "s"\ntransport = "shm"\n'
LATENCY = SWEEP + 'test = "tag_lat"\n'


class DescriptionTest(Test):
    def test_a_sweep_varies_only_what_each_test_takes(self) -> None:
        cases = parse(SWEEP + 'test = ["tag_bw", "tag_lat", "fadd_lat"]\nsize = [8, "1K", 1024]\n'
                      "window = [1, 4]", "").cases
        self.assertEqual([case.label.removeprefix("s: shm ") for case in cases], [
            "tag_bw window=1 size=8", "tag_bw window=1 size=1K", "tag_bw window=4 size=8",
            "tag_bw window=4 size=1K", "tag_lat size=8", "tag_lat size=1K", "fadd_lat"])
        self.assertEqual([(case.metric, case.axis) for case in cases[3:]], [
            ("mib_per_s", "size"), ("latency_us", "size"), ("latency_us", "size"),
            ("latency_us", None)])

    def test_a_range_has_both_its_ends(self) -> None:
        for text, sizes in {"1..8": [1, 2, 4, 8], "3..10": [3, 6, 10], "5..5": [5],
                            "1K..4K/2": [1024, 1448, 2048, 2896, 4096], "1..2/8": [1, 2]}.items():
            cases = parse(f'{LATENCY}size = "{text}"', "").cases
            self.assertEqual([case.point["size"] for case in cases], sizes)

    def test_a_mistake_is_named(self) -> None:
        for text, words in {
            "": "no [[sweep]]",
            "[[sweep": "Expected",
            "sweep = 3": "3 is not a table",
            "rounds = 0\n" + LATENCY: "rounds: 0 is not a whole number",
            "seconds = nan\n" + LATENCY: "seconds: nan is not a positive number",
            LATENCY + "contenders = []": "contenders: the list is empty",
            SWEEP: "needs a test",
            SWEEP + 'test = "tag_latency"': "did you mean 'tag_lat'",
            LATENCY + "sizes = 8": "sweep 1: 'sizes' is unknown here; did you mean 'size'",
            LATENCY + "size = []": "size: the list is empty",
            LATENCY + "size = true": "True is not a whole number",
            LATENCY + "size = 1.5": "1.5 is not a whole number",
            LATENCY + 'size = "4G"': "from 1 to 4294967295",
            LATENCY + 'size = "8..1"': "backwards",
            LATENCY + 'size = "0..8"': "not a whole number",
            LATENCY + 'touch = "1..2"': "neither true nor false",
            LATENCY + "window = 4": "window applies to none",
            LATENCY + 'metric = "heap_bytes"': "'heap_bytes' is unknown",
            LATENCY + 'contenders = ["mpi"]': "'mpi' is unknown",
            LATENCY + "targets = { ucx = 1 }": "targets: 'ucx' is unknown here; there are: none",
            LATENCY + LATENCY: "sweep 2: it needs a name of its own",
            LATENCY + 'size = "1..1G/64"\nrotate = "1..1G/64"': "more than 100000 cases",
            '[contender.x]\nenv = { "A B" = "1" }\n' + LATENCY: "contender x: 'A B' is not",
        }.items():
            with self.subTest(text), self.assertRaises(UsageError) as caught:
                parse(text, "file")
            self.assertRegex(str(caught.exception), "^file: ")
            self.assertIn(words, str(caught.exception))

    def test_the_shipped_descriptions_cover_every_test(self) -> None:
        suites = {path.stem: parse(path.read_text(), path.name).cases
                  for path in (BENCH / "suites").glob("*.toml")}
        self.assertEqual({case.point["test"] for cases in suites.values() for case in cases},
                         set(TESTS))
        self.assertEqual({case.point.get("size", 1) for case in suites["sizes"]},
                         {1 << power for power in range(27)})

    def test_cases_are_chosen_by_every_pattern(self) -> None:
        path = self.scratch / "from windows.toml"
        path.write_bytes((LATENCY + 'size = "1..16"').replace("\n", "\r\n").encode("utf-8-sig"))
        self.assertEqual(self.tool(0, "list", path, "--only", "size=1", "--only", "6$"),
                         "s: shm tag_lat size=16\n")
        self.assertIn("matches none", self.tool(2, "list", path, "--only", "tcp"))
        self.assertIn("--only", self.tool(2, "list", path, "--only", "("))
        self.assertIn("targets", self.tool(2, "list", "target"))
