#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# weft-perf reports wrong data and a lost peer, and leaves no process behind.
# shellcheck source=tests/tools/common.sh
. "${abs_top_srcdir:?}/tests/tools/common.sh" weft-perf

client=
trap '[[ ! $client ]] || kill -KILL "$client"; rm -rf "$scratch"' EXIT

# Starts an endless run, and waits until its first report of progress shows that it is under way.
start_endless() {
    command_line="--local --test $1 --warmup 0 --iterations 100G"
    : >"$err"
    # shellcheck disable=SC2086
    "$tool" $command_line >"$out" 2>"$err" &
    client=$!
    eventually grep -Eq "^$1: +[0-9]+% " "$err"
    server=$(grep -ls "^PPid:\s*$client$" /proc/[0-9]*/status | cut -d/ -f3 || true)
    [[ $server ]] || fail "there is no peer"
}

# await_client STATUS
await_client() {
    local status=0
    eventually has_ended "$client"
    wait "$client" || status=$?
    client=
    ((status == $1)) || fail "exit status $status, not $1"
    eventually has_ended "$server"
}

available=$(transports)

# Over shm, put_bw never has to wait for its peer.
for WEFT_TRANSPORTS in $available; do
    export WEFT_TRANSPORTS
    for test in put_bw ${WEFT_TEST_FULL:+tag_lat am_bw get_lat}; do
        start_endless "$test"
        kill -KILL "$server"
        await_client 1
        grep -q '^weft-perf: ' "$err" || fail "the loss is not explained"
    done
done

start_endless tag_lat
kill -KILL "$client"
await_client 137

# In this copy of the tool, message 3 goes wrong.
tool=$abs_top_builddir/tests/tools/weft-perf-faulty
for WEFT_TRANSPORTS in $available; do
    for test in {tag,am,stream,put,get}_{lat,bw}; do
        run 1 --local --json --validate --test "$test" --size 1000 --iterations 50
        expect_error 'message 3, byte 777'
    done
    for test in fadd_lat cswap_lat; do
        run 1 --local --json --validate --test "$test" --iterations 50
        expect_error 'message 3, byte 0'
    done
done

# One thread of the two meets the fault, and the other must give up its endless run.
run 1 --local --json --validate --threads 2 --size 1000 --iterations 100G
expect_error 'byte 777'

PERF_PEER_SETTING=WEFT_LOG_LEVEL=loud run 1 --local --json
expect_error 'peer exited with status 1'
grep -q 'the peer cannot start: .*WEFT_LOG_LEVEL' "$err" || fail "the peer's reason is missing"
