# SPDX-License-Identifier: BSD-3-Clause
"""A results file survives interruptions, mistakes and later releases."""

import json
from contextlib import closing
from dataclasses import replace

from support import HERE, Test, case, header, samples
from weftbench.errors import UsageError
from weftbench.results import Journal, load


class ResultsTest(Test):
    def test_format_1_still_opens(self) -> None:
        """The file is as the first release wrote it, and must never change."""
        path = HERE / "format-1.jsonl"
        results = load(path)
        self.assertEqual([sample.values["latency_us"] for sample in results.samples(0, "weft")],
                         [1, 3])
        self.assertEqual((len(results.failures), len(results.skips), results.finished),
                         (1, 1, True))
        self.assertRegex(self.tool(1, "show", path), r"size=8 +2.00 µs ±50% +5.00 µs \(2.50\?\)")

    def test_a_file_cut_anywhere_keeps_its_whole_records_and_can_go_on(self) -> None:
        path = self.save("r", [case()], samples([1, 2]))
        content = path.read_bytes()
        for length in range(content.index(b"\n") + 1, len(content), 17):
            path.write_bytes(content[:length])
            kept = samples([1, 2])[:content[:length].count(b"\n") - 1]
            self.assertFalse(load(path).finished)
            with closing(Journal(path, header([case()]), resume=True)) as journal:
                journal.add(samples([9])[0])
                self.assertEqual(load(path).samples(0, "weft"), kept + samples([9]))

    def test_what_a_later_release_adds_is_skipped(self) -> None:
        path = self.save("r", [case()], samples([1]))
        lines = [{**json.loads(line), "new": 1} for line in path.read_text().splitlines()]
        path.write_text("".join(json.dumps(line) + '\n{"record": "new"}\n' for line in lines))
        self.assertEqual(load(path).samples(0, "weft"), samples([1]))

    def test_a_newer_format_and_damage_are_refused_by_line(self) -> None:
        path = self.save("r", [case()], samples([1.5]))
        text = path.read_text()
        for old, new, words in [
                ('"version": 1', '"version": 2', ":1: format 2 is newer"),
                ("weft-bench", "other", ":1: these are not results"),
                (text, "", ":1: these are not results"),
                ('"hosts"', '"guests"', ":1: the field 'hosts' is missing"),
                ('"case": 0', '"case": -1', ":2: there is no case -1"),
                ("1.5", "NaN", ":2: nan is not a number"),
                ("1.5", '"fast"', ":2: 'fast' is not a number"),
                ('{"latency_us"', '{"other"', ":2: a sample lacks its metric"),
                ('{"record": "end"}', "[]", ":3: ")]:
            path.write_text(text.replace(old, new))
            self.assertIn(words, self.tool(2, "show", path))

    def test_results_are_never_replaced_or_mixed(self) -> None:
        path = self.save("r", [case()], samples([1]))
        content, same = path.read_bytes(), header([case()])
        for asked, resume, words in [(same, False, "--resume"),
                                     (header([case(16)]), True, "choice of cases"),
                                     (replace(same, hosts=[{"cpu": "new"}]), True, "was 'some'")]:
            self.assertRaisesRegex(UsageError, words, Journal, path, asked, resume)
        with closing(Journal(path, same, resume=True)):
            self.assertRaisesRegex(UsageError, "another run", Journal, path, same, True)
        self.assertIn(".html", self.tool(2, "report", path, "-o", path))
        self.assertEqual(path.read_bytes(), content)
