#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Includes under src/ point one way, as docs/architecture.md says.
# shellcheck source=tests/setup/common.sh
. "$(dirname "$0")/common.sh"

# wrong_includes SRC: prints each include that a file below SRC may not have.
wrong_includes() {
    (cd "$1" && grep -rE --include='*.[ch]' --include='*.[ch]pp' '^# *include *("|<weft/)' .) |
        sed -E 's|^\./([^:]*):# *include *["<]([^">]*).*|\1 \2|' | awk '
        function part(path, steps) {
            return split(path, steps, "/") > 2 ? steps[1] "/" steps[2] : steps[1]
        }
        function allowed(from, header, to) {
            to = part(header)
            if (header ~ /^weft\/(plugin|domain)\.h$/) return from !~ /^(adapters|tools|memhooks)/
            if (header ~ /^weft\// || to == from || to == "support") return 1
            if (from in depth) return to in depth && depth[to] > depth[from]
            if (from ~ /^plugins\/(rc|dc|ud|rdmacm)$/) return to == "plugins/verbs"
            if (from ~ /^tools\//) return to == "tools/common"
            return from == "archive" && to == "core/base"
        }
        BEGIN {
            count = split("api runtime protocol endpoint memory base", layers)
            for (i = 1; i <= count; i++) depth["core/" layers[i]] = i
        }
        !allowed(part($1), $2) { print $1 " may not include " $2 }'
}

wrong_includes "${abs_top_srcdir:?}/src" >out
[ ! -s out ] || fail "includes point the wrong way"

while read -r file header; do
    mkdir -p "planted/${file%/*}"
    echo "#include $header" >"planted/$file"
    wrong_includes planted >out
    has out "^$file may not include"
done <<'END'
core/base/a.hpp "core/memory/key.hpp"
core/runtime/a.cpp "plugins/shm/port.hpp"
plugins/tcp/a.cpp "core/base/log.hpp"
plugins/shm/a.cpp "plugins/verbs/device.hpp"
support/a.hpp "core/base/log.hpp"
tools/perf/a.cpp "tools/info/report.hpp"
adapters/openmpi/a.c <weft/plugin.h>
END
