#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# weft-io-demo under random kills, pauses and link faults: no mismatch, no hang, and the processes
# that are never killed keep their memory and descriptors flat. WEFT_TEST_SOAK gives the seconds.
# shellcheck source=tests/network/namespaces.sh
source "${abs_top_srcdir:?}/tests/network/namespaces.sh"

seconds=${WEFT_TEST_SOAK:-12}
RANDOM=${WEFT_TEST_SEED:-1}
export WEFT_KEEPALIVE_TIMEOUT=600ms WEFT_CONNECT_TIMEOUT=3s WEFT_CLOSE_TIMEOUT=3s WEFT_LOG_LEVEL=error
demo=("${abs_top_builddir:?}/weft-io-demo" --memory 8M --timeout 3 --interval 0 --json)
traffic=(--connections 2 --window 4 --size 1:256K)
scratch=$(mktemp -d)
# shellcheck disable=SC2046 # One word for each job.
trap 'kill -CONT $(jobs -p) 2>/dev/null || true; stop $(jobs -p); rm -r "$scratch"' EXIT
cd "$scratch"
declare -A pids
lasting=(lasting_server lasting_client patient_client)
frail=(frail_server frail_client local_client)

# The patient client calls the frail server, and the others the lasting one. The local one uses shm.
start() {
    local call=("${demo[@]}" "${traffic[@]}" --duration $((2 * seconds + 60)) --seed "$RANDOM" --connect)
    local both=(env 'WEFT_TRANSPORTS=shm,tcp' 'WEFT_DEVICES=rail0,rail1,memory') command
    case $1 in
    lasting_server) command=("${far[@]}" "${both[@]}" "${demo[@]}" --listen "$server") ;;
    frail_server) command=("${far[@]}" "${demo[@]}" --listen "${server%:*}:7001") ;;
    lasting_client) command=("${near[@]}" "${call[@]}" "$server" --churn 5) ;;
    patient_client) command=("${near[@]}" "${call[@]}" "${server%:*}:7001") ;;
    frail_client) command=("${near[@]}" "${call[@]}" "$server" --churn 1 --abrupt) ;;
    local_client) command=("${far[@]}" "${both[@]}" "${call[@]}" "$server" --churn 2) ;;
    esac
    "${command[@]}" >"$1.json" 2>>"$1.log" &
    pids[$1]=$!
}

fail() {
    echo "FAILED after $SECONDS s: $*"
    tail -n 5 ./*.log
    exit 1
}

# Up to twice the keepalive time-out, so that some faults are outlived and some are not.
linger() {
    local ms=$((RANDOM % 1200))
    sleep "$((ms / 1000)).$(printf %03d $((ms % 1000)))"
}

disturb() {
    local all=("${lasting[@]}" "${frail[@]}") rail=rail$((RANDOM % 2))
    local any=${all[RANDOM % 6]} victim=${frail[RANDOM % 3]}
    case $((RANDOM % 6)) in
    0 | 1)
        kill -KILL "${pids[$victim]}" || fail "$victim has ended by itself"
        wait "${pids[$victim]}" 2>/dev/null || (($? == 137)) || fail "$victim has ended by itself"
        start "$victim"
        ;;
    2) kill -STOP "${pids[$any]}" && linger && kill -CONT "${pids[$any]}" ;;
    3) "${near[@]}" ip link set "$rail" down && linger && "${near[@]}" ip link set "$rail" up ;;
    4) both tc qdisc replace dev "$rail" root pfifo limit 0 && linger && limit "$rail" 50 ;;
    5) "${near[@]}" ss --kill --tcp --no-header state established dst "10.77.${rail#rail}.2" >/dev/null ;;
    esac
}

# Appends the time, the private memory in KiB and the descriptors to each lasting process's record.
measure() {
    local name open
    for name in "${lasting[@]}"; do
        open=("/proc/${pids[$name]}/fd"/*)
        awk -v time=$SECONDS -v open=${#open[@]} '/^RssAnon/ { print time, $2, open }' \
            "/proc/${pids[$name]}/status" >>"$name.usage" || fail "$name has ended by itself"
    done
}

# is_flat NAME: the least of the last quarter against the most of the second, as faults cause peaks.
is_flat() {
    awk -v name="$1" -v quarter=$((seconds / 4)) '
        $1 >= quarter && $1 < 2 * quarter { if ($2 > memory) memory = $2; if ($3 > open) open = $3 }
        $1 >= 3 * quarter { if (!kept || $2 < kept) kept = $2; if (!left || $3 < left) left = $3 }
        END {
            printf "%s: at most %d KiB and %d descriptors early, at least %d and %d late\n",
                name, memory, open, kept, left
            exit !(kept > 0 && kept <= memory + 2048 && left <= open + 4)
        }' "$1.usage"
}

has_exited() {
    ! kill -0 "${pids[$1]}" 2>/dev/null
}

limit rail0 50
limit rail1 50
for name in "${lasting[@]}" "${frail[@]}"; do
    start "$name"
done
await is_listening
faults=0 SECONDS=0
while ((SECONDS < seconds)); do
    linger
    disturb
    measure
    faults=$((faults + 1))
done
echo "$faults faults in $SECONDS s"

# Both servers still serve a newcomer, and everyone ends when asked to.
for port in 7000 7001; do
    await "${near[@]}" timeout 30 "${demo[@]}" --duration 0.5 --connect "${server%:*}:$port" >/dev/null
done
for name in lasting_client patient_client lasting_server; do
    kill "${pids[$name]}"
    await has_exited "$name"
    wait "${pids[$name]}" || fail "$name failed: $(cat "$name.json")"
    echo "$name: $(jq --compact-output . "$name.json")"
    jq --exit-status '.operations > 0 and .mismatches == 0' "$name.json" >/dev/null ||
        fail "$name's totals are wrong"
    # A short run is all warm-up.
    ((seconds < 240)) || is_flat "$name" || fail "$name grows"
done
! grep 'mismatch in' ./*.log || fail "a process that was killed had wrong data"
