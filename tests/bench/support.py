# SPDX-License-Identifier: BSD-3-Clause
"""What the tests share: a scratch directory, the command line, and results that are made up."""

import io
import os
import tempfile
import time
import unittest
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from weftbench import cli
from weftbench.results import Case, End, Header, Journal, Record, Results, Sample

HERE = Path(__file__).resolve().parent
BENCH = HERE.parent.parent / "bench"
FULL = os.environ.get("WEFT_TEST_FULL") == "1"
NEAR, FAR = 30.0, 150.0  # Nanoseconds for a cache line.


class Test(unittest.TestCase):
    def setUp(self) -> None:
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def tool(self, status: int, *words: object) -> str:
        """Runs the command line, and gives all that it printed."""
        printed = io.StringIO()
        with redirect_stdout(printed), redirect_stderr(printed):
            try:
                found: object = cli.main([str(word) for word in words])
            except SystemExit as ending:
                found = ending.code
        self.assertEqual(found, status, printed.getvalue())
        return printed.getvalue()

    def save(self, name: str, cases: list[Case], records: Iterable[Record]) -> Path:
        journal = Journal(self.scratch / name, header(cases), resume=False)
        for record in [*records, End()]:
            journal.add(record)
        journal.close()
        return self.scratch / name

    def eventually(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)


def header(cases: list[Case]) -> Header:
    return Header("title", "2026-01-01", "text", {}, [{"cpu": "some"}], cases)


def case(size: int = 8, sweep: str = "s", axis: str | None = None, **targets: float) -> Case:
    return Case(sweep, {"test": "tag_lat", "transport": "shm", "size": size}, "latency_us",
                ["weft", "ucx"], axis, targets)


def samples(times: Sequence[float], name: str = "weft", index: int = 0,
            line_ns: float = NEAR) -> list[Sample]:
    return [Sample(index, name, 1, {"latency_us": each}, [line_ns, line_ns]) for each in times]


def around(middle: float, spread: float = 0.02) -> list[float]:
    return [middle * (1 + spread * step / 2) for step in range(-2, 3)]


def results(cases: list[Case], records: Iterable[Record]) -> Results:
    made = Results(header(cases))
    for record in records:
        made.add(record)
    return made
