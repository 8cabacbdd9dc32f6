#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Measures which lines `make check` and the RDMA guest run, in build/coverage. Arguments are the
# guest's jobs, as for tests/rdma/run.sh. It fails if the core's share is under 90%.
set -euo pipefail
# shellcheck source=contrib/common.sh
. "$(dirname "$0")/common.sh"

work=$root/build/coverage
counting='-Og --coverage -fprofile-update=atomic'

contrib/install-deps.sh build check libfabric coverage
quietly ./autogen.sh
configure coverage --enable-unity --enable-werror --disable-static LDFLAGS=--coverage
build coverage CFLAGS="$counting" CXXFLAGS="$counting"
build coverage check TESTS= CXXFLAGS=-Og
build coverage rdma-programs CXXFLAGS=-Og
find "$work" -name '*.gcda' -delete

status=0
# Some tests link programs of their own, which need gcov's library but not its wrapper of fork().
build coverage check CC="${CC:-gcc} -Wl,-u,__gcov_init,-u,__gcov_merge_add,-lgcov" || status=1
# The guest can write only to a folder of its own, which it sees as /var/tmp.
guest_counts=$work/tests/rdma/scratch/counts
rm -rf "$guest_counts"
GCOV_PREFIX=/var/tmp/counts quietly tests/rdma/run.sh "$work" "$@" || status=1
if [ -d "$guest_counts$work/src" ]; then
    gcov-tool merge --output "$work/merged" "$work/src" "$guest_counts$work/src"
    cp -r "$work/merged/." "$work/src"
    rm -r "$work/merged"
fi

quietly gcovr --root "$root" --filter src/ --json "$work/lines.json" --txt "$work/lines.txt" \
    --exclude-throw-branches "$work/src"
jq --raw-output '
    [.files[] | {part: (.file | capture("^(?<part>src/(plugins/|adapters/)?[^/]+)").part),
        line: (.lines | map(select(.["gcovr/noncode"] | not)) | group_by(.line_number)[])}]
    | group_by(.part)[]
    | [.[0].part, (map(select(any(.line[]; .count > 0))) | length), length] | @tsv' \
    "$work/lines.json" | awk '
        { printf "%-24s %5.1f%% of %d lines\n", $1, 100 * $2 / $3, $3 }
        $1 == "src/core" { enough = $2 >= 0.9 * $3 }
        END { exit !enough }' || status=1
echo "The lines that did not run are in $work/lines.txt"
exit $status
