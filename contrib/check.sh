#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Installs what is needed, then lints, builds and tests Weft in each configuration under build/.
set -uo pipefail
# shellcheck source=contrib/common.sh
. "$(dirname "$0")/common.sh"

default_stages=(format shell release install asan tsan rdma tidy)
full_stages=(dist static)
passed=0 failed=0 skipped=0

usage() {
    cat <<EOF
usage: contrib/check.sh [--full] [STAGE...]
Stages: ${default_stages[*]}
--full runs the tests of the release and rdma stages at their full counts, the tests
that are slow under the sanitizers too, and these stages: ${full_stages[*]}
JOBS sets the number of parallel compilations.
EOF
}

# files PATTERN...: the project's files with such names, each ended by a null.
files() {
    local pattern
    for pattern; do
        find bench contrib examples include src tests -name "$pattern" -print0
    done
}

declare -A ahead_pids
# start_ahead STAGE: runs ahead_STAGE on whatever CPU time the tests leave, as they mostly wait.
start_ahead() {
    (
        chrt --idle --pid 0 $BASHPID 2>/dev/null
        "ahead_$1"
    ) >"build/ahead-$1.log" 2>&1 &
    ahead_pids[$1]=$!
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

# run_hello NAME [LINKER OPTION...]: builds the first example as a user of the installed tree would.
run_hello() {
    local flags
    rm -rf "build/$1/prefix"
    build "$1" install &&
        flags=$(PKG_CONFIG_PATH=build/$1/prefix/lib/pkgconfig pkg-config --cflags --libs weft) &&
        read -ra flags <<<"$flags" &&
        quietly cc -Wall -Wextra -Werror examples/hello.c -o "build/$1/hello" "${flags[@]}" "${@:2}" &&
        WEFT_DEVICES=lo,memory quietly timeout 60 "build/$1/hello" &&
        passed=$((passed + 1))
}

stage_format() {
    files '*.[ch]' '*.[ch]pp' | xargs -0 "$(llvm_tool clang-format)" --dry-run --Werror
}

stage_shell() {
    files '*.sh' | xargs -0 shellcheck --external-sources --source-path=SCRIPTDIR autogen.sh .ci/run
}

# tidy FLAG...: lints the null-ended files on standard input.
tidy() {
    quietly xargs -0 -P"$jobs" -I{} "$(llvm_tool clang-tidy)" --quiet {} -- \
        -Iinclude -Isrc -Itests -DFMT_HEADER_ONLY -DWEFT_DEBUG -DWEFT_HAVE_PMEM \
        -DWEFT_HAVE_NUMA -DWEFT_HAVE_IBV_ATOMIC_WRITE \
        -Wall -Wextra -Wno-missing-field-initializers -Werror -fno-caret-diagnostics "$@"
}

# The C++ files, with each folder of the core and of RDMA as one unit, since headers take the time.
tidy_units() {
    local folder unit
    for folder in src/core/*/ src/plugins/{verbs,rc,ud,dc,rdmacm}/; do
        unit=build/tidy-$(basename "$folder").cpp
        find "$folder" -name '*.cpp' -printf '#include "../%p"\n' >"$unit"
        printf '%s\0' "$unit"
    done
    files '*.cpp' | grep -zEv '^src/(core|plugins/(verbs|rc|ud|dc|rdmacm))/'
}

ahead_tidy() {
    local status=0
    files '*.c' | tidy -std=gnu11 -D_GNU_SOURCE= || status=1
    tidy_units | tidy -std=c++20 && return $status
}

stage_tidy() {
    await_ahead tidy
}

stage_release() {
    # The tests themselves compile in half the time with less of the optimizer.
    configure release --enable-werror && build release && run_tests release check CXXFLAGS=-Og
}

need_release() {
    [ -e build/release/Makefile ] || configure release --enable-werror
}

stage_install() {
    need_release && run_hello release
}

# sanitized NAME SANITIZERS [OPTION...]
sanitized() {
    configure "$1" --enable-debug --enable-unity --enable-werror --with-sanitizers="$2" \
        CFLAGS='-Og -g1' CXXFLAGS='-Og -g1' "${@:3}"
}

ahead_asan() {
    sanitized asan address,undefined --with-builtin-plugins=all && build asan check TESTS=
}

stage_asan() {
    local target=check-quick
    [ "${WEFT_TEST_FULL-}" != 1 ] || target=check
    await_ahead asan &&
        WEFT_TEST_FULL='' UBSAN_OPTIONS=print_stacktrace=1 run_tests asan "$target"
}

stage_tsan() {
    sanitized tsan thread && WEFT_TEST_FULL='' run_tests tsan check-threaded
}

# If this machine cannot run the guest, the stage says why.
ahead_rdma() {
    [ -n "${WEFT_TEST_DEVICES-}" ] || tests/rdma/guest.sh --prepare >/dev/null 2>&1 || true
}

stage_rdma() {
    local result=PASS
    await_ahead rdma && need_release || return
    tests/rdma/run.sh build/release >build/rdma.log 2>&1 || result=$?
    if [ "$result" = 77 ]; then
        result=SKIP
        cat build/rdma.log
    fi
    tally build/rdma.log "$result"
    [[ $result == PASS || $result == SKIP ]]
}

# The next two are about how Weft is built, so they need no optimizer.
unoptimized=(--enable-unity --enable-werror CFLAGS=-O0 CXXFLAGS=-O0)

stage_dist() {
    configure dist &&
        WEFT_TEST_FULL='' build dist distcheck DISTCHECK_CONFIGURE_FLAGS="${unoptimized[*]}"
}

stage_static() {
    configure static "${unoptimized[@]}" --disable-shared --enable-static --with-builtin-plugins=all &&
        run_hello static -static &&
        ! nm --undefined-only build/static/prefix/lib/libweft.a | grep -E ' (lt_dl.*|dlopen)$'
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

if contrib/install-deps.sh build check && quietly ./autogen.sh; then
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
