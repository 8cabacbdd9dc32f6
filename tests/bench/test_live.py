# SPDX-License-Identifier: BSD-3-Clause
"""The tool drives the real programs, on one host and on two. No figure is judged."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import BENCH, FULL, Test
from weftbench.catalog import TESTS
from weftbench.results import Results, load

BUILD = Path(os.environ.get("WEFT_TEST_BUILD", "."))
UCX = ["--ucx", os.environ["WEFT_TEST_UCX"]] if "WEFT_TEST_UCX" in os.environ else []


def sweep(name: str, **keys: object) -> str:
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in keys.items()]
    return f'[[sweep]]\nname = "{name}"\n' + "".join(lines)


class LiveTest(Test):
    def arguments(self, text: str) -> list[str]:
        """One CPU is named for all, so that any machine will do, and no round is added."""
        (self.scratch / "d.toml").write_text("rounds = 1\n" + text)
        cpus = ",".join([str(min(os.sched_getaffinity(0)))] * 4)
        return [str(self.scratch / "d.toml"), "--build", str(BUILD), "--cpus", cpus,
                "-o", str(self.scratch / "r"), *UCX]

    def measured(self, skipped: int = 0) -> Results:
        results = load(self.scratch / "r")
        skips = {(skip.case, skip.contender) for skip in results.skips}
        self.assertEqual((results.failures, len(skips)), ([], skipped), results.skips)
        for index, case in enumerate(results.header.cases):
            for name in case.contenders:
                self.assertEqual(len(results.samples(index, name)), (index, name) not in skips)
        return results

    def need(self, *programs: str) -> None:
        if not FULL:
            self.skipTest("this is for WEFT_TEST_FULL=1")
        if missing := [program for program in programs if not shutil.which(program)]:
            self.skipTest(f"{missing[0]} is not installed")

    def test_weft_and_bare_code_run_on_one_host(self) -> None:
        self.tool(0, "run", *self.arguments(
            "iterations = 20\n"
            + sweep("plain", transport=["shm", "tcp"], test=["tag_lat", "tag_bw"], size="40K",
                    touch=True, rotate="1M", contenders=["weft", "bare"])
            + sweep("options", transport="shm", test=["am_bw", "put_lat"], window=3, threads=2,
                    sleep=True, thread_safe=True, protocol="rendezvous", memory="registered",
                    contenders=["weft", "bare"])))
        host = self.measured(skipped=2).header.hosts[0]
        self.assertRegex(host["weft-perf"], r"^\d+\.\d+\.\d+$")
        self.assertIn(os.uname().release, host["kernel"])

    def test_the_growth_benchmarks_run(self) -> None:
        self.tool(0, "run", *self.arguments(
            "seconds = 0.002\n"
            + sweep("memory", transport="shm", test="memory", endpoints=20)
            + sweep("idle", transport="tcp", test=["idle", "connections"], endpoints=5)
            + sweep("self", transport="shm", test=["matching", "workers"], tags=100,
                    first=["receive", "send"], apart=[False, True])))
        # Each endpoint has written to a page of its own ring.
        memory, = self.measured().samples(0, "weft")
        self.assertGreaterEqual(memory.values["resident_bytes"], 4096)

    def test_a_program_that_fails_is_reported_with_its_reason(self) -> None:
        printed = self.tool(1, "run", *self.arguments(
            '[contender.loud]\nenv = { WEFT_LOG_LEVEL = "loud" }\n'
            '[contender.stray]\nenv = { WEFT_TRANSPORTS = "tcp" }\n'
            + sweep("s", transport="shm", test="tag_lat", contenders=["loud", "stray"])),
            "--iterations", 4)
        self.assertRegex(printed, "weft-perf exited with status 2 .*WEFT_LOG_LEVEL")
        self.assertIn("not shm alone", printed)

    def test_wrong_places_are_refused_before_anything_is_written(self) -> None:
        arguments = self.arguments(sweep("s", transport="shm", test="tag_lat"))
        self.assertIn("--build", self.tool(2, "run", *arguments, "--build", self.scratch))
        self.assertIn("--address", self.tool(2, "run", *arguments, "--remote", "env"))
        self.assertFalse((self.scratch / "r").exists())

    def test_the_programs_refuse_wrong_arguments(self) -> None:
        for words, reason in [("", "one of those"), ("idle sizes=1", "'sizes=1'"),
                              ("idle size=-1", "whole number"), ("memory endpoints=0", "from 1"),
                              ("matching first=last", "receive or send"),
                              ("matching cpus=99999", "'99999' is not a CPU")]:
            run = subprocess.run([str(BUILD / "bench/growth"), *words.split()], text=True,
                                 capture_output=True, timeout=60)
            self.assertEqual((run.returncode, run.stdout), (2, ""))
            self.assertIn(reason, run.stderr)

    def test_the_probe_times_a_cache_line(self) -> None:
        if len(os.sched_getaffinity(0)) < 2:
            self.skipTest("there is only one CPU")
        cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))))
        self.tool(0, "run", *self.arguments(sweep("s", transport="shm", test="tag_lat")),
                  "--iterations", 4, "--cpus", cpus)
        self.assertEqual(len(load(self.scratch / "r").samples(0, "weft")[0].line_ns), 2)

    def between_namespaces(self, text: str) -> None:
        run = subprocess.run([str(BENCH / "two-hosts.sh"), *self.arguments(text)], text=True,
                             capture_output=True, env={**os.environ, "PYTHON": sys.executable})
        if run.returncode == 77:
            self.skipTest(run.stderr.strip())
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)

    def test_weft_runs_on_two_hosts(self) -> None:
        self.between_namespaces("iterations = 10\n" + sweep(
            "s", transport=["tcp", "shm"], test="get_bw", threads=[1, 2]))
        self.assertEqual(len(self.measured(skipped=2).header.hosts), 2)

    def test_ucx_and_libfabric_run_on_two_hosts(self) -> None:
        self.need("ucx_perftest", "fi_pingpong")
        self.between_namespaces("iterations = 10\n" + sweep(
            "s", transport="tcp", test="tag_lat", contenders=["ucx", "libfabric"]))
        self.measured()

    def test_every_operation_runs_beside_ucx_and_libfabric(self) -> None:
        self.need("ucx_perftest", "fi_pingpong", str(BUILD / "bench/ucx"))
        both = ["shm", "tcp"]
        self.tool(0, "run", *self.arguments(
            "iterations = 4\n"
            + sweep("all", transport="shm", contenders=["weft", "ucx"],
                    test=[name for name, test in TESTS.items() if not test.growth])
            + sweep("others", transport=both, test="tag_lat", contenders=["ucx-tuned", "libfabric"])
            + sweep("touched", transport=both, test=["tag_lat", "tag_bw"], size="100K", touch=True,
                    rotate="1M", contenders="ucx")
            + sweep("modes", transport="tcp", test="tag_lat", sleep=True, thread_safe=True,
                    contenders="ucx")
            + sweep("threads", transport="shm", test="tag_bw", threads=2, contenders="ucx")
            + sweep("connections", transport="tcp", test="connections", contenders="ucx")))
        self.measured()
