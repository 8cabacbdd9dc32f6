# SPDX-License-Identifier: BSD-3-Clause
"""Takes the samples, in rounds over all cases and contenders, so that drift hits them alike."""

import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass

from .catalog import MIB
from .description import MAX_NUMBER, Description
from .errors import RunError
from .noise import match
from .programs import PROGRAMS, Program, probe_line
from .progress import Progress
from .results import End, Failure, Journal, Sample, Skip
from .testbed import Job, Testbed

PATIENCE = 4  # Times the rounds that a case may take to find a placement that all have seen.
FEWEST_ITERATIONS = 4
MOST_CONNECTIONS = 10_000  # Each leaves a port in TIME_WAIT.
REPEATS = 3


@dataclass
class Entry:
    """One contender in one case."""

    case: int
    job: Job
    program: Program
    samples_taken: int
    iterations: int

    @property
    def name(self) -> str:
        return self.job.contender.name


def _most_iterations(job: Job) -> int:
    return MOST_CONNECTIONS if job.test_name == "connections" else MAX_NUMBER


def _first_iterations(job: Job) -> int:
    if job.test_name == "connections":
        return FEWEST_ITERATIONS
    return max(min(8 * MIB // job.number("size"), 500), FEWEST_ITERATIONS)


def _seconds_taken(job: Job, sample: Sample) -> float:
    iterations, values = sample.iterations, sample.values
    if job.test_name == "connections":
        return iterations / values["connections_per_s"]
    workers = job.number("workers" if job.test_name == "workers" else "threads")
    return iterations * job.test.trips * workers / values["messages_per_s"]


class Runner:
    def __init__(self, description: Description, bed: Testbed, journal: Journal,
                 programs: Mapping[str, Program] = PROGRAMS) -> None:
        self._description = description
        self._bed = bed
        self._journal = journal
        self._programs = programs
        self._last_probe: float | None = None
        self._entries = [self._entries_of(case) for case in range(len(description.cases))]

    def _entries_of(self, index: int) -> list[Entry]:
        case, results = self._description.cases[index], self._journal.results
        entries = []
        for name in case.contenders:
            job = Job(case.point, case.metric, self._description.contenders[name])
            program = self._programs[job.contender.program]
            if reason := self._bed.obstacle(job) or program.obstacle(self._bed, job):
                if (skip := Skip(index, name, reason)) not in results.skips:
                    self._journal.add(skip)
                continue
            samples = results.samples(index, name)
            iterations = samples[-1].iterations if samples else _first_iterations(job)
            entries.append(Entry(index, job, program, len(samples),
                                 self._description.iterations or iterations))
        return entries

    def run(self) -> None:
        rounds = self._description.rounds
        with closing(Progress(self._runs_left())) as progress:
            for number in range(PATIENCE * rounds):
                due = [entry for entries in self._entries for entry in self._due(entries, number)]
                progress.expect(max(self._runs_left(), len(due)))
                for entry in due:
                    label = f"{entry.name}, {self._description.cases[entry.case].label}"
                    progress.begin(f"round {number + 1}, {label}")
                    if failure := self._try(entry):
                        progress.say(f"failed: {label}: {failure}")
                    progress.advance()
        self._journal.add(End())

    def _runs_left(self) -> int:
        return sum(max(self._description.rounds - entry.samples_taken, 0)
                   for entries in self._entries for entry in entries)

    def _due(self, entries: list[Entry], number: int) -> list[Entry]:
        """Another contender goes first in each round."""
        rounds = self._description.rounds
        samples = [self._journal.results.samples(entry.case, entry.name) for entry in entries]
        if not entries or (number >= rounds and match(samples).coverage >= rounds):
            return []
        first = number % len(entries)
        return [entry for entry in entries[first:] + entries[:first]
                if entry.samples_taken <= number]

    def _try(self, entry: Entry) -> RunError | None:
        """A contender that fails leaves its case, so that a hang costs one time-out."""
        try:
            self._journal.add(self._long_sample(entry))
            entry.samples_taken += 1
            return None
        except RunError as error:
            self._journal.add(Failure(entry.case, entry.name, str(error)))
            self._entries[entry.case].remove(entry)
            self._last_probe = None
            return error

    def _long_sample(self, entry: Entry) -> Sample:
        """A run that was far too short does not count, and is repeated with enough iterations.

        That holds in every round, since a stall can make a first run look long enough.
        """
        job, aim, most = entry.job, self._description.seconds, _most_iterations(entry.job)
        sample = self._sample(entry)
        for _ in range(0 if self._description.iterations or job.test.trips == 0 else REPEATS):
            seconds = _seconds_taken(job, sample)
            if seconds >= aim / 3 or entry.iterations >= most:
                break
            entry.iterations = min(math.ceil(entry.iterations * aim / seconds), most)
            sample = self._sample(entry)
        return sample

    def _sample(self, entry: Entry) -> Sample:
        bed, job, iterations = self._bed, entry.job, entry.iterations
        probed = (job.test.placed and bed.one_host and bed.has("bench/bare")
                  and bed.cpus[0] != bed.cpus[1])
        line_ns = [self._last_probe or probe_line(bed)] if probed else []
        values = entry.program.run(bed, job, iterations)
        self._last_probe = probe_line(bed) if probed else None
        if job.metric not in values or not all(map(math.isfinite, values.values())):
            raise RunError(f"it gave no {job.metric}, but {values}")
        return Sample(entry.case, entry.name, iterations, values,
                      line_ns + ([self._last_probe] if self._last_probe else []))
