# SPDX-License-Identifier: BSD-3-Clause
"""The order and the length of runs, with a stand-in for the programs that are measured."""

from collections.abc import Callable
from contextlib import closing, redirect_stderr
from io import StringIO
from itertools import chain, repeat
from pathlib import PurePosixPath
from unittest import mock

from support import FAR, NEAR, Test, header
from weftbench import testbed
from weftbench.analysis import rows_of
from weftbench.description import parse
from weftbench.errors import RunError
from weftbench.hosts import Host
from weftbench.programs import Libfabric, Ucx, Values
from weftbench.results import Journal, Results, load
from weftbench.runner import Runner

SWEEP = """
[[sweep]]
name = "s"
transport = "shm"
test = "tag_lat"
size = [1, 2]
contenders = ["weft", "ucx"]
"""


class StandIn:
    """Every message takes a microsecond."""

    def __init__(self, before_run: Callable[[list[str]], None] = lambda runs: None) -> None:
        self.runs: list[str] = []
        self._before_run = before_run

    def obstacle(self, bed: testbed.Testbed, job: testbed.Job) -> str | None:
        return None

    def run(self, bed: testbed.Testbed, job: testbed.Job, iterations: int) -> Values:
        self.runs.append(f"{job.contender.name}{job['size']}")
        self._before_run(self.runs)
        return {"latency_us": 1, "messages_per_s": 1e6}


class RunnerTest(Test):
    def drive(self, text: str, program: StandIn, *installed: str) -> Results:
        description, host = parse(text, ""), Host(PurePosixPath())
        bed = testbed.Testbed(host, host, "", [0, 1],
                              [{"transports": "shm", **dict.fromkeys(installed, "built")}])
        path = self.scratch / "results"
        with closing(Journal(path, header(description.cases), resume=True)) as journal:
            with redirect_stderr(StringIO()):
                Runner(description, bed, journal, {"weft": program, "ucx": program}).run()
        return load(path)

    def test_rounds_are_interleaved_and_another_goes_first_in_each(self) -> None:
        program = StandIn()
        self.assertTrue(self.drive("rounds = 2\niterations = 1" + SWEEP, program).finished)
        self.assertEqual(program.runs, "weft1 ucx1 weft2 ucx2 ucx1 weft1 ucx2 weft2".split())

    def test_iterations_fill_the_time_and_short_trials_do_not_count(self) -> None:
        results = self.drive("rounds = 2\nseconds = 0.5" + SWEEP, StandIn())
        self.assertEqual([sample.iterations for sample in results.samples(0, "ucx")], [250000] * 2)

    def test_a_stall_in_the_first_run_does_not_keep_the_others_short(self) -> None:
        rates = chain([1e3], repeat(1e6))
        with mock.patch.object(StandIn, "run", side_effect=(
                {"latency_us": 1e6 / rate, "messages_per_s": rate} for rate in rates)):
            results = self.drive("rounds = 2\nseconds = 0.5" + SWEEP, StandIn())
        self.assertEqual([each.iterations for each in results.samples(0, "weft")], [500, 250000])

    def test_an_interrupted_run_goes_on_where_it_stopped(self) -> None:
        def interrupt(runs: list[str]) -> None:
            if len(runs) == 6:
                raise KeyboardInterrupt

        text, second = "rounds = 2\niterations = 1" + SWEEP, StandIn()
        self.assertRaises(KeyboardInterrupt, self.drive, text, StandIn(interrupt))
        self.assertIn("interrupted", self.tool(1, "show", self.scratch / "results", "--check"))
        self.assertTrue(self.drive(text, second).finished)
        self.assertEqual(second.runs, ["weft1", "ucx2", "weft2"])

    def test_a_failure_is_kept_and_stops_nothing_else(self) -> None:
        def fail(runs: list[str]) -> None:
            if runs[-1] == "ucx1":
                raise RunError("it hung")

        results = self.drive("rounds = 3\niterations = 1" + SWEEP, StandIn(fail))
        self.assertEqual([(each.case, each.reason) for each in results.failures], [(0, "it hung")])
        self.assertEqual([len(values) for row in rows_of(results)
                          for values in row.values.values()], [3, 3, 3])
        self.assertIn("it hung", self.tool(1, "show", self.scratch / "results"))

    def test_what_cannot_run_here_is_skipped_with_the_reason(self) -> None:
        text = "rounds = 1" + SWEEP.replace('"shm"', '["shm", "dc"]') + "threads = 2"
        self.assertEqual({skip.reason for skip in self.drive(text, StandIn()).skips},
                         {"dc is not available", "this needs 4 CPUs (see --cpus)"})
        self.assertIn("nothing was measured", self.tool(1, "show", self.scratch / "results"))

    def test_rounds_are_added_until_all_have_seen_one_placement(self) -> None:
        with mock.patch("weftbench.runner.probe_line", side_effect=chain([NEAR] * 4, repeat(FAR))):
            results = self.drive("rounds = 3\niterations = 1" + SWEEP, StandIn(), "bench/bare")
        self.assertEqual([(row.line_ns, min(map(len, row.values.values())))
                          for row in rows_of(results)], [(FAR, 3)] * 2)

    def test_a_machine_that_never_holds_still_ends_the_run_and_is_marked(self) -> None:
        with mock.patch("weftbench.runner.probe_line", side_effect=[NEAR, FAR] * 9):
            results = self.drive("rounds = 1\niterations = 1" + SWEEP, StandIn(), "bench/bare")
        self.assertEqual([row.steady for row in rows_of(results)], [False] * 2)


class ReadingTest(Test):
    def test_the_figure_with_the_most_digits_is_taken_from_ucx_perftest(self) -> None:
        rule = "+------+------+\n|  Test | # iterations |\n"
        self.assertEqual(Ucx.rate_in(rule + " 900 0.120 0.121 0.131 63.0 58.2 8264462 7633587", 1),
                         7633587)
        self.assertEqual(Ucx.rate_in(rule + "Final: 4 9.0 9.0 16000.000 1.0 4000.00 1 63", 1), 62.5)
        self.assertEqual(Ucx.rate_in(rule + "   50     800.000     0.02     2501", 2), 2500)
        self.assertEqual(Ucx.rate_in(rule + "9 7.1 7.2 7.2 1.0 1.0 138084 138085  flags:0x4 8", 1),
                         138085)
        self.assertRaisesRegex(RunError, "cannot read", Ucx.rate_in, rule, 1)

    def test_the_figure_with_the_most_digits_is_taken_from_fi_pingpong(self) -> None:
        heading = "bytes   #sent   #ack   total   time   MB/sec   usec/xfer   Mxfers/sec\n"
        for row, size, rate in [("8 20 =20 320 0.27s 0.00 5000.00 0.00", 8, 200),
                                ("1k 1m =1m 1.9g 1.00s 2048.00 0.49 2.01", 1024, 2e6),
                                ("1 1m =1m 1.9m 0.50s 4.25 0.24 4.25", 1, 4.25e6)]:
            self.assertEqual(Libfabric.rate_in(heading + row, size), rate)
        self.assertRaisesRegex(RunError, "cannot read", Libfabric.rate_in, heading, 8)
