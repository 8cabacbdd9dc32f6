#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The RDMA plugins import nothing that rdma-core 35 did not export.
set -euo pipefail
shopt -s nullglob

declare -A newest=([IBVERBS]=1.13 [RDMACM]=1.2 [MLX5]=1.10)

imports=$(for library in "${abs_top_builddir:?}"/.libs/libweft*.so; do
    nm --dynamic --undefined-only "$library"
done | sed -En 's/.* (\w+)@(IBVERBS|RDMACM|MLX5)_(.*)/\1 \2 \3/p' | sort -u)
if [ -z "$imports" ]; then
    echo "skipped: this build has no shared library that uses rdma-core"
    exit 77
fi

status=0
while read -r symbol family version; do
    if ! printf '%s\n' "$version" "${newest[$family]}" | sort --version-sort --check=quiet; then
        echo "$symbol is from ${family}_$version; the limit is ${family}_${newest[$family]}"
        status=1
    fi
done <<<"$imports"
exit $status
