#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Runs the tests of bench/weft-bench, with the programs of a build.
#
#     tests/bench/run.sh BUILD_DIRECTORY [PART_OF_A_NAME...]
#
# WEFT_TEST_FULL=1 installs matplotlib, UCX and libfabric, and runs every operation beside them.
set -euo pipefail

if (($# == 0)) || [[ ! -f $1/Makefile ]]; then
    echo "usage: $0 BUILD_DIRECTORY [PART_OF_A_NAME...]" >&2
    exit 2
fi
top=$(cd "$(dirname "$0")/../.." && pwd)
python=${PYTHON:-python3}
[[ ${WEFT_TEST_FULL-} != 1 ]] || "$top/contrib/install-deps.sh" bench
if ! "$python" -c 'import tomllib' 2>/dev/null; then
    echo "skipped: $python is not Python 3.11 or later" >&2
    exit 77
fi
make -s -j"$(nproc)" -C "$1" benchmarks >&2
WEFT_TEST_BUILD=$(cd "$1" && pwd) PYTHONPATH=$top/bench PYTHONDONTWRITEBYTECODE=1 \
    exec "$python" "$top/tests/bench/main.py" "${@:2}"
