# SPDX-License-Identifier: BSD-3-Clause
"""Finds the libraries that the tool can do without."""

import importlib
import sys

DEBIAN_PACKAGES = "/usr/lib/python3/dist-packages"


def available(module: str) -> bool:
    """Whether it imports. A Python that is not Debian's looks at Debian's packages last."""
    if DEBIAN_PACKAGES not in sys.path:
        sys.path.append(DEBIAN_PACKAGES)
    try:
        importlib.import_module(module)
    except ImportError:
        return False
    return True
