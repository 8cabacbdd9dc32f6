#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# conda.sh PREFIX PACKAGE...: installs conda-forge's packages there, once, for tests that need newer
# ones than Debian has. Without micromamba or the network it does nothing, and those tests are skipped.
set -euo pipefail

prefix=${1:?}
if [[ -f $prefix/complete ]] || ! command -v micromamba >/dev/null; then
    exit 0
fi
if ! timeout 180 micromamba create --quiet --yes --prefix "$prefix" --override-channels \
    --channel conda-forge "${@:2}"; then
    echo "conda-forge did not deliver ${*:2}." >&2
    rm -rf "$prefix"
    exit 0
fi
touch "$prefix/complete"
