#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# weft-perf with --listen and --connect: both results, a late server, strangers and a lost peer.
# shellcheck source=tests/tools/common.sh
. "${abs_top_srcdir:?}/tests/tools/common.sh" weft-perf

# measure HOST TRANSPORT ARGUMENT...: both sides print the same result, over that transport alone.
measure() {
    serve "$1:0"
    run 0 --connect "$address" --json --iterations 20 --warmup 0 "${@:3}"
    expect_json ".transports == [\"$2\"] and .links >= 1 and .latency_us > 0"
    cp "$out" "$scratch/result"
    finish server 0
    cmp --silent "$out" "$scratch/result" || fail "the two sides disagree"
}

start_endless() {
    serve 127.0.0.1:0
    start client --connect "$address" --test "$1" --warmup 0 --iterations 100G
    says client "^$1: +[0-9]+% "
}

available=$(transports)
grep -qx tcp <<<"$available" || exit 77 # Nothing else can listen.
best=${available%%$'\n'*}

measure 127.0.0.1 "$best" --test tag_lat
measure 127.0.0.1 "$best" --test am_bw --threads 2 --thread-safe --validate
if has_ipv6; then
    measure '[::1]' "$best" --test get_bw --size 100K --validate
fi

for WEFT_TRANSPORTS in $available; do
    export WEFT_TRANSPORTS
    for test in stream_bw put_lat fadd_lat; do
        measure 127.0.0.1 "$WEFT_TRANSPORTS" --test "$test" --validate
    done
    measure 127.0.0.1 "$WEFT_TRANSPORTS" --test tag_bw --size 1M --protocol eager --validate
    expect_json '[.test, .size, .protocol] == ["tag_bw", 1048576, "eager"]'
    measure 127.0.0.1 "$WEFT_TRANSPORTS" --test am_lat --protocol rendezvous --validate
done
unset WEFT_TRANSPORTS

# Only a message that is forced to be eager has to fit in the peer's buffer.
for protocol in auto rendezvous; do
    WEFT_AM_BUFFER=64K run 0 --local --test am_bw --size 1M --iterations 2 --protocol "$protocol"
done
WEFT_AM_BUFFER=64K run 1 --local --json --test am_bw --size 1M --iterations 2 --protocol eager
expect_error WEFT_OP_EAGER

# A client that starts first, at the port that the last server has left.
WEFT_LOG_LEVEL=debug start client --connect "$address" --iterations 20 --json
says client refused
serve "$address"
finish client 0
finish server 0

# A stranger does not use the listener up.
serve 127.0.0.1:0
tool=$abs_top_builddir/weft-io-demo run 1 --connect "$address" --duration 0.5
grep -q 'this is weft-perf' "$err" || fail "the rejection is not explained"
run 1 --json --listen "$address"
expect_error 'in use'
run 0 --connect "$address" --iterations 20
finish server 0

start_endless put_bw
run 1 --json --connect "$address"
expect_error 'has a client already'
finish server 137 KILL
finish client 1
grep -q '^weft-perf: ' "$err" || fail "the loss is not explained"

start_endless tag_lat
finish client 137 KILL
finish server 1
expect_error .

if [[ ${WEFT_TEST_FULL-} ]]; then
    run 1 --json --connect "$address"
    expect_error refused
fi
