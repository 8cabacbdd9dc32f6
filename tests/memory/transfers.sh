#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Runs the transfers over rc under each monitor and allocator. tests/rdma/run.sh starts it.
# Arguments choose among: replace silent (the default), faults jemalloc perf static.
set -uo pipefail

build=${abs_top_builddir:?}
transfers=$build/tests/memory/transfers
hooks=$build/.libs/libweft-memhooks.so
silent_hooks=$build/tests/memory/.libs/silent_hooks.so
export WEFT_TRANSPORTS=rc WEFT_DEVICES=${WEFT_TEST_DEVICES:-rxe0} WEFT_CONFIG=/dev/null
status=0

# check NAME COMMAND...: reports a case as cmocka would.
check() {
    local start=$SECONDS
    echo "[ RUN      ] $1"
    if "${@:2}"; then
        echo "[       OK ] $1 ($((SECONDS - start)) s)"
    else
        echo "[  FAILED  ] $1"
        status=1
    fi
}

# under MONITOR PRELOAD COMMAND...
# shellcheck disable=SC2317 # check runs it.
under() {
    local preload=$2
    [[ $1 != hooks ]] || preload="$hooks $preload"
    WEFT_MEMORY_MONITOR=$1 LD_PRELOAD=$preload "${@:3}"
}

# each_monitor NAME PRELOAD CASE...
each_monitor() {
    local monitor
    for monitor in userfaultfd hooks none; do
        check "memory/$1/$monitor" under "$monitor" "$2" "$transfers" "$monitor" "${@:3}"
    done
}

part_silent() {
    check memory/old_bytes_arrive_without_invalidation env WEFT_MEMORY_MONITOR=hooks \
        LD_PRELOAD="$silent_hooks" "$transfers" hooks stale
}

part_jemalloc() {
    if ! ldconfig -p | grep libjemalloc.so.2 >/dev/null; then
        printf '[ RUN      ] memory/jemalloc\n[  SKIPPED ] 1 test(s): jemalloc is not installed\n'
        return
    fi
    # It then purges pages as they are freed.
    local -x MALLOC_CONF=dirty_decay_ms:0,muzzy_decay_ms:0
    each_monitor jemalloc libjemalloc.so.2 replace heap fork
}

remap=(weft-perf --local --test tag_lat --size 256K --iterations 6 --warmup 2 --remap --validate)

# shellcheck disable=SC2317 # check runs it.
remap_finds_stale_bytes() {
    [[ $(WEFT_MEMORY_MONITOR=hooks LD_PRELOAD=$silent_hooks "${remap[@]}" 2>&1) == \
        *'validation failed'* ]]
}

part_perf() {
    local monitor
    for monitor in userfaultfd hooks none; do
        check "memory/weft-perf/$monitor" under "$monitor" '' "${remap[@]}"
    done
    check memory/weft-perf/fails_without_invalidation remap_finds_stale_bytes
}

part_static() {
    local monitor
    if [ ! -e "$transfers-static" ]; then
        printf '[ RUN      ] memory/static\n[  SKIPPED ] 1 test(s): there is no libweft.a with rc\n'
        return
    fi
    for monitor in userfaultfd hooks none; do
        check "memory/static/$monitor" env WEFT_MEMORY_MONITOR="$monitor" \
            "$transfers-static" "$monitor" replace heap fork
    done
}

(($# > 0)) || set -- replace silent
for part; do
    case $part in
    replace) each_monitor replace '' replace heap ;;
    faults) each_monitor faults '' contexts flood limit fork deny ;;
    silent) part_silent ;;
    jemalloc) part_jemalloc ;;
    perf) part_perf ;;
    static) part_static ;;
    *) echo "There is no part $part." && status=2 ;;
    esac
done
exit $status
