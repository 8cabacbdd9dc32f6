# SPDX-License-Identifier: BSD-3-Clause
"""What can be measured: the tests, their parameters and their metrics."""

from collections.abc import Mapping
from dataclasses import dataclass

Value = int | str | bool
Point = Mapping[str, Value]

KIB = 1 << 10
MIB = 1 << 20
UNITS = {"G": 1 << 30, "M": MIB, "K": KIB}


@dataclass(frozen=True)
class Metric:
    label: str
    unit: str
    lower_is_better: bool

    def lead(self, ours: float, theirs: float) -> float | None:
        """Above 1 if `ours` is the better figure."""
        if min(ours, theirs) <= 0:
            return None
        return theirs / ours if self.lower_is_better else ours / theirs


METRICS = {
    "latency_us": Metric("latency", "µs", True),
    "p50_us": Metric("median latency", "µs", True),
    "p99_us": Metric("99th percentile", "µs", True),
    "messages_per_s": Metric("message rate", "/s", False),
    "mib_per_s": Metric("bandwidth", "MiB/s", False),
    "connections_per_s": Metric("connections", "/s", False),
    "heap_bytes": Metric("heap for each endpoint", "B", True),
    "resident_bytes": Metric("resident for each endpoint", "B", True),
}


@dataclass(frozen=True)
class Parameter:
    default: Value
    choices: tuple[str, ...] = ()
    least: int = 1
    in_bytes: bool = False


PARAMETERS = {
    "transport": Parameter("shm", ("shm", "tcp", "rc", "ud", "dc")),
    "size": Parameter(8, in_bytes=True),
    "window": Parameter(64),
    "threads": Parameter(1),
    "touch": Parameter(False),
    "rotate": Parameter(0, least=0, in_bytes=True),
    "thread_safe": Parameter(False),
    "sleep": Parameter(False),
    "protocol": Parameter("auto", ("auto", "eager", "rendezvous")),
    "memory": Parameter("allocated", ("allocated", "registered")),
    "endpoints": Parameter(1000, least=0),
    "messages": Parameter(1),
    "tags": Parameter(1000),
    "first": Parameter("receive", ("receive", "send")),
    "numbering": Parameter("consecutive", ("consecutive", "scattered")),
    "workers": Parameter(2),
    "apart": Parameter(False),
}


@dataclass(frozen=True)
class Test:
    parameters: tuple[str, ...]  # Besides the transport.
    metrics: tuple[str, ...]  # The first is the default.
    trips: int = 1  # Messages in an iteration, or 0 if there are no iterations.
    growth: bool = False  # Whether bench/growth runs it, and not weft-perf.
    placed: bool = True  # Whether the distance between two CPUs matters.

    def takes(self, parameter: str) -> bool:
        return parameter == "transport" or parameter in self.parameters


_WORKERS = ("threads", "thread_safe", "sleep")
_DATA = ("size", "touch", "rotate", *_WORKERS)
_LATENCY = ("latency_us", "p50_us", "p99_us", "messages_per_s", "mib_per_s")
_BANDWIDTH = ("mib_per_s", "messages_per_s", "latency_us")

TESTS = {
    "tag_lat": Test((*_DATA, "protocol"), _LATENCY, trips=2),
    "tag_bw": Test((*_DATA, "protocol", "window"), _BANDWIDTH),
    "am_lat": Test((*_DATA, "protocol"), _LATENCY, trips=2),
    "am_bw": Test((*_DATA, "protocol", "window"), _BANDWIDTH),
    "stream_lat": Test(_DATA, _LATENCY, trips=2),
    "stream_bw": Test((*_DATA, "window"), _BANDWIDTH),
    "put_lat": Test((*_DATA, "memory"), _LATENCY, trips=2),
    "put_bw": Test((*_DATA, "memory", "window"), _BANDWIDTH),
    "get_lat": Test((*_DATA, "memory"), _LATENCY),
    "get_bw": Test((*_DATA, "memory", "window"), _BANDWIDTH),
    "fadd_lat": Test((*_WORKERS, "memory"), _LATENCY),
    "cswap_lat": Test((*_WORKERS, "memory"), _LATENCY),
    "idle": Test(("endpoints", "size", "messages"), ("latency_us",), trips=2, growth=True),
    "memory": Test(("endpoints", "size", "messages"), ("resident_bytes", "heap_bytes"),
                   trips=0, growth=True, placed=False),
    "connections": Test((), ("connections_per_s",), growth=True),
    "matching": Test(("tags", "first", "numbering"), ("latency_us",), growth=True, placed=False),
    "workers": Test(("workers", "apart"), ("messages_per_s",), growth=True, placed=False),
}


def short_number(number: int) -> str:
    """65536 is 64K."""
    for suffix, unit in UNITS.items():
        if number >= unit and number % unit == 0:
            return f"{number // unit}{suffix}"
    return str(number)


def describe(point: Point) -> str:
    """Such as "shm tag_bw size=8K touch". It need not know the parameters."""
    words = [str(point[name]) for name in ("transport", "test") if name in point]
    for name, value in point.items():
        if name in ("transport", "test") or value is False:
            continue
        if value is True:
            words.append(name)
        else:
            words.append(f"{name}={short_number(value) if isinstance(value, int) else value}")
    return " ".join(words)
