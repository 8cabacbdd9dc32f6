#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Runs other people's programs, unmodified, on the adapters: a sample, or with WEFT_TEST_FULL=1 all.
# Arguments such as hpcc or ofi/tcp choose instead the cases that have one of them in their names.
set -uo pipefail

here=${abs_top_srcdir:?}/tests/adapters
build=${abs_top_builddir:?}
export WEFT_TEST_MPICH=${WEFT_TEST_MPICH:-$build/tests/adapters/mpich}
seconds=120
[[ ! ${WEFT_TEST_EMULATED-} ]] || seconds=1200

skip() {
    echo "skipped: $*"
    exit 77
}

fail() {
    echo "FAIL: $*"
    exit 1
}

need() {
    command -v "$1" >/dev/null || skip "$1 is not installed (contrib/install-deps.sh mpi-tests)"
}

need_adapter() {
    local adapter=libweft-fi.so
    [[ $stack != btl ]] || adapter=mca_btl_weft.so
    [[ -f $build/.libs/$adapter ]] || skip "$adapter was not built; configure says why"
}

# mpi RANKS PROGRAM ARGUMENT...
mpi() {
    "$here/mpi.sh" --timeout "$seconds" "$stack" "$transport" "$@"
}

# HPL's input, which is read by position: a matrix of order 400 in blocks of 40 on a 2 x 2 grid.
hpcc_input() {
    printf '%s\n' title title unused 8 1 400 1 40 0 1 2 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 \
        separator 0 0 0 0
}

case_hpcc() {
    need hpcc
    hpcc_input >hpccinf.txt
    OPENBLAS_NUM_THREADS=1 mpi 4 hpcc
    grep -Ei 'fail|error|^Success' hpccoutf.txt
    grep -qx CommWorldProcs=4 hpccoutf.txt || fail "it did not run on 4 ranks"
    grep -qx Success=1 hpccoutf.txt || fail "it did not report Success=1"
}

# integrity OPTION...: NetPIPE checks every message, of sizes up to 3 MiB.
integrity() {
    need NPopenmpi
    mpi 2 NPopenmpi "$@" -i -n 3 -u 4194304 2>&1 | tee output
    ! grep -q 'Integrity check failed' output || fail "it found a damaged message"
    grep -Eq ' [3-9][0-9]{6} bytes .* Integrity check passed' output || fail "it stopped early"
}

case_netpipe() {
    integrity
}

case_netpipe_preposted() {
    integrity -a -z -O 1,3
}

case_netpipe_synchronous() {
    integrity -S
}

# Open MPI's osc/pt2pt refuses threads, so on the provider this is MPICH's to run.
case_threaded_rma() {
    local program=$build/tests/adapters/openmpi/threads
    if [[ $stack == mpich ]]; then
        program=$build/tests/adapters/mpich-threads
        [[ -x $program ]] || skip "it takes micromamba to fetch conda-forge's MPICH"
    fi
    [[ -x $program ]] || skip "$program was not built, for want of libopenmpi-dev"
    mpi 2 "$program" | tee output
    grep -q '^2 ranks of 4 threads agree' output || fail "it stopped early"
}

listens() {
    [[ $(ss --no-header --listening --tcp --processes "sport = :$2") == *"pid=$1,"* ]]
}

# pingpong MODE: fi_pingpong checks every message, of sizes up to 1 MiB.
pingpong() {
    local port server deadline=$((SECONDS + seconds))
    local command=(fi_pingpong -p weft -e rdm -m "$1" -c -I 2)
    need fi_pingpong
    need ss
    export FI_PROVIDER_PATH=$build/.libs WEFT_TRANSPORTS=$transport
    export WEFT_DEVICES=${WEFT_TEST_DEVICES:-lo,memory}
    # It cannot be told to pick a port, so this takes a free one from below the ephemeral range.
    until port=$((20000 + RANDOM % 10000)) && [[ ! $(ss --no-header --all --tcp "sport = :$port") ]]; do
        :
    done
    "${command[@]}" -B "$port" &
    server=$!
    # shellcheck disable=SC2064 # The variable is gone by then.
    trap "kill $server 2>/dev/null || true" EXIT
    until listens "$server" "$port"; do
        [[ -d /proc/$server && $SECONDS -lt $deadline ]] || fail "the server does not listen"
        sleep 0.02
    done
    timeout --verbose "$seconds" "${command[@]}" -P "$port" 127.0.0.1 | tee output
    grep -q '^1m ' output || fail "it stopped early"
    timeout --verbose "$seconds" tail --pid="$server" --sleep-interval=0.02 --follow /dev/null
    wait "$server"
    trap - EXIT
}

case_pingpong_msg() {
    pingpong msg
}

case_pingpong_tagged() {
    pingpong tagged
}

all_cases() {
    local transports=${WEFT_TEST_TRANSPORTS:-shm,tcp} transport
    for transport in ${transports//,/ }; do
        printf '%s\n' {btl,ofi}/"$transport"/{hpcc,netpipe{,_preposted,_synchronous}} \
            {btl,mpich}/"$transport"/threaded_rma ofi/"$transport"/pingpong_{msg,tagged}
    done
}

chosen_cases() {
    if (($# > 0)); then
        all_cases | grep -F "${@/#/-e}"
    elif [[ ${WEFT_TEST_FULL-} == 1 ]]; then
        all_cases
    else
        all_cases | grep -E '/netpipe$|^btl/.*threaded|^btl/shm/hpcc|^ofi/tcp/hpcc|shm/pingpong_tagged'
    fi
}

# run_case NAME: in a shell and a directory of its own. Its output is shown unless it passes.
run_case() {
    local stack transport program status
    IFS=/ read -r stack transport program <<<"$1"
    echo "[ RUN      ] $1"
    mkdir -p "$scratch/$1"
    (
        set -e
        cd "$scratch/$1"
        need_adapter
        "case_$program"
    ) >"$scratch/log" 2>&1
    status=$?
    ((status == 0)) || tail -n 60 "$scratch/log"
    case $status in
    0) echo "[       OK ] $1" ;;
    77) echo "[  SKIPPED ] 1 test(s): $1" ;;
    *) echo "[  FAILED  ] $1, with exit status $status" ;;
    esac
    outcomes[status == 0 || status == 77 ? status : 1]=seen
}

mapfile -t cases < <(chosen_cases "$@")
((${#cases[@]} > 0)) || fail "no case has such a name. There are: $(all_cases | xargs)"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
outcomes=()
for name in "${cases[@]}"; do
    run_case "$name"
done
[[ ! ${outcomes[1]-} ]] || exit 1
[[ ${outcomes[0]-} ]] || exit 77
