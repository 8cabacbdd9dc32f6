#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Builds and tests Weft with other compilers, libraries and processors, under build/portability.
# shellcheck disable=SC2317 # Platforms are called by name.
set -uo pipefail
source=$(realpath "$(dirname "$0")/../..")
# shellcheck source=tests/portability/platforms.sh
. "$source/tests/portability/platforms.sh"

short=(arm64_clang)
full=(arm64_clang clang debian13 arm64 oldest)

usage() {
    echo "usage: $0 [--prepare] [PLATFORM...]"
    echo "Platforms: ${full[*]}. The default is ${short[*]}, or all if WEFT_TEST_FULL=1."
    echo "--prepare only builds. A later run compiles only what has changed."
}

# report RESULT NAME [REASON]
report() {
    echo "[ RUN      ] $PLATFORM/$2"
    case $1 in
    PASS) echo "[       OK ] $PLATFORM/$2" ;;
    SKIP) printf 'skipped: %s\n[  SKIPPED ] 1 test(s): %s\n' "$3" "$PLATFORM/$2" ;;
    *) echo "[  FAILED  ] $PLATFORM/$2" ;;
    esac
}

skip() {
    report SKIP everything "$*"
    exit 77
}

# attempt NAME COMMAND...: one case, whose output shows only if it fails.
attempt() {
    local start=$SECONDS
    if "${@:2}" >"$work/$1.log" 2>&1; then
        report PASS "$1 ($((SECONDS - start)) s)"
    else
        grep -Ev '^  (CC|CXX|GEN|AR)' "$work/$1.log" | tail -n 150
        report FAIL "$1"
        return 1
    fi
}

step() {
    "${enter[@]}" "$source/tests/portability/build.sh" "$@"
}

# skipped_cases LOG: each one's name and reason. A child's reason comes before its parent's.
skipped_cases() {
    awk '/^\[ RUN      \]/ { name = $4; reason = "" }
        reason == "" && sub(/^(skipped|in child [0-9]+): /, "") { reason = $0 }
        /^\[  SKIPPED \] [a-z_0-9]+: / { reason = substr($0, index($0, ": ") + 2) }
        /^\[  SKIPPED \]/ && name != "" { print name, reason ? reason : "see " FILENAME }
        /^\[(       OK|  SKIPPED|  FAILED ) \]/ { name = "" }' "$1"
}

# report_program RESULT-FILE: a test program is one case, and each case that it skipped is another.
report_program() {
    local log=${1%.trs}.log program=${1%.trs} result name reason skips=0
    result=$(sed -n 's/^:global-test-result: //p' "$1")
    while read -r name reason; do
        report SKIP "$program:$name" "$reason"
        ((++skips))
    done < <(skipped_cases "$log")
    case $result in
    PASS) report PASS "$program" ;;
    SKIP) ((skips > 0)) || report SKIP "$program" "$(sed -n '1s/^skipped: //;1p' "$log")" ;;
    *)
        grep -av '^\[       OK \]' "$log" | tail -n 100
        report FAIL "$program"
        ;;
    esac
}

# check SCOPE PROOF [OPTION...]: PROOF is a function that shows the build to be what it claims.
check() {
    local status=0 result
    mkdir -p "$build" && cd "$build" || return
    attempt configures step configure "$(realpath --relative-to=. "$source")" "${@:3}" &&
        attempt builds step build "$1" && attempt "$2" "$2" || return
    [ "$goal" = test ] || return 0
    step test "$1" >"$work/tests.log" 2>&1 || status=1
    while IFS= read -r result; do
        report_program "$result"
    done < <(find tests -name '*.trs' | sort)
    [ "$status" = 0 ] || tail -n 20 "$work/tests.log"
    return "$status"
}

# run_platform PLATFORM GOAL: the goal is `build` or `test`.
run_platform() (
    export PLATFORM=$1 CCACHE_DIR=${CCACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/weft/ccache}
    unset WEFT_TEST_FULL CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS
    work=$source/build/portability/$1 goal=$2 enter=()
    build=$work/build
    mkdir -p "$work" "$CCACHE_DIR"
    "platform_$1"
)

declare -A builders
# build_ahead PLATFORM...: one after the other, on the CPU time that the tests leave. What fails here
# fails again in its platform's turn, and is reported then.
build_ahead() {
    local platform earlier=
    for platform; do
        {
            chrt --idle --pid 0 $BASHPID
            [ -z "$earlier" ] || tail --pid="$earlier" --follow /dev/null
            run_platform "$platform" build
        } >/dev/null 2>&1 &
        builders[$platform]=$! earlier=$!
    done
}

goal='test'
if [ "${1-}" = --prepare ]; then
    goal=build
    shift
fi
platforms=("$@")
if [ $# = 0 ]; then
    platforms=("${short[@]}")
    [ "${WEFT_TEST_FULL-}" != 1 ] || platforms=("${full[@]}")
fi
for platform in "${platforms[@]}"; do
    if ! declare -F -- "platform_$platform" >/dev/null; then
        usage >&2
        exit 2
    fi
done

[[ $goal = build || ${#platforms[@]} = 1 ]] || build_ahead "${platforms[@]}"
outcome=77
for platform in "${platforms[@]}"; do
    [ -z "${builders[$platform]-}" ] || wait "${builders[$platform]}"
    run_platform "$platform" "$goal"
    case $? in
    0) ((outcome == 1)) || outcome=0 ;;
    77) ;;
    *) outcome=1 ;;
    esac
done
exit $outcome
