#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The libraries and the plugin ABI still have each release's symbols, constants and types. With
# WEFT_TEST_RECORD it also writes this build's into that folder.
record=${WEFT_TEST_RECORD-}
# shellcheck source=tests/setup/common.sh
. "${abs_top_srcdir:?}/tests/setup/common.sh"
here=$abs_top_srcdir/tests/compat

if ! command -v abidiff >/dev/null || [ ! -e "$build/.libs/libweft-memhooks.so" ] ||
    ! grep -q "^host_triplet = $(uname -m)" "$build/Makefile"; then
    echo "skipped: this takes abidiff, and shared libraries for this processor"
    exit 77
fi

headers() {
    printf '#include <weft/%s.h>\n' weft plugin memhooks
}

# Each call with its symbol's version, and each constant with its value.
names() {
    nm -D --defined-only "$build"/.libs/libweft{,-memhooks}.so |
        awk '$2 == "T" && $3 ~ /^weft_/ { sub(/@@/, "@", $3); print $3 }'
    {
        headers
        echo '#include <stdio.h>'
        echo 'int main(void) {'
        {
            headers | cc -I"$1" -E -P - | grep -Eow 'WEFT_[A-Z0-9_]+'
            headers | cc -I"$1" -E -dM - | sed -nE 's/^#define (WEFT_\w+) [(0-9U].*/\1/p'
        } | grep -v VERSION_ | sort -u | sed 's/.*/printf("& %lld\\n", (long long)(&));/'
        echo '}'
    } | cc -I"$1" -x c -o constants -
    ./constants
}

# image INCLUDES NAME: a library with a pointer to each call, whose debug information has the
# headers' types and none of the private ones, however the real libraries were built.
image() {
    {
        headers
        sed -n 's/^\(weft_\w*\).*/__typeof__(\1) *abi_\1;/p' names.txt
        echo 'weft_plugin_t *abi_plugin;'
    } >image.c
    cc -I"$1" -g -shared -fPIC -DWEFT_ALLOW_DEPRECATED -o image.so image.c
    abidw --no-architecture --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed \
        --short-locs --out-file "$2" image.so
}

# agrees OLD NEW: whether abidiff finds no more than growth at the ends of structs that may grow.
# A suppression for that would hide every other change of those structs too.
agrees() {
    local grows='weft_([a-z_]+_(params|info)|op|codec|atomic|counters|memory_usage|am|plugin|host|domain|link_stats)'
    abidiff --no-architecture --no-added-syms --leaf-changes-only "$1" "$2" >out 2>err ||
        (($? == 4)) || return
    awk -v grows="^.struct $grows. changed:$" '
        $0 ~ grows { size = 0; next }
        /^  type size changed from/ { size = $5; next }
        /, at offset [0-9]+ .in bits.$/ && size && $(NF - 2) >= size { next }
        !/^$|summary: |^  [0-9]+ data member insertions?:$/ { exit 1 }' out
}

names "$abs_top_srcdir/include" | sort >names.txt
has names.txt '^weft_context_create@WEFT_0$'
has names.txt '^WEFT_OP_WAIT 2$'
image "$abs_top_srcdir/include" types.abi
[ -z "$record" ] || cp names.txt types.abi "$record"

for release in "$here"/released/*; do
    comm -23 "$release/names.txt" names.txt >out
    [ ! -s out ] || fail "these names of ${release##*/} have gone or changed"
    agrees "$release/types.abi" types.abi || fail "the types differ from ${release##*/}'s"
done

# passes FILE SED-SCRIPT: whether the comparison lets that change of a header through.
passes() {
    rm -rf include && cp -r "$abs_top_srcdir/include" . && chmod -R u+w include
    sed -i "$2" "include/weft/$1"
    ! cmp -s "include/weft/$1" "$abs_top_srcdir/include/weft/$1" || fail "$2 changes nothing"
    image include changed.abi
    agrees types.abi changed.abi
}

passes api/operation.h 's/^} weft_op_t;/long added; &/' || fail "a struct may not grow"
while IFS='|' read -r file change; do
    ! passes "$file" "$change" || fail "this went unnoticed in $file: $change"
done <<'CHANGES'
api/operation.h|s/^    uint64_t immediate; .*Ignored/long added; &/
api/operation.h|s/^    uint64_t timeout_ns;/uint32_t timeout_ns;/
api/operation.h|s/^} weft_completion_t;/long added; &/
api/queue.h|s/weft_queue_wait(weft_queue_t \*queue, uint64_t/weft_queue_wait(weft_queue_t *queue, int/
plugin.h|s/void (\*retire)(weft_link_t \*link)/void (*retire)(weft_link_t *link, int how)/
plugin.h|s/^} weft_link_t;/long added; &/
CHANGES
