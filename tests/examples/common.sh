# SPDX-License-Identifier: BSD-3-Clause
# What the tests of the examples share: running one on each transport, and finding storage.
# shellcheck shell=sh

: "${abs_top_builddir:?}" "${abs_top_srcdir:?}"
export WEFT_DEVICES=lo,memory

# on_each_transport COMMAND...
on_each_transport() {
    for transport in shm tcp; do
        echo "$transport: $*"
        (export WEFT_TRANSPORTS="$transport" && "$@") || exit 1
    done
}

# prints_what_is_expected EXAMPLE [ARGUMENT...]
prints_what_is_expected() {
    example=$1
    shift
    output=$(timeout 60 ${WEFT_TEST_LAUNCHER:+"$WEFT_TEST_LAUNCHER"} \
        "$abs_top_builddir/examples/$example" "$@") || {
        echo "$example ended with status $?"
        return 1
    }
    printf '%s\n' "$output" | diff -u "$abs_top_srcdir/tests/examples/expected/$example.txt" -
}

# Prints a writable directory whose files are not merely in memory, or fails.
find_storage() {
    for directory in "$abs_top_builddir" /var/tmp; do
        case $(stat --file-system --format=%T "$directory") in
        tmpfs | ramfs | '') ;;
        *) [ -w "$directory" ] && echo "$directory" && return ;;
        esac
    done
    echo "skipped: neither the build directory nor /var/tmp is on storage" >&2
    return 1
}
