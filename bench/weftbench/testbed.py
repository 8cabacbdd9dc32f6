# SPDX-License-Identifier: BSD-3-Clause
"""Where the runs take place, and what one run is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass

from .catalog import PARAMETERS, TESTS, Point, Test, Value
from .description import Contender
from .hosts import Host
from .results import Facts


@dataclass(frozen=True)
class Job:
    point: Point
    metric: str
    contender: Contender

    @property
    def test_name(self) -> str:
        return str(self.point["test"])

    @property
    def test(self) -> Test:
        return TESTS[self.test_name]

    @property
    def transport(self) -> str:
        return str(self["transport"])

    def __getitem__(self, name: str) -> Value:
        """The default, if nothing sets it or the test does not take it."""
        given = {**self.point, **self.contender.overrides} if self.test.takes(name) else {}
        return given.get(name, PARAMETERS[name].default)

    def number(self, name: str) -> int:
        return int(self[name])

    def unusual(self) -> set[str]:
        return {name for name in self.test.parameters if self[name] != PARAMETERS[name].default}

    @property
    def cpu_count(self) -> int:
        if self.test_name in ("workers", "matching"):
            return self.number("workers") if self.test_name == "workers" else 1
        return 2 * self.number("threads")


@dataclass(frozen=True)
class Testbed:
    client: Host
    server: Host  # The same object, on one host.
    address: str  # The server's.
    cpus: Sequence[int]  # A client's, a server's, a client's and so on.
    facts: list[Facts]

    @property
    def one_host(self) -> bool:
        return self.server is self.client

    def has(self, program: str) -> bool:
        return all(program in facts for facts in self.facts)

    def cpu_list(self, job: Job) -> str:
        return ",".join(map(str, self.cpus[:job.cpu_count]))

    def cpus_of_sides(self, job: Job) -> tuple[str, str]:
        cpus = [str(cpu) for cpu in self.cpus[:job.cpu_count]]
        return ",".join(cpus[0::2]), ",".join(cpus[1::2])

    def device(self, host: Host, job: Job) -> str | None:
        on_loopback = self.one_host and job.transport in ("shm", "tcp")
        return host.device or ("lo" if on_loopback else None)

    def obstacle(self, job: Job) -> str | None:
        """Why no program can run the job here."""
        if any(job.transport not in facts["transports"].split() for facts in self.facts):
            return f"{job.transport} is not available"
        if not self.one_host and (job.transport == "shm" or job.test.growth):
            return "this runs on one host only"
        if job.cpu_count > len(self.cpus):
            return f"this needs {job.cpu_count} CPUs (see --cpus)"
        return None
