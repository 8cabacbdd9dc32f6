#!/bin/sh
# SPDX-License-Identifier: BSD-3-Clause
# The installed tools move checked data over shm and over tcp.
set -eu
export WEFT_DEVICES=lo,memory

weft-info
for transport in shm tcp; do
    result=$(WEFT_TRANSPORTS=$transport timeout 60 weft-perf --local --test tag_bw --size 64K \
        --iterations 200 --validate --json)
    echo "$result" | tr -d ' \n' | grep -F "\"transports\":[\"$transport\"]"
done

log=$(mktemp)
timeout 60 weft-io-demo --listen 127.0.0.1:0 >"$log" 2>&1 &
server=$!
trap 'kill $server; wait $server; rm "$log"' EXIT
until address=$(grep -o '127\.0\.0\.1:[0-9]*' "$log"); do
    kill -0 $server
    sleep 0.1
done
timeout 60 weft-io-demo --connect "$address" --duration 1 2>&1
