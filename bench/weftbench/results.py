# SPDX-License-Identifier: BSD-3-Clause
"""The results file: a JSON object on each line, first the header and then a record for each run.

A record is on the disk before the next run starts. A reader skips the fields and the kinds of
record that it does not know, so VERSION rises only if an older reader would be misled, and then
load() must go on reading every earlier version.
"""

import fcntl
import json
import math
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from .catalog import METRICS, Point, describe
from .errors import UsageError

FORMAT = "weft-bench"
VERSION = 1

T = TypeVar("T")
Facts = dict[str, str]


@dataclass(frozen=True)
class Case:
    """One point of a sweep. The first contender is the subject, which the others are set beside."""

    sweep: str
    point: Point
    metric: str
    contenders: list[str]
    axis: str | None = None  # The parameter that a plot runs along.
    targets: Mapping[str, float] = field(default_factory=dict)
    limit: float | None = None

    @property
    def label(self) -> str:
        return f"{self.sweep}: {describe(self.point)}"


@dataclass(frozen=True)
class Header:
    title: str
    started: str
    description: str
    options: Facts
    hosts: list[Facts]  # The client's, and the server's if that is another.
    cases: list[Case]


@dataclass(frozen=True)
class Sample:
    case: int
    contender: str
    iterations: int
    values: Mapping[str, float]
    line_ns: list[float]  # What passing a cache line cost before and after, if that was probed.


@dataclass(frozen=True)
class Failure:
    case: int
    contender: str
    reason: str


@dataclass(frozen=True)
class Skip:
    case: int
    contender: str
    reason: str


@dataclass(frozen=True)
class End:
    """The last record of a run that was not interrupted."""


Record = Sample | Failure | Skip | End


class Results:
    def __init__(self, header: Header) -> None:
        self.header = header
        self.failures: list[Failure] = []
        self.skips: list[Skip] = []
        self.finished = False
        self._samples: dict[tuple[int, str], list[Sample]] = {}

    def add(self, record: Record) -> None:
        self.finished = isinstance(record, End)
        if isinstance(record, Sample):
            self._samples.setdefault((record.case, record.contender), []).append(record)
        elif isinstance(record, Failure):
            self.failures.append(record)
        elif isinstance(record, Skip):
            self.skips.append(record)

    def samples(self, case: int, contender: str) -> list[Sample]:
        return self._samples.get((case, contender), [])


def _typed(value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise ValueError(f"{value!r} is not of the type {kind.__name__}")
    return value


def _number(value: object) -> float:
    if not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError(f"{value!r} is not a number")
    return value


def _facts(raw: Any) -> Facts:
    return {name: _typed(value, str) for name, value in _typed(raw, dict).items()}


def _read_case(raw: Any) -> Case:
    point = _typed(raw["point"], dict)
    contenders = [_typed(name, str) for name in _typed(raw["contenders"], list)]
    if raw["metric"] not in METRICS:
        raise ValueError(f"this release does not know the metric {raw['metric']!r}")
    if not contenders or (raw["axis"] is not None and _typed(point[raw["axis"]], int) < 0):
        raise ValueError("a case has no contender, or a negative number")
    return Case(_typed(raw["sweep"], str), point, raw["metric"], contenders, raw["axis"],
                {name: _number(ratio) for name, ratio in _typed(raw["targets"], dict).items()},
                None if raw["limit"] is None else _number(raw["limit"]))


def _read_header(raw: Any) -> Header:
    if not isinstance(raw, dict) or raw.get("format") != FORMAT:
        raise ValueError("these are not results of weft-bench")
    if _typed(raw["version"], int) > VERSION:
        raise ValueError(f"format {raw['version']} is newer than this release's {VERSION}")
    return Header(_typed(raw["title"], str), _typed(raw["started"], str),
                  _typed(raw["description"], str), _facts(raw["options"]),
                  [_facts(host) for host in raw["hosts"]],
                  [_read_case(case) for case in raw["cases"]])


def _read_record(raw: Any, header: Header) -> Record | None:
    kind = raw["record"]
    if kind not in ("sample", "failure", "skip"):
        return End() if kind == "end" else None
    case, contender = _typed(raw["case"], int), _typed(raw["contender"], str)
    if not 0 <= case < len(header.cases):
        raise ValueError(f"there is no case {case}")
    if kind != "sample":
        reason = _typed(raw["reason"], str)
        return Skip(case, contender, reason) if kind == "skip" else Failure(case, contender, reason)
    values = {name: _number(value) for name, value in _typed(raw["values"], dict).items()}
    line_ns = [_number(probe) for probe in raw["line_ns"]]
    if header.cases[case].metric not in values or any(probe <= 0 for probe in line_ns):
        raise ValueError("a sample lacks its metric, or has an impossible probe")
    return Sample(case, contender, _typed(raw["iterations"], int), values, line_ns)


def _whole_lines(content: bytes) -> bytes:
    """Leaves out a last record that a crash cut short."""
    return content[:content.rfind(b"\n") + 1]


def load(path: Path) -> Results:
    lines = _whole_lines(path.read_bytes()).splitlines() or [b"null"]
    number = 1
    try:
        results = Results(_read_header(json.loads(lines[0])))
        for number, line in enumerate(lines[1:], start=2):
            if record := _read_record(json.loads(line), results.header):
                results.add(record)
    except KeyError as error:
        raise UsageError(f"{path}:{number}: the field {error} is missing") from error
    except (ValueError, TypeError) as error:
        raise UsageError(f"{path}:{number}: {error}") from error
    return results


def _first_difference(old: Header, new: Header) -> str | None:
    if (old.description, old.cases, len(old.hosts)) != (new.description, new.cases, len(new.hosts)):
        return "the description, the choice of cases or the number of hosts"
    for before, now in zip([old.options, *old.hosts], [new.options, *new.hosts]):
        for name in {**before, **now}:
            if before.get(name) != now.get(name):
                return f"{name}, which was {before.get(name)!r} and is {now.get(name)!r}"
    return None


class Journal:
    """Adds to a results file, and never replaces one."""

    def __init__(self, path: Path, header: Header, resume: bool) -> None:
        self._file = path.open("a+b")
        try:
            self.results = self._take_over(path, header, resume)
        except BaseException:
            self.close()
            raise

    def _take_over(self, path: Path, header: Header, resume: bool) -> Results:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise UsageError(f"another run is writing {path}") from error
        if path.stat().st_size == 0:
            self._write({"format": FORMAT, "version": VERSION, **asdict(header)})
            return Results(header)
        if not resume:
            raise UsageError(f"{path} exists: name another file, or continue it with --resume")
        results = load(path)
        if difference := _first_difference(results.header, header):
            raise UsageError(f"cannot resume {path}: there is a change in {difference}")
        self._file.truncate(len(_whole_lines(path.read_bytes())))
        return results

    def add(self, record: Record) -> None:
        self._write({"record": type(record).__name__.lower(), **asdict(record)})
        self.results.add(record)

    def close(self) -> None:
        self._file.close()

    def _write(self, fields: Mapping[str, object]) -> None:
        self._file.write(json.dumps(fields, allow_nan=False).encode() + b"\n")
        self._file.flush()
        os.fsync(self._file.fileno())
