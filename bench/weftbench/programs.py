# SPDX-License-Identifier: BSD-3-Clause
"""How each program is asked to run a job, and how its figures are read."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

from .catalog import KIB, METRICS, MIB
from .errors import RunError
from .hosts import Host
from .testbed import Job, Testbed

Values = dict[str, float]
Invocation = tuple[list[str], dict[str, str]]  # A command and its environment.


class Program(Protocol):
    def obstacle(self, bed: Testbed, job: Job) -> str | None:
        """Why it cannot run the job."""

    def run(self, bed: Testbed, job: Job, iterations: int) -> Values:
        """Raises RunError, or gives the metrics by their names."""


def _warmup(iterations: int) -> int:
    return (iterations + 9) // 10


def _read_json(output: str) -> dict[str, Any]:
    """A library or a login script may have printed something first."""
    try:
        return dict(json.loads(output[output.index("{"):]))
    except ValueError as error:
        raise RunError(f"cannot read the result in {output[-200:]!r}") from error


def _values_in(result: Mapping[str, Any], job: Job) -> Values:
    used = result.get("transports", [result.get("transport", job.transport)])
    if used != [job.transport]:
        raise RunError(f"it used {used}, and not {job.transport} alone")
    return {name: float(result[name]) for name in METRICS if name in result}


def _last_row(output: str, pattern: str) -> list[str]:
    """Words may follow it on its line, as ucx_perftest's remarks do."""
    matches = (re.fullmatch(f"({pattern})( +[a-z].*)?", line.strip())
               for line in output.splitlines())
    rows = [match[1].split() for match in matches if match]
    if not rows:
        raise RunError(f"cannot read the result in {output[-200:]!r}")
    return rows[-1]


def _values_at(rate: float, job: Job) -> Values:
    if not 0 < rate < math.inf:
        raise RunError(f"it reported {rate} messages a second")
    return {"latency_us": job.number("threads") * 1e6 / rate, "messages_per_s": rate,
            "mib_per_s": rate * job.number("size") / MIB}


def _lacking(bed: Testbed, program: str, job: Job, tests: Iterable[str],
             parameters: Iterable[str]) -> str | None:
    if job.test_name not in tests:
        return f"{program} has no such test"
    if unknown := job.unusual() - {"size", *parameters}:
        return f"{program} has nothing like {', '.join(sorted(unknown))}"
    if job.metric in ("p50_us", "p99_us"):
        return f"{program} gives no percentiles here"
    return None if bed.has(program) else f"{program} is not there"


def _run_own(bed: Testbed, name: str, job: Job, iterations: int, keys: Iterable[str],
             env: Mapping[str, str]) -> Values:
    """Runs one of bench/programs, which forks its own peer."""
    command = [bed.client.program(name), job.test_name, f"cpus={bed.cpu_list(job)}"]
    for key in filter(job.test.takes, keys):
        command.append(f"{key}={job[key] if isinstance(job[key], str) else job.number(key)}")
    if job.test.trips != 0:
        command.append(f"iterations={iterations}")
    return _values_in(_read_json(bed.client.run(command, env)), job)


def _run_pair(bed: Testbed, server: Callable[[int], Invocation],
              client: Callable[[int], Invocation]) -> str:
    """Each side is given the port. Gives the client's output."""
    port = bed.server.free_port()
    with bed.server.start(*server(port)) as listener:
        listener.until(lambda: bed.server.listens_on(port))
        output = bed.client.run(*client(port))
        listener.finish()
    return output


class Weft:
    def obstacle(self, bed: Testbed, job: Job) -> str | None:
        missing = job.test.growth and not bed.has("bench/growth")
        return "bench/growth is not there" if missing else None

    def run(self, bed: Testbed, job: Job, iterations: int) -> Values:
        env = self._env(bed, bed.client, job)
        if job.test.growth:
            return _run_own(bed, "growth", job, iterations, job.test.parameters, env)
        client_cpus, server_cpus = bed.cpus_of_sides(job)
        command = [bed.client.weft_perf, *self._options(job, iterations),
                   "--cpus", f"{client_cpus},{server_cpus}"]
        if bed.one_host:
            return _values_in(_read_json(bed.client.run([*command, "--local"], env)), job)
        host = f"[{bed.address}]" if ":" in bed.address else bed.address
        with bed.server.start(
                [bed.server.weft_perf, "--json", "--listen", f"{host}:0", "--cpus", server_cpus],
                self._env(bed, bed.server, job)) as listener:
            port = listener.until(lambda: re.search(r"listening on .*:(\d+)\n", listener.errors))[1]
            output = bed.client.run([*command, "--connect", f"{host}:{port}"], env)
            listener.finish()
        return _values_in(_read_json(output), job)

    @staticmethod
    def _options(job: Job, iterations: int) -> list[str]:
        options = ["--json", "--test", job.test_name, "--iterations", str(iterations),
                   "--warmup", str(_warmup(iterations))]
        for name in sorted(job.unusual() | {"size", "window"}):
            options.append("--" + name.replace("_", "-"))
            options += [] if job[name] is True else [str(job[name])]
        return options

    @staticmethod
    def _env(bed: Testbed, host: Host, job: Job) -> dict[str, str]:
        device = bed.device(host, job)
        return {"WEFT_TRANSPORTS": job.transport, **({"WEFT_DEVICES": device} if device else {}),
                **job.contender.env}


class Ucx:
    """ucx_perftest, or bench/ucx for what that cannot do."""

    TESTS = {"tag_lat": "tag_lat", "tag_bw": "tag_bw", "am_lat": "ucp_am_lat",
             "am_bw": "ucp_am_bw", "stream_lat": "stream_lat", "stream_bw": "stream_bw",
             "put_lat": "ucp_put_lat", "put_bw": "ucp_put_bw", "get_lat": "ucp_get",
             "get_bw": "ucp_get", "fadd_lat": "ucp_fadd", "cswap_lat": "ucp_cswap"}
    OWN_TESTS = ("tag_lat", "tag_bw", "connections")
    OWN_KEYS = ("size", "window", "touch", "rotate")

    def __init__(self, tuned: bool) -> None:
        self._tuned = tuned

    def obstacle(self, bed: Testbed, job: Job) -> str | None:
        if self._tuned and not self._tuning(job):
            return f"no tuning is known for {job.transport}"
        if not self._needs_own(job):
            can_sleep = job.test_name.startswith(("tag", "am"))  # The others never wake.
            return _lacking(bed, "ucx_perftest", job, self.TESTS,
                            ["window", "threads", "thread_safe", *(["sleep"] * can_sleep)])
        if not bed.one_host:
            return "bench/ucx runs on one host only"
        return _lacking(bed, "bench/ucx", job, self.OWN_TESTS, self.OWN_KEYS)

    def run(self, bed: Testbed, job: Job, iterations: int) -> Values:
        env = self._env(bed, bed.client, job)
        if self._needs_own(job):
            return _run_own(bed, "ucx", job, iterations, self.OWN_KEYS,
                            {**bed.client.ucx_libraries, **env})
        client_cpus, server_cpus = bed.cpus_of_sides(job)
        family = ["-6"] if ":" in bed.address else []
        output = _run_pair(
            bed,
            lambda port: ([bed.server.ucx_perftest, *family, "-p", str(port), "-c", server_cpus],
                          self._env(bed, bed.server, job)),
            lambda port: ([bed.client.ucx_perftest, bed.address, *family, "-p", str(port),
                           "-c", client_cpus, *self._options(job, iterations)], env))
        return _values_at(self.rate_in(output, job.number("threads")), job)

    @staticmethod
    def rate_in(output: str, threads: int) -> float:
        """From the overall latency or the overall rate, whichever has more digits."""
        row = _last_row(output, r"(Final: +)?\d+(( +[\d.]+){7}|( +[\d.]+){3})")
        latency_us, rate = float(row[-5 if len(row) >= 8 else -3]), float(row[-1])
        return rate if rate >= 1000 * latency_us else threads * 1e6 / latency_us

    @staticmethod
    def _needs_own(job: Job) -> bool:
        return job.test.growth or bool(job.unusual() & {"touch", "rotate"})

    def _options(self, job: Job, iterations: int) -> list[str]:
        return ["-f", "-t", self.TESTS[job.test_name], "-s", str(job["size"]),
                "-n", str(iterations), "-w", str(_warmup(iterations)),
                "-O", str(job["window"] if job.test.takes("window") else 1),
                *(["-T", str(job["threads"])] if job["threads"] != 1 else []),
                *(["-M", "multi"] if job["thread_safe"] else []),
                *(["-I", "-E", "sleep"] if job["sleep"] else [])]

    @staticmethod
    def _tuning(job: Job) -> dict[str, str]:
        """The best settings known for bandwidth with UCX 1.22, found at 8 KiB and at 1 MiB."""
        if job.transport == "shm":
            return {"UCX_TLS": "posix", "UCX_MM_SEG_SIZE": "64K"}
        if job.transport == "tcp":
            return {"UCX_TCP_TX_SEG_SIZE": "256K", "UCX_TCP_RX_SEG_SIZE": "256K",
                    **({"UCX_RNDV_SCHEME": "am"} if job.number("size") >= 256 * KIB else {})}
        return {}

    def _env(self, bed: Testbed, host: Host, job: Job) -> dict[str, str]:
        device = bed.device(host, job)
        return {"UCX_TLS": "sm" if job.transport == "shm" else job.transport,
                "UCX_LOG_LEVEL": "error", **({"UCX_NET_DEVICES": device} if device else {}),
                **(self._tuning(job) if self._tuned else {}), **job.contender.env}


class Libfabric:
    PROVIDERS = {"shm": "shm", "tcp": "tcp;ofi_rxm", "rc": "verbs;ofi_rxm", "ud": "verbs;ofi_rxd"}

    def obstacle(self, bed: Testbed, job: Job) -> str | None:
        if job.transport not in self.PROVIDERS:
            return f"libfabric has no provider for {job.transport}"
        return _lacking(bed, "fi_pingpong", job, ["tag_lat"], [])

    def run(self, bed: Testbed, job: Job, iterations: int) -> Values:
        def side(host: Host, cpu: str, *more: str) -> Invocation:
            return (["taskset", "-c", cpu, "fi_pingpong", "-e", "rdm", "-m", "tagged",
                     "-I", str(iterations), "-S", str(job["size"]), *self._place(bed, host, job),
                     *more], dict(job.contender.env))

        client_cpu, server_cpu = bed.cpus_of_sides(job)
        output = _run_pair(bed, lambda port: side(bed.server, server_cpu, "-B", str(port)),
                           lambda port: side(bed.client, client_cpu, "-P", str(port), bed.address))
        return _values_at(self.rate_in(output, job.number("size")), job)

    @staticmethod
    def rate_in(output: str, size: int) -> float:
        """From MB/sec, usec/xfer or Mxfers/sec, whichever has the most digits."""
        row = _last_row(output, r"\d\S*( +\S+){4}( +[\d.]+){3}")
        megabytes, microseconds, millions = map(float, row[-3:])
        if microseconds > max(megabytes, millions):
            return 1e6 / microseconds
        return 1e6 * max(megabytes, millions) / (size if megabytes > millions else 1)

    def _place(self, bed: Testbed, host: Host, job: Job) -> list[str]:
        options = ["-p", job.contender.env.get("FI_PROVIDER", self.PROVIDERS[job.transport])]
        device = bed.device(host, job)
        if device and job.transport != "shm" and "FI_PROVIDER" not in job.contender.env:
            options += ["-d", re.split("[:,]", device)[0] + "-dgram" * (job.transport == "ud")]
        return options + (["-6"] if ":" in bed.address else [])


class Bare:
    KEYS = ("transport", "size", "touch", "rotate")

    def obstacle(self, bed: Testbed, job: Job) -> str | None:
        if not bed.one_host or job.transport not in ("shm", "tcp"):
            return "bench/bare has only shm and tcp, on one host"
        return _lacking(bed, "bench/bare", job, ["tag_lat", "tag_bw"], self.KEYS)

    def run(self, bed: Testbed, job: Job, iterations: int) -> Values:
        return _run_own(bed, "bare", job, iterations, self.KEYS, job.contender.env)


def probe_line(bed: Testbed) -> float:
    """The nanoseconds in which the first two CPUs pass a cache line at present."""
    command = [bed.client.program("bare"), "line", f"cpus={bed.cpus[0]},{bed.cpus[1]}"]
    return float(_read_json(bed.client.run(command))["line_ns"])


PROGRAMS: Mapping[str, Program] = {
    "weft": Weft(), "ucx": Ucx(tuned=False), "ucx-tuned": Ucx(tuned=True),
    "libfabric": Libfabric(), "bare": Bare(),
}
