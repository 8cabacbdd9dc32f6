# SPDX-License-Identifier: BSD-3-Clause
"""Runs programs on this host, or on another through a remote shell, and leaves none behind."""

import os
import random
import re
import select
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, TypeVar

from .errors import RunError

T = TypeVar("T")

# It reaches `sh` on standard input, so it needs the same quoting whether the prefix passes its
# arguments through a shell, as ssh does, or not. The end of that input kills the program, even if
# this process was killed itself or the connection broke.
SUPERVISOR = """{{ exec 3<&0
env {command} </dev/null 3<&- & program=$!
{{ read -r _ <&3; kill -KILL $program; }} >/dev/null 2>&1 & watcher=$!
wait $program; status=$?; kill $watcher 2>/dev/null; exit $status; }}
"""
LISTENING = "0A"  # In /proc/net/tcp.
PORTS = range(20000, 32000)  # Below those that the kernel hands out.


def _text_of(file: IO[bytes]) -> str:
    """Leaves the position, which the program shares, where it is."""
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")


class Process:
    """A context manager: the program is gone when the block ends."""

    def __init__(self, host: "Host", command: Sequence[str], env: Mapping[str, str]) -> None:
        self.name = PurePosixPath(command[0]).name + (" on the server" if host.prefix else "")
        self._timeout = host.timeout
        self._deadline = time.monotonic() + host.timeout
        self._output = tempfile.TemporaryFile()
        self._errors = tempfile.TemporaryFile()
        # `env` would take a program with "=" in its path for one more variable.
        words = [*(f"{name}={value}" for name, value in env.items()),
                 "sh", "-c", 'exec "$@"', "sh", *command]
        script, self._input = os.pipe()
        try:
            self._shell = subprocess.Popen([*host.prefix, "sh"], stdin=script,
                                           stdout=self._output, stderr=self._errors)
            os.write(self._input, os.fsencode(SUPERVISOR.format(command=shlex.join(words))))
        except OSError as error:
            self._close()
            raise RunError(f"cannot start {self.name}: {error}") from error
        finally:
            os.close(script)

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *exception: object) -> None:
        self._close()
        try:
            self._shell.wait(timeout=5)
        except subprocess.TimeoutExpired:
            self._shell.kill()
            self._shell.wait()

    def _close(self) -> None:
        os.close(self._input)
        self._output.close()
        self._errors.close()

    @property
    def errors(self) -> str:
        return _text_of(self._errors)

    def _failure(self, what: str) -> RunError:
        lines = (self.errors.strip() or _text_of(self._output).strip()).splitlines()
        return RunError(" / ".join([f"{self.name} {what}", *lines[-3:]])[:1000])

    def _too_late(self) -> RunError:
        return self._failure(f"took more than {self._timeout:g} s")

    def until(self, ready: Callable[[], T | None]) -> T:
        """Waits, while the program runs, for `ready` to give something."""
        while not (found := ready()):
            if self._shell.poll() is not None:
                raise self._failure(f"ended early, with status {self._shell.returncode}")
            if time.monotonic() > self._deadline:
                raise self._too_late()
            time.sleep(0.005)
        return found

    def _sleep_until_exit(self) -> None:
        """Popen.wait() with a time-out polls, which takes the CPU from the benchmark."""
        with suppress(OSError, AttributeError):  # Before Linux 5.3 there is only that.
            descriptor = os.pidfd_open(self._shell.pid)
            try:
                select.select([descriptor], [], [], max(self._deadline - time.monotonic(), 0))
            finally:
                os.close(descriptor)

    def finish(self) -> str:
        """Waits for it to succeed, and gives its standard output."""
        self._sleep_until_exit()
        try:
            status = self._shell.wait(timeout=max(self._deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            raise self._too_late() from None
        if status != 0:
            raise self._failure(f"exited with status {status}")
        return _text_of(self._output)


@dataclass(frozen=True)
class Host:
    build: PurePosixPath
    ucx: PurePosixPath | None = None  # Where UCX is installed, if not in the usual places.
    device: str | None = None
    prefix: Sequence[str] = ()
    timeout: float = 120

    @property
    def weft_perf(self) -> str:
        return str(self.build / "weft-perf")

    @property
    def ucx_perftest(self) -> str:
        return str(self.ucx / "bin/ucx_perftest") if self.ucx else "ucx_perftest"

    @property
    def ucx_libraries(self) -> dict[str, str]:
        """Makes bench/ucx load the same UCX as ucx_perftest does."""
        return {"LD_LIBRARY_PATH": str(self.ucx / "lib")} if self.ucx else {}

    def program(self, name: str) -> str:
        return str(self.build / "bench" / name)

    def start(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> Process:
        return Process(self, command, env or {})

    def run(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> str:
        with self.start(command, env) as process:
            return process.finish()

    def _sockets(self) -> list[tuple[int, str]]:
        table = self.run(["sh", "-c", "cat /proc/net/tcp; cat /proc/net/tcp6 2>/dev/null; :"])
        return [(int(port, 16), state) for port, state
                in re.findall(r"^ *\d+: \w+:(\w+) \S+ (\w+)", table, re.MULTILINE)]

    def free_port(self) -> int:
        return random.choice(list(set(PORTS) - {port for port, _ in self._sockets()}))

    def listens_on(self, port: int) -> bool:
        return (port, LISTENING) in self._sockets()
