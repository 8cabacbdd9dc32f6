#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The library exports exactly the API and links no transport; a plugin exports only its entry.
# shellcheck source=tests/setup/common.sh
. "$(dirname "$0")/common.sh"
skip_if_static

exports() {
    nm -D --defined-only "$1" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort
}

needs() {
    readelf -d "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\.so.*/\1/p'
}

library=$build/.libs/libweft.so
cat "${abs_top_srcdir:?}"/include/weft/api/*.h | tr -d '\n' |
    grep -Eo 'WEFT_API [^(;#]*\(' | grep -Eo 'weft_\w+\($' | tr -d '(' | sort >declared
has declared '^weft_context_create$'
exports "$library" | diff declared - || fail "the exports differ from weft.h"

allowed='^(ld-.*|lib(c|m|dl|pthread|rt|gcc_s|stdc\+\+|atomic|ltdl|inih|pmem|asan|ubsan|tsan))$'
if nm "$library" | grep -E ' weft_plugin_(rc|ud|dc|rdmacm)$'; then # They are built in.
    allowed+='|^lib(ibverbs|rdmacm|mlx5|numa)$'
fi
if needs "$library" | grep -Ev "$allowed"; then
    fail "the core links the libraries above"
fi

shopt -s nullglob
for plugin in "$build"/.libs/libweft-*.so; do
    name=${plugin##*/libweft-}
    [[ $name != memhooks.so && $name != fi.so ]] || continue
    [ "$(exports "$plugin")" = "weft_plugin_${name%.so}" ] || fail "$plugin exports more"
    if needs "$plugin" | grep -x libweft || nm -Du "$plugin" | grep ' weft_'; then
        fail "$plugin depends on the core"
    fi
done
