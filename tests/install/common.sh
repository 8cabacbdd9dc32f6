# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# What the tests of an installed Weft share: cases in cmocka's form, and the outside project.

tests=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
top=$(dirname "$tests")
# shellcheck source=tests/setup/common.sh
. "$tests/setup/common.sh"
unset LD_LIBRARY_PATH LD_PRELOAD MAKEFLAGS
export WEFT_DEVICES=lo,memory PATH=$PATH:/usr/sbin:/sbin
failures=0

# check GROUP FUNCTION [ARGUMENT...]: runs a case, in the current directory. 77 skips it.
check() {
    local name=install/$1/$2 start=$SECONDS status
    echo "[ RUN      ] $name"
    set +e
    (
        set -e
        "${@:2}"
    )
    status=$?
    set -e
    case $status in
    0) echo "[       OK ] $name ($((SECONDS - start)) s)" ;;
    77) echo "[  SKIPPED ] 1 test(s): $name" ;;
    *) echo "[  FAILED  ] $name" && failures=$((failures + 1)) ;;
    esac
}

skip() {
    echo "$*"
    exit 77
}

# lacks FILE PATTERN
lacks() {
    [ -r "$1" ] || fail "there is no $1"
    ! grep -E -- "$2" "$1" || fail "$1 has $2"
}

# enter_project NAME: goes into a new copy of the outside project, which uses $scratch/NAME/prefix.
enter_project() {
    prefix=$scratch/$1/prefix
    mkdir -p "$scratch/$1"
    cp -r "$tests/install/project" "$scratch/$1"
    cd "$scratch/$1/project" || exit
    cp "$top/examples/hello.c" .
    touch out err
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
}

greets() {
    expect 0 timeout 60 "$1"
    has out '^received: hello from the child$'
}

is_static() {
    expect 0 readelf --program-headers --dynamic "$1"
    lacks out 'INTERP|NEEDED'
}

# loads_from DIRECTORY PROBE: it takes libweft and its plugins from there.
loads_from() {
    expect 0 "$2" plugins
    grep -qFx "shm $1/weft/libweft-shm.so selected" out || fail "shm is not from $1"
}

uses_hooks() {
    WEFT_MEMORY_MONITOR=hooks expect 0 "$1" monitor
    has out '^hooks:'
}
