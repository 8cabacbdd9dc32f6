# SPDX-License-Identifier: BSD-3-Clause
"""The two ways in which the tool fails."""


class UsageError(Exception):
    """A wrong argument, description or results file."""


class RunError(Exception):
    """A program or a host did not do what it was asked to."""
