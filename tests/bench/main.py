# SPDX-License-Identifier: BSD-3-Clause
"""Runs the tests in this directory, and prints for each the lines that cmocka would."""

import sys
import unittest
from collections.abc import Iterator
from pathlib import Path


def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for member in suite:
        yield from flatten(member) if isinstance(member, unittest.TestSuite) else [member]


def passes(test: unittest.TestCase) -> bool:
    name = test.id().rpartition(".")[2].removeprefix("test_")
    print(f"[ RUN      ] {name}", flush=True)
    result = unittest.TestResult()
    test.run(result)
    for case, trace in result.errors + result.failures:
        print(case, trace, sep="\n")
    if not result.wasSuccessful():
        print(f"[  FAILED  ] {name}")
    elif result.skipped:
        print(result.skipped[0][1], f"[  SKIPPED ] 1 test(s): {name}", sep="\n")
    else:
        print(f"[       OK ] {name}")
    return result.wasSuccessful()


if __name__ == "__main__":
    chosen = [test for test in flatten(unittest.TestLoader().discover(str(Path(__file__).parent)))
              if any(part in test.id() for part in sys.argv[1:] or [""])]
    sys.exit(0 if chosen and all([passes(test) for test in chosen]) else 1)
