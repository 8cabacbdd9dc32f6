# SPDX-License-Identifier: BSD-3-Clause
"""Shows how far a run has got: a bar on a terminal, and otherwise a line now and then."""

import sys
import time
from typing import Any

from .optional import available

SECONDS_BETWEEN_LINES = 10


class Progress:
    def __init__(self, total: int) -> None:
        self._total = total
        self._done = 0
        self._line_due = time.monotonic() + SECONDS_BETWEEN_LINES
        self._bar: Any = None
        if sys.stderr.isatty() and available("tqdm"):
            from tqdm import tqdm

            tqdm.monitor_interval = 0  # No thread that wakes during a measurement.
            self._bar = tqdm(total=total, unit="run", smoothing=0, dynamic_ncols=True, leave=False)

    def expect(self, remaining: int) -> None:
        self._total = self._done + remaining
        if self._bar is not None:
            self._bar.total = self._total

    def begin(self, what: str) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str(what)
        elif time.monotonic() >= self._line_due:
            self._line_due = time.monotonic() + SECONDS_BETWEEN_LINES
            self.say(f"{self._done} of {self._total} runs: {what}")

    def advance(self) -> None:
        self._done += 1
        if self._bar is not None:
            self._bar.update()

    def say(self, line: str) -> None:
        if self._bar is not None:
            self._bar.write(line, file=sys.stderr)
        else:
            print(line, file=sys.stderr)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
