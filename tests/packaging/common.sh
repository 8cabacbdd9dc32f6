# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# What the tests of the packaging share: cases that report as cmocka's do, and a scratch directory.
set -uo pipefail
unset "${!WEFT_@}"
export LC_ALL=C.UTF-8

# shellcheck disable=SC2034
source=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
failures=0

fail() {
    echo "$*" >&2
    exit 1
}

# skip REASON: ends a case.
skip() {
    echo "$*"
    exit 77
}

# try NAME [ARGUMENT...]: runs the function as a case, in which any failing command fails it.
# Never call this in a condition: the shell would then ignore those failures.
try() {
    local script=${0##*/} start=$SECONDS name status
    name="packaging/${script%.sh}/$*"
    echo "[ RUN      ] $name"
    rm -f "$scratch/failed"
    (
        set -eE
        shopt -s inherit_errexit
        trap 'echo "${BASH_SOURCE[0]}:$LINENO: failed: $BASH_COMMAND" >&2; : >"$scratch/failed"' ERR
        "$@"
    ) >"$scratch/case.log" 2>&1
    status=$?
    # The shell overlooks a failure in the substitution of an argument.
    [[ $status != 0 || ! -e $scratch/failed ]] || status=1
    case $status in
    0) echo "[       OK ] $name ($((SECONDS - start)) s)" ;;
    77) tail -n 1 "$scratch/case.log" && echo "[  SKIPPED ] 1 test(s): $name" ;;
    *) tail -n 60 "$scratch/case.log" && echo "[  FAILED  ] $name" && failures=$((failures + 1)) ;;
    esac
    return $status
}

# require NAME [ARGUMENT...]: a case without which the later ones mean nothing.
require() {
    try "$@"
    case $? in
    0) ;;
    77) exit $((failures > 0 ? 1 : 77)) ;;
    *) exit 1 ;;
    esac
}

# same WHAT EXPECTED FOUND
same() {
    diff -u --label expected --label found <(echo "$2") <(echo "$3") || fail "wrong $1"
}

# none WHAT FOUND
none() {
    [ -z "$2" ] || fail "$1: $2"
}

# refuses PATTERN COMMAND...: the command fails, and says so in words that match.
refuses() {
    local output
    if output=$("${@:2}" 2>&1); then
        fail "this should have failed: ${*:2}"
    fi
    grep -E -e "$1" <<<"$output" || fail "it failed for another reason: $output"
}

# absent GREP-ARGUMENT...: what is searched can be read, and has no match.
absent() {
    local status=0
    grep "$@" || status=$?
    ((status == 1)) || fail "grep $*: exit status $status"
}
