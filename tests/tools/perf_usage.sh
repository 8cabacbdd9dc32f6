#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# weft-perf's command line: help, defaults, the table, wrong usage and wrong settings.
# shellcheck source=tests/tools/common.sh
. "${abs_top_srcdir:?}/tests/tools/common.sh" weft-perf

run 0 --help
grep -q cswap_lat "$out" || fail "the help does not list the tests"
run 0 --version
grep -Eq '^weft-perf [0-9]+\.[0-9]+\.[0-9]+$' "$out" || fail "no version"

refused --local --test tag_lat
refused 'one of' --local --listen 127.0.0.1:0
refused 'one of' --listen 127.0.0.1:0 --connect 127.0.0.1:0
refused --listen --listen 127.0.0.1
refused --connect --connect 127.0.0.1:0
refused --protocol --local --protocol quick
refused --protocol --local --test put_bw --protocol eager
refused --frobnicate --local --frobnicate
refused tag_latency --local --test tag_latency
refused --memory --local --memory pinned
for size in -1 8x 1KM 1.5 K 99999999999999999999 17179869184G 2048G $'\xff'; do
    refused --size --local "--size=$size"
done
refused --iterations --local --iterations 0
refused --window --local --test tag_bw --window 0
refused --window --local --test tag_bw --window 1M
refused "from 1 to 65536" --local --test tag_lat --window 0
refused --cpus --local --cpus 0
refused --cpus --local --threads 2 --cpus 0,0
refused --threads --local --threads 0
refused --threads --local --threads 257
refused "this host has" --local --test tag_bw --size 1024G --window 64K --iterations 64K
refused --rotate --local --rotate 1M --remap
refused atomics --local --test fadd_lat --touch
refused 'CPU 99999' --local --cpus 99999,99999
WEFT_TRANSPORTS=smh refused smh --local
WEFT_LOG_LEVEL=loud refused WEFT_LOG_LEVEL --local

run 2 --local --test nothing
[[ ! -s $out ]] || fail "an error went to standard output"

run 0 --local --json --iterations 010
expect_json '[.test, .size, .iterations, .warmup, .window] == ["tag_lat", 8, 10, 1, 1]'
run 0 --local --json --test am_bw --size 2k --iterations 10
expect_json '[.size, .window] == [2048, 64]'
run 0 --local --json --test fadd_lat --size 4096 --window 64 --iterations 10
expect_json '[.size, .window] == [8, 1]'

# Both sides can share one CPU.
cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
refused 'CPU 99999' --local --threads 2 --cpus "$cpu,99999,$cpu,$cpu"
run 0 --local --json --threads 2 --cpus "$cpu,$cpu,$cpu,$cpu" --iterations 10 --touch --rotate 1K \
    --thread-safe --sleep
expect_json '[.threads, .touch, .rotate, .thread_safe, .sleep] == [2, true, 1024, true, true]'
run 0 --local --cpus "$cpu,$cpu" --iterations 10
{ read -r heading && read -r row; } <"$out"
before_size=${heading%%bytes*}
[[ $row == tag_lat* && ${row:${#before_size}:2} == '8 ' ]] || fail "the table is not aligned"
