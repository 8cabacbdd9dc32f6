# SPDX-License-Identifier: BSD-3-Clause
"""Reads a description in TOML, and spells its sweeps out as cases."""

import itertools
import math
import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, TypeVar

from .catalog import PARAMETERS, TESTS, UNITS, Point, Value
from .errors import UsageError
from .results import Case

PROGRAMS = ("weft", "ucx", "ucx-tuned", "libfabric", "bare")
MAX_NUMBER = (1 << 32) - 1
MAX_CASES = 100_000

Table = Mapping[str, Any]
T = TypeVar("T")


@dataclass(frozen=True)
class Contender:
    name: str
    program: str
    overrides: Point = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Description:
    text: str
    title: str
    rounds: int
    seconds: float
    iterations: int | None  # In place of the seconds.
    contenders: Mapping[str, Contender]
    cases: list[Case]


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None


def _read(table: Table, key: str, reader: Callable[[object], T], default: object = None) -> T:
    """An error names the key."""
    with _within(key):
        return reader(table.get(key, default))


def _one_of(value: object, known: Collection[str]) -> str:
    if isinstance(value, str) and value in known:
        return value
    close = get_close_matches(str(value), known, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"there are: {', '.join(known) or 'none'}"
    raise UsageError(f"{value!r} is unknown here; {hint}")


def _table(value: object, keys: Collection[str] | None = None) -> Table:
    if not isinstance(value, dict):
        raise UsageError(f"{value!r} is not a table")
    for key in value if keys is not None else ():
        _one_of(key, keys or ())
    return value


def _listed(value: object) -> list[object]:
    if value == []:
        raise UsageError("the list is empty")
    return value if isinstance(value, list) else [value]


def _some_of(value: object, known: Collection[str]) -> list[str]:
    return list(dict.fromkeys(_one_of(each, known) for each in _listed(value)))


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.isprintable() or not value:
        raise UsageError(f"{value!r} is not a line of text")
    return value


def whole_number(value: object, least: int = 1) -> int:
    if isinstance(value, str) and (match := re.fullmatch(r"([0-9]{1,20})([KMG]?)", value)):
        value = int(match[1]) * UNITS.get(match[2], 1)
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= MAX_NUMBER:
        raise UsageError(f"{value!r} is not a whole number such as 8 or \"64K\", "
                         f"from {least} to {MAX_NUMBER}")
    return value


def positive(value: object) -> float:
    if isinstance(value, str):
        return whole_number(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise UsageError(f"{value!r} is not a positive number")
    return value


def _range(text: str) -> list[int]:
    """"1K..4K" doubles at each step, and "1K..4K/2" takes two steps to double."""
    bounds, slash, steps_text = text.partition("/")
    low, high = (whole_number(bound) for bound in bounds.split("..", 1))
    steps = whole_number(steps_text) if slash else 1
    if low > high or steps > 64:
        raise UsageError(f"{text!r} runs backwards, or has more than 64 steps to a doubling")
    count = math.ceil(math.log2(high / low) * steps)
    return [min(round(low * 2 ** (step / steps)), high) for step in range(count + 1)]


def _value(name: str, value: object) -> Value:
    parameter = PARAMETERS[name]
    if parameter.choices:
        return _one_of(value, parameter.choices)
    if not isinstance(parameter.default, bool):
        return whole_number(value, parameter.least)
    if not isinstance(value, bool):
        raise UsageError(f"{value!r} is neither true nor false")
    return value


def _values(name: str, given: object) -> list[Value]:
    values: list[Value] = []
    with _within(name):
        for item in _listed(given):
            if isinstance(item, str) and ".." in item:
                values += [_value(name, number) for number in _range(item)]
            else:
                values.append(_value(name, item))
    return list(dict.fromkeys(values))


def _contender(name: str, given: object) -> Contender:
    table = _table(given, ["program", "env", *PARAMETERS])
    env = _table(table.get("env", {}))
    for variable in env:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", variable):
            raise UsageError(f"{variable!r} is not the name of a variable")
    return Contender(_text(name), _one_of(table.get("program", "weft"), PROGRAMS),
                     {key: _value(key, table[key]) for key in table if key in PARAMETERS},
                     {variable: _text(value) for variable, value in env.items()})


def _axis(grid: Mapping[str, list[Value]]) -> str | None:
    """Of the numbers that vary, the size, or else the one with the most values."""
    varying = [name for name, values in grid.items()
               if len(values) > 1 and type(PARAMETERS[name].default) is int]
    varying.sort(key=lambda name: (name != "size", -len(grid[name])))
    return varying[0] if varying else None


def _sweep(table: Table, contenders: Collection[str]) -> Iterator[Case]:
    _table(table, ["name", "test", "metric", "contenders", "targets", "limit", *PARAMETERS])
    if "test" not in table or "transport" not in table:
        raise UsageError("it needs a test and a transport")
    tests = _read(table, "test", lambda value: _some_of(value, TESTS))
    names = _read(table, "contenders", lambda value: _some_of(value, contenders), "weft")
    with _within("targets"):
        targets = {name: positive(ratio)
                   for name, ratio in _table(table.get("targets", {}), names[1:]).items()}
    limit = _read(table, "limit", positive) if "limit" in table else None
    grid = {name: _values(name, table[name]) for name in PARAMETERS if name in table}
    for name in grid:
        if not any(TESTS[test].takes(name) for test in tests):
            raise UsageError(f"{name} applies to none of its tests")
    for test in tests:
        with _within("metric"):
            metric = _one_of(table.get("metric", TESTS[test].metrics[0]), TESTS[test].metrics)
        own = {name: values for name, values in grid.items() if TESTS[test].takes(name)}
        axis = _axis(own)
        order = sorted(own, key=lambda name: name == axis)  # Each series stays together.
        for values in itertools.product(*(own[name] for name in order)):
            point = {"test": test, **dict(zip(order, values))}
            yield Case(table["name"], point, metric, names, axis, targets, limit)


def _cases(sweeps: object, contenders: Collection[str]) -> list[Case]:
    cases: list[Case] = []
    for number, given in enumerate(_listed(sweeps), start=1):
        with _within(f"sweep {number}"):
            table = _table(given)
            if "name" not in table or any(case.sweep == table["name"] for case in cases):
                raise UsageError("it needs a name of its own")
            _read(table, "name", _text)
            cases += itertools.islice(_sweep(table, contenders), MAX_CASES + 1)
            if len(cases) > MAX_CASES:
                raise UsageError(f"that makes more than {MAX_CASES} cases")
    return cases


def parse(text: str, origin: str) -> Description:
    with _within(origin):
        try:
            top = _table(tomllib.loads(text),
                         ["title", "rounds", "seconds", "iterations", "contender", "sweep"])
        except tomllib.TOMLDecodeError as error:
            raise UsageError(str(error)) from None
        if "sweep" not in top:
            raise UsageError("it has no [[sweep]]")
        contenders = {program: Contender(program, program) for program in PROGRAMS}
        for name, given in _table(top.get("contender", {})).items():
            with _within(f"contender {name}"):
                contenders[name] = _contender(name, given)
        return Description(
            text, _read(top, "title", _text, "Benchmarks"), _read(top, "rounds", whole_number, 5),
            _read(top, "seconds", positive, 0.2),
            _read(top, "iterations", whole_number) if "iterations" in top else None,
            contenders, _cases(top["sweep"], contenders))
