# SPDX-License-Identifier: BSD-3-Clause
"""The report is one page, in which what others wrote stays text."""

import base64
import re
from dataclasses import replace
from pathlib import Path
from unittest import mock

from support import Test, around, case, samples
from weftbench.optional import available
from weftbench.results import Failure, Record

HOSTILE = "<script>../$\\x$\"&"


class ReportTest(Test):
    def made_up(self, name: str, scale: float) -> Path:
        cases = [replace(case(size, HOSTILE, "size"), contenders=["weft", HOSTILE])
                 for size in (8, 16, 32)] + [case(ucx=3)]
        records: list[Record] = [Failure(0, HOSTILE, HOSTILE + "\x1b[2J")]
        for index, time in enumerate([1, 1, 5, 1]):
            records += samples(around(scale * time), index=index)
            records += samples(around(2), cases[index].contenders[1], index)
        return self.save(name, cases, records)

    def test_the_page_has_the_findings_even_without_matplotlib(self) -> None:
        page = self.scratch / "report.html"
        with mock.patch("weftbench.report.available", return_value=False):
            self.tool(0, "report", self.made_up("new", 1), "--baseline", self.made_up("old", 2),
                      "-o", page)
        text = page.read_text("utf-8")
        for words in ["matplotlib is missing", "<td>16 to 32</td>", "with a target of 3",
                      "<td>better</td>", "Clearly behind", "5.00 µs ±2%", "&lt;script&gt;"]:
            self.assertIn(words, text)
        self.assertNotRegex(text, "<script|href|src=")

    def test_a_terminal_gets_no_control_character(self) -> None:
        self.assertIn("\\x1b[2J", self.tool(1, "show", self.made_up("r", 1)))

    def test_plots_are_in_the_page_and_in_their_directory(self) -> None:
        if not available("matplotlib.figure"):
            self.skipTest("matplotlib is not installed")
        page, plots = self.scratch / "report.html", self.scratch / "plots"
        self.tool(0, "report", self.made_up("r", 1), "-o", page, "--plots", plots)
        text = page.read_text("utf-8")
        images = [base64.b64decode(source.removeprefix("data:image/png;base64,"), validate=True)
                  for source in re.findall('src="([^"]*)"', text)]
        self.assertEqual([image[:4] for image in images], [b"\x89PNG"] * 2)
        self.assertEqual(images, [path.read_bytes() for path in sorted(plots.iterdir())])
        self.assertNotIn("<script", text)

    def test_series_along_one_axis_get_an_overview(self) -> None:
        if not available("matplotlib.figure"):
            self.skipTest("matplotlib is not installed")
        cases = [replace(case(size, sweep, "size"), contenders=["weft", HOSTILE])
                 for sweep in ("one", "two") for size in (8, 16)]
        records: list[Record] = []
        for index, time in enumerate([0.1, 1, 30]):
            records += samples(around(time), index=index) + samples(around(2), HOSTILE, index)
        plots = self.scratch / "plots"
        self.tool(0, "report", self.save("r", cases, records), "-o", self.scratch / "report.html",
                  "--plots", plots)
        self.assertEqual(["overview" in path.name for path in sorted(plots.iterdir())],
                         [True, False, False])
