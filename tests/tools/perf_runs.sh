#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Every test of weft-perf runs over every transport, in each mode, and reports figures that agree.
# shellcheck source=tests/tools/common.sh
. "${abs_top_srcdir:?}/tests/tools/common.sh" weft-perf

# measure TEST SIZE OPTION...: adds the result, and what it should say, to those that are judged.
measure() {
    run 0 --local --json --test "$1" --size "$2" --iterations "$iterations" --warmup 3 --window 5 \
        "${@:3}"
    [[ ! -s $err ]] || fail "standard error is not empty"
    echo "{\"asked\": [\"$1\", $2, $iterations, [\"$WEFT_TRANSPORTS\"]], \"options\": \"${*:3}\",
           \"result\": $(<"$out")}" >>"$scratch/results"
}

measure_sizes() {
    local test=$1 size
    for size in "${validated_sizes[@]}"; do
        measure "$test" "$size" --validate
    done
    measure "$test" 0
    measure "$test" 300000
    measure "$test" 300000 --validate --remap --memory registered
    measure "$test" 1000 --validate --rotate 7K --threads 2 --sleep
    measure "$test" 300000 --touch --rotate 2M
    if [[ $full ]]; then
        measure "$test" 0 --touch --rotate 1K
        measure "$test" 100 --touch --thread-safe
        measure "$test" 100 --rotate 1K
        WEFT_WAIT_SPIN=0us measure "$test" 300000 --sleep
    fi
    if [[ $test == put_* || $test == get_* || $full ]]; then
        measure "$test" 8 --remap # Without --validate these take another path.
    fi
}

full=${WEFT_TEST_FULL-}
iterations=23
validated_sizes=(0 9001)
if [[ $full ]]; then
    iterations=203
    validated_sizes+=(1 8 57 1000 65536 1048577)
fi

available=$(transports)
for WEFT_TRANSPORTS in $available; do
    export WEFT_TRANSPORTS
    for test in {tag,am,stream,put,get}_{lat,bw}; do
        measure_sizes "$test"
    done
    for test in fadd_lat cswap_lat; do
        measure "$test" 8
        measure "$test" 8 --validate
        measure "$test" 4 --validate --remap --memory registered
    done
done

jq --compact-output '
    def near(other): (. - other | fabs) <= . * 1e-6;
    select(.asked as $asked | .result
        | [.test, .size, .iterations, .transports] == $asked
          and .latency_us > 0 and .p50_us > 0 and .p50_us <= .p99_us
          and (.messages_per_s * .latency_us / .threads | near(1e6))
          and (.mib_per_s as $mib | .messages_per_s * .size / 1048576 | near($mib))
        | not)' "$scratch/results" >"$out"
[[ ! -s $out ]] || fail "these results are wrong"

# With a free choice, only the best transport carries the payload. One lap is the whole run, so the
# counter and the steady clock must agree.
unset WEFT_TRANSPORTS
run 0 --local --json --test tag_lat --size 4M --iterations 1 --warmup 0
expect_json ".transports == [\"${available%%$'\n'*}\"] and .size == 4194304"
expect_json '.p50_us == .p99_us and .p50_us <= .latency_us * 1.01 and .p50_us > .latency_us / 100'
