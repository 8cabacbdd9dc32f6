#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Times NetPIPE through both adapters, beside Open MPI's own transports and UCX.
set -euo pipefail

if [[ ! -f ${1-}/Makefile || ! ${2-1} =~ ^[1-9][0-9]*$ ]]; then
    echo "usage: bench/netpipe.sh BUILD_DIRECTORY [ROUNDS [TRANSPORT...]]" >&2
    exit 2
fi
root=$(cd "$(dirname "$0")/.." && pwd)
abs_top_builddir=$(cd "$1" && pwd)
export abs_top_builddir
rounds=${2-9}
transports=("${@:3}")
((${#transports[@]} > 0)) || transports=(shm tcp)
stacks=(btl ofi native ucx)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# measure STACK TRANSPORT BYTES: prints half of a round trip, in microseconds.
measure() {
    local repeats=20000
    [[ $2 != shm ]] || repeats=200000
    (($3 == 8)) || repeats=400
    if ! "$root/tests/adapters/mpi.sh" "$1" "$2" 2 NPopenmpi -l "$3" -u "$3" -p 0 -n $repeats \
        -o "$scratch/result" >"$scratch/log" 2>&1; then
        cat "$scratch/log" >&2
        return 1
    fi
    # The column of seconds has too few digits. NetPIPE's megabit is 2^20 bits.
    awk '{ print $1 * 8 / $2 / 1.048576 }' "$scratch/result"
}

# The stacks take turns, and each round starts with the next, so that drift favours none.
# compare TRANSPORT BYTES
compare() {
    local round turn stack
    for ((round = 0; round < rounds; round++)); do
        for turn in "${!stacks[@]}"; do
            stack=${stacks[(round + turn) % ${#stacks[@]}]}
            measure "$stack" "$1" "$2" >>"$scratch/$stack.$1.$2"
        done
    done
}

# report TRANSPORT BYTES: a row for each stack.
report() {
    local stack
    for stack in "${stacks[@]}"; do
        sort -g "$scratch/$stack.$1.$2" | awk -v stack="$stack" '{ time[NR] = $1 } END {
            print stack, (time[int((NR + 1) / 2)] + time[int(NR / 2) + 1]) / 2, time[1], time[NR] }'
    done | awk -v transport="$1" -v bytes="$2" '
        { name[NR] = $1; median[$1] = $2; least[$1] = $3; most[$1] = $4 }
        END {
            rival = median["native"] < median["ucx"] ? median["native"] : median["ucx"]
            for (row = 1; row <= NR; row++) {
                s = name[row]
                printf "%-9s %8d  %-7s %9.3f %9.3f %9.3f %7.2f %6.2f\n", transport, bytes, s, median[s],
                    least[s], most[s], bytes / median[s] * 1e6 / 2^30, rival / median[s]
            }
        }'
}

"$root/contrib/install-deps.sh" mpi-tests
echo "One-way times in microseconds over $rounds rounds. A ratio above 1 beats native and ucx."
printf '%-9s %8s  %-7s %9s %9s %9s %7s %6s\n' transport bytes stack median least most GiB/s ratio
for transport in "${transports[@]}"; do
    for bytes in 8 1048576; do
        compare "$transport" $bytes
        report "$transport" $bytes
    done
done
