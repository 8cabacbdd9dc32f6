# SPDX-License-Identifier: BSD-3-Clause
"""The command line of weft-bench."""

import argparse
import os
import re
import shlex
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path, PurePosixPath
from typing import TypeVar

from . import report
from .analysis import misses, rows_of
from .cliffs import cliffs_of
from .compare import changes, comparison
from .description import Description, parse, positive, whole_number
from .errors import RunError, UsageError
from .hosts import Host
from .inventory import take_inventory
from .noise import Evidence
from .optional import available
from .results import Header, Journal, Results, load
from .runner import Runner
from .summary import LEGEND, figure_tables, findings
from .tables import as_text, printable
from .testbed import Testbed

T = TypeVar("T")
Arguments = argparse.Namespace

SUITES = Path(__file__).resolve().parent.parent / "suites"
THRESHOLD = 5  # Per cent.
INTERRUPTED = 130


def _description(arguments: Arguments) -> Description:
    path = Path(arguments.description)
    shipped = {suite.stem: suite for suite in sorted(SUITES.glob("*.toml"))}
    if not path.is_file():
        if arguments.description not in shipped:
            raise UsageError(f"{path} is neither a file nor one of: {', '.join(shipped)}")
        path = shipped[arguments.description]
    try:
        description = parse(path.read_text("utf-8-sig"), str(path))
    except UnicodeError as error:
        raise UsageError(f"{path}: {error}") from error
    cases = [case for case in description.cases
             if all(pattern.search(case.label) for pattern in arguments.only)]
    if not cases:
        raise UsageError("--only matches none of the cases that `list` prints")
    return replace(description, cases=cases)


def _testbed(arguments: Arguments) -> Testbed:
    def absolute(path: Path) -> PurePosixPath:
        return PurePosixPath(path.absolute())

    client = server = Host(absolute(arguments.build), arguments.ucx and absolute(arguments.ucx),
                           arguments.device, timeout=arguments.timeout)
    if arguments.remote:
        if not arguments.address:
            raise UsageError("--remote needs --address, at which this host reaches the other")
        server = Host(arguments.remote_build or client.build, client.ucx,
                      arguments.remote_device or client.device, arguments.remote, client.timeout)
    elif arguments.address or arguments.remote_build or arguments.remote_device:
        raise UsageError("--address, --remote-build and --remote-device need --remote")
    hosts = [client] if server is client else [client, server]
    return Testbed(client, server, arguments.address or "127.0.0.1",
                   arguments.cpus or sorted(os.sched_getaffinity(0)),
                   [take_inventory(host) for host in hosts])


def _header(description: Description, bed: Testbed) -> Header:
    length = (f"{description.iterations} iterations" if description.iterations
              else f"{description.seconds:g} s")
    options = {"each run": length, "pinned to": ",".join(map(str, bed.cpus)),
               "device": bed.client.device, "remote device": bed.server.device}
    return Header(description.title, datetime.now(timezone.utc).isoformat(timespec="seconds"),
                  description.text, {name: value for name, value in options.items() if value},
                  bed.facts, description.cases)


def _conclude(results: Results, check: bool) -> int:
    rows = rows_of(results)
    cliffs = cliffs_of(results, rows)
    print(as_text([*figure_tables(rows), *findings(results, rows, cliffs)]), LEGEND, sep="\n\n")
    if not any(row.values for row in rows):
        raise RunError("nothing was measured")
    falls_short = (misses(rows) or not results.finished
                   or any(cliff.evidence is Evidence.CLEAR for cliff in cliffs))
    return int(bool(results.failures or (check and falls_short)))


def _check_page_path(path: Path) -> None:
    """So that a slip does not cost the results, or show only after hours."""
    if path.suffix not in (".html", ".htm") or not path.parent.is_dir():
        raise UsageError(f"{path}: a report's name ends in .html, in a directory that exists")


def _write_page(path: Path, text: str) -> None:
    path.write_text(text, "utf-8", errors="replace")
    if not available("matplotlib.figure"):
        print(report.NO_PLOTS, file=sys.stderr)


def _run(arguments: Arguments) -> int:
    description = _description(arguments)
    description = replace(description, rounds=arguments.rounds or description.rounds)
    if arguments.seconds or arguments.iterations:
        description = replace(description, seconds=arguments.seconds or description.seconds,
                              iterations=arguments.iterations)
    if arguments.output.suffix in (".html", ".htm"):
        raise UsageError("--output takes the results; name the page with --report")
    if arguments.report:
        _check_page_path(arguments.report)
    bed = _testbed(arguments)
    with closing(Journal(arguments.output, _header(description, bed), arguments.resume)) as journal:
        try:
            Runner(description, bed, journal).run()
        except KeyboardInterrupt:
            print(f"weft-bench: interrupted. {arguments.output} has every run that ended, and "
                  "--resume goes on from there.", file=sys.stderr)
            return INTERRUPTED
    if arguments.report:
        _write_page(arguments.report, report.page(journal.results, [], None))
    return _conclude(journal.results, arguments.check)


def _list(arguments: Arguments) -> int:
    for case in _description(arguments).cases:
        print(case.label)
    return 0


def _show(arguments: Arguments) -> int:
    return _conclude(load(arguments.results), arguments.check)


def _compare(arguments: Arguments) -> int:
    old, new = load(arguments.old), load(arguments.new)
    found = changes(old, new, arguments.threshold / 100)
    if not any(change.before is not None and change.after is not None or change.is_regression
               for change in found):
        raise UsageError("the two runs have no measured case in common")
    print(as_text(comparison(old, new, found, arguments.all)))
    return int(any(change.is_regression for change in found))


def _report(arguments: Arguments) -> int:
    _check_page_path(arguments.output)
    if arguments.plots and not available("matplotlib.figure"):
        raise RunError(report.NO_PLOTS)
    results, tables = load(arguments.results), []
    if arguments.baseline:
        old = load(arguments.baseline)
        tables = comparison(old, results, changes(old, results, THRESHOLD / 100), everything=False)
    _write_page(arguments.output, report.page(results, tables, arguments.plots))
    return 0


def _checked(convert: Callable[[str], T]) -> Callable[[str], T]:
    def argument(text: str) -> T:
        try:
            return convert(text)
        except (UsageError, ValueError, re.error) as error:
            raise argparse.ArgumentTypeError(str(error)) from error
    return argument


def _declare_description(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("description", help="a TOML file, or the name of one in bench/suites")
    parser.add_argument("--only", type=_checked(lambda text: re.compile(text)), metavar="REGEX",
                        action="append", default=[],
                        help="keep the cases that match; may be repeated")


def _declare_run(parser: argparse.ArgumentParser) -> None:
    number, amount = _checked(whole_number), _checked(lambda text: positive(float(text)))
    _declare_description(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="the results")
    add("--resume", action="store_true", help="continue that file, or add rounds to it")
    add("--report", type=Path, metavar="FILE.html", help="also write the report")
    add("--build", type=Path, default=Path("."), metavar="DIR",
        help="Weft's build directory (default: the current one)")
    add("--ucx", type=Path, metavar="PREFIX", help="the UCX to use (default: the system's)")
    add("--cpus", type=_checked(lambda text: [whole_number(cpu, 0) for cpu in text.split(",")]),
        metavar="A,B,...", help="for a client's thread, a server's, and so on (default: all)")
    add("--device", help="such as eth1 or mlx5_0:1 (default: lo on one host, else all)")
    add("--rounds", type=number, metavar="N", help="in place of the description's")
    add("--timeout", type=amount, default=120, metavar="SECONDS", help="of a run (default: 120)")
    length = parser.add_mutually_exclusive_group().add_argument
    length("--seconds", type=amount, help="that each run should take")
    length("--iterations", type=number, metavar="N", help="of each run, whatever that takes")
    add = parser.add_argument_group("two hosts").add_argument
    add("--remote", type=_checked(shlex.split), metavar="COMMAND",
        help="runs its arguments on the server, as 'ssh server' does")
    add("--address", help="the server's, on the network to measure")
    add("--remote-build", type=PurePosixPath, metavar="DIR", help="(default: as --build)")
    add("--remote-device", metavar="DEVICE", help="(default: as --device)")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="weft-bench", description="Runs, compares and reports Weft's benchmarks.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, act: Callable[[Arguments], int], what: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=what, description=what)
        added.set_defaults(act=act)
        return added

    run = command("run", _run, "measure the cases of a description")
    _declare_run(run)
    _declare_description(command("list", _list, "print the cases of a description"))
    show = command("show", _show, "print the figures and findings of a run")
    show.add_argument("results", type=Path)
    for checking in (run, show):
        checking.add_argument("--check", action="store_true",
                              help="exit with 1 after a missed target or a clear cliff")
    add = command("compare", _compare, "print what changed; exit with 1 if for worse").add_argument
    add("old", type=Path)
    add("new", type=Path)
    add("--threshold", type=_checked(lambda text: positive(float(text))), default=THRESHOLD,
        metavar="PERCENT", help=f"the smallest change that matters (default: {THRESHOLD})")
    add("--all", action="store_true", help="list the cases that did not change as well")
    add = command("report", _report, "write a run up as one HTML page").add_argument
    add("results", type=Path)
    add("-o", "--output", type=Path, required=True, metavar="FILE.html")
    add("--baseline", type=Path, metavar="RESULTS", help="an earlier run to compare with")
    add("--plots", type=Path, metavar="DIR", help="also write each plot there, as PNG")
    return parser


def main(words: Sequence[str]) -> int:
    arguments = _parser().parse_args(words)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return int(arguments.act(arguments))
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # For the flush at exit.
        return 1
    except (UsageError, RunError, OSError) as error:
        print(f"weft-bench: {printable(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, UsageError | FileNotFoundError | IsADirectoryError) else 1
