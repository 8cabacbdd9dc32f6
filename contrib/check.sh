#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Installs what is needed, then lints, builds and tests Weft in each configuration under build/.
set -uo pipefail
# shellcheck source=contrib/common.sh
. "$(dirname "$0")/common.sh"

default_stages=(format shell python release mpi packages bench asan tsan install portability rdma tidy)
full_stages=(fuzz dist)
passed=0 failed=0 skipped=0

usage() {
    cat <<EOF
usage: contrib/check.sh [--full] [STAGE...]
Stages: ${default_stages[*]}
--full runs the whole of each stage in place of a sample, and these too: ${full_stages[*]}
JOBS sets the number of parallel compilations.
EOF
}

# files PATTERN...: the project's files with such names, each ended by a null.
files() {
    local pattern
    for pattern; do
        find bench contrib debian examples include src tests -name "$pattern" -print0
    done
}

declare -A ahead_pids
# start_ahead STAGE: runs ahead_STAGE beside the earlier stages.
start_ahead() {
    "ahead_$1" >"build/ahead-$1.log" 2>&1 &
    ahead_pids[$1]=$!
}

# stand_back [STAGE]: from the end of that stage's work ahead, this process gets only the CPU time that
# the tests leave, as they mostly wait.
stand_back() {
    local earlier=${ahead_pids[${1-none}]-}
    chrt --idle --pid 0 $BASHPID 2>/dev/null
    [ -z "$earlier" ] || tail --pid="$earlier" --follow /dev/null
}

# await_ahead STAGE
await_ahead() {
    local status=0
    wait "${ahead_pids[$1]}" || status=1
    cat "build/ahead-$1.log"
    return $status
}

# Releases of the LLVM tools disagree, so use the one that the sources are kept clean for.
llvm_tool() {
    command -v "$1-14" || echo "$1"
}

# tally LOG RESULT: adds a test program's cmocka cases, or else the program itself, to the totals.
tally() {
    local run ok skips
    run=$(grep -ac '^\[ RUN      \]' "$1")
    ok=$(grep -ac '^\[       OK \]' "$1")
    skips=$(awk '/^\[  SKIPPED \] [0-9]+ test/ { sum += $4 } END { print sum + 0 }' "$1")
    passed=$((passed + ok)) skipped=$((skipped + skips))
    case $2 in
    PASS) passed=$((passed + (run == 0))) ;;
    SKIP) skipped=$((skipped + (run == 0))) ;;
    *)
        failed=$((failed + (run > ok + skips ? run - ok - skips : 1)))
        echo "--- $1"
        grep -av '^\[       OK \]' "$1" | tail -n 150
        ;;
    esac
}

# run_tests NAME TARGET [VARIABLE...]
run_tests() {
    local status=0 result before=$failed
    find "build/$1" -name '*.trs' -delete
    build "$@" 2>"build/$1/make.log" || status=1
    while IFS= read -r result; do
        tally "${result%.trs}.log" "$(sed -n 's/^:global-test-result: //p' "$result")"
    done < <(find "build/$1" -name '*.trs' | sort)
    [ "$failed" -gt "$before" ] || cat "build/$1/make.log"
    return $status
}

# run_suite NAME COMMAND...: for a command that prints cmocka's lines, and ends with 77 if it skips.
run_suite() {
    local log=build/$1.log status=0
    "${@:2}" >"$log" 2>&1 || status=$?
    case $status in
    0) tally "$log" PASS ;;
    77) tally "$log" SKIP && cat "$log" ;;
    *) tally "$log" FAIL && return 1 ;;
    esac
}

stage_format() {
    files '*.[ch]' '*.[ch]pp' | xargs -0 "$(llvm_tool clang-format)" --dry-run --Werror
}

stage_shell() {
    files '*.sh' | xargs -0 shellcheck --external-sources --source-path=SCRIPTDIR autogen.sh .ci/run
}

stage_python() {
    quietly flake8 && quietly mypy
}

# tidy FLAG...: lints the null-ended files on standard input.
tidy() {
    quietly xargs -0 -P"$jobs" -I{} "$(llvm_tool clang-tidy)" --quiet {} -- \
        -Iinclude -Isrc -Itests -DFMT_HEADER_ONLY -DWEFT_DEBUG -DWEFT_HAVE_PMEM \
        -DWEFT_HAVE_NUMA -DWEFT_HAVE_IBV_ATOMIC_WRITE \
        -Wall -Wextra -Wno-missing-field-initializers -Werror -fno-caret-diagnostics "$@"
}

# The C++ files that can be read as one unit, a line for each group, since headers take the time.
tidy_groups() {
    local folder
    for folder in src/core/*/ src/plugins/{verbs,rc,ud,dc,rdmacm}/ {src,tests}/adapters/libfabric/; do
        echo "$folder"*.cpp
    done
    make -s -C build/release print-unity-groups | grep .
}

tidy_units() {
    local group number=0
    tidy_groups >build/tidy-groups
    while read -ra group; do
        number=$((number + 1))
        printf '#include "../%s"\n' "${group[@]}" >"build/tidy-$number.cpp"
        printf '%s\0' "build/tidy-$number.cpp"
    done <build/tidy-groups
    files '*.cpp' | grep -zvxFf <(tr ' ' '\n' <build/tidy-groups)
}

ahead_tidy() {
    local status=0 mpi
    stand_back tsan
    read -ra mpi < <(pkg-config --cflags ompi-c | sed 's/-I/-isystem /g')
    files '*.c' | tidy -std=gnu11 -D_GNU_SOURCE= "${mpi[@]}" || status=1
    tidy_units | tidy -std=c++20 && return $status
}

stage_tidy() {
    await_ahead tidy
}

stage_release() {
    # The tests themselves compile in half the time with less of the optimizer.
    build release && build release check CXXFLAGS=-Og TESTS= >/dev/null || return
    start_guest
    run_tests release check CXXFLAGS=-Og
}

stage_mpi() {
    build release && run_suite mpi make -s -C build/release check-mpi
}

stage_install() {
    build release && run_suite install tests/install/run.sh build/release
}

stage_packages() {
    build release && run_suite packages tests/packaging/run.sh build/release
}

stage_bench() {
    build release && run_suite bench tests/bench/run.sh build/release
}

# Builds the short form. What goes wrong here goes wrong again in the stage, which says why.
ahead_portability() {
    contrib/install-deps.sh portability
    stand_back tsan
    WEFT_TEST_FULL='' tests/portability/run.sh --prepare || true
} >/dev/null 2>&1

stage_portability() {
    await_ahead portability && run_suite portability tests/portability/run.sh
}

# sanitized NAME SANITIZERS [OPTION...]
sanitized() {
    configure "$1" --enable-debug --enable-unity --enable-werror --with-sanitizers="$2" \
        CFLAGS='-Og -g1' CXXFLAGS='-Og -g1' "${@:3}"
}

ahead_asan() {
    stand_back
    sanitized asan address,undefined --with-builtin-plugins=all && build asan check TESTS=
}

stage_asan() {
    local target=check-quick
    [ "${WEFT_TEST_FULL-}" != 1 ] || target=check
    await_ahead asan &&
        WEFT_TEST_FULL='' UBSAN_OPTIONS=print_stacktrace=1 run_tests asan "$target"
}

ahead_tsan() {
    stand_back asan
    sanitized tsan thread && build tsan threaded-tests
}

stage_tsan() {
    await_ahead tsan && WEFT_TEST_FULL='' run_tests tsan check-threaded
}

# If this machine cannot run the guest, the stage says why. This holds apt's lock, so it must not
# stand back.
ahead_rdma() {
    [ -n "${WEFT_TEST_DEVICES-}" ] || tests/rdma/guest.sh --prepare >/dev/null 2>&1 || true
}

guest_pid=
# The whole of the rdma stage takes an hour of less than one CPU, so it runs beside the others.
start_guest() {
    if [[ ${WEFT_TEST_FULL-} == 1 && -n ${ahead_pids[rdma]-} ]] && await_ahead rdma; then
        set -m # For a process group of its own, which an interrupted check can end.
        tests/rdma/run.sh build/release </dev/null >build/guest.log 2>&1 &
        guest_pid=$!
        set +m
        trap 'kill -- "-$guest_pid" 2>/dev/null' EXIT
    fi
}

await_guest() {
    local status=0
    wait "$guest_pid" || status=$?
    trap - EXIT
    cat build/guest.log
    return $status
}

stage_rdma() {
    if [ -n "$guest_pid" ]; then
        run_suite rdma await_guest
    else
        await_ahead rdma && run_suite rdma tests/rdma/run.sh build/release
    fi
}

stage_fuzz() {
    run_suite fuzz tests/fuzz/run.sh --seconds 20
}

# The one build that compiles each file on its own. That is its point, so it needs no optimizer.
stage_dist() {
    WEFT_TEST_FULL='' build release distcheck \
        DISTCHECK_CONFIGURE_FLAGS='--enable-werror CFLAGS=-O0 CXXFLAGS=-O0'
}

# A stage that fails without a failed test counts as one failure.
run_stage() {
    local start=$SECONDS before=$failed verdict=ok
    echo "== $1"
    if ! "stage_$1"; then
        verdict=FAILED failed=$((failed + (failed == before)))
    fi
    echo "   $verdict in $((SECONDS - start)) s"
}

stages=()
for argument; do
    if [ "$argument" = --full ]; then
        export WEFT_TEST_FULL=1
    elif [ "$argument" = --help ]; then
        usage
        exit 0
    elif declare -F -- "stage_$argument" >/dev/null; then
        stages+=("$argument")
    else
        usage >&2
        exit 2
    fi
done
if [ ${#stages[@]} = 0 ]; then
    stages=("${default_stages[@]}")
    [ "${WEFT_TEST_FULL-}" != 1 ] || stages+=("${full_stages[@]}")
fi

groups=(build check python-lint libfabric openmpi)
[ "${WEFT_TEST_FULL-}" != 1 ] || groups+=(ccache)
if contrib/install-deps.sh "${groups[@]}" && quietly ./autogen.sh &&
    configure release --enable-unity --enable-werror; then
    for stage in "${stages[@]}"; do
        if declare -F "ahead_$stage" >/dev/null; then
            start_ahead "$stage"
        fi
    done
    for stage in "${stages[@]}"; do
        run_stage "$stage"
    done
else
    failed=1
fi
echo "$passed passed, $failed failed, $skipped skipped"
[ "$failed" = 0 ]
