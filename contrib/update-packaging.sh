#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Writes contrib/weft.conf, docs/all-settings.md and debian/*.symbols under $2, from the build in $1.
set -euo pipefail
if [ $# != 2 ]; then
    echo "usage: $0 BUILD OUTPUT; \`make update-packaging\` runs it on the source tree" >&2
    exit 2
fi
build=$1 output=$2 source=$(dirname "$0")/..
unset "${!WEFT_@}"
export LC_ALL=C

# One paragraph for each setting: its meaning, what it accepts, and its default as a comment.
# shellcheck disable=SC2016
config_filter='
def wrapped: reduce splits(" +") as $word (["#"];
    if (.[-1] + $word | length) > 78 then . + ["# " + $word] else .[-1] += " " + $word end) | .[];
def paragraph: "",
    ("\(.meaning | rtrimstr(".")). Accepts \(.accepts)." | wrapped),
    ("#\(.name | ltrimstr("WEFT_") | ascii_downcase) = \(.default)" | rtrimstr(" "));

($transports | split(",")) as $owners
| ($owners - [.plugins[].name]) as $absent
| if $absent != [] then "this build lacks \($absent | join(", "))\n" | halt_error(1) else . end
| [.settings[] | select(.name != "WEFT_CONFIG") | .name as $name
    | .owner = ([$owners[] | select(. as $owner | $name | startswith("WEFT_\($owner | ascii_upcase)_"))][0] // "core")]
| ("core", $owners[]) as $owner
| "", "### \($owner)", (.[] | select(.owner == $owner) | paragraph)'

config() {
    cat <<HEADER
# SPDX-License-Identifier: BSD-3-Clause
# Settings for every program that uses Weft on this machine; see weft.conf(5).
#
# Each is shown with its default. To change one, remove the # before its name.
# A variable, such as WEFT_LOG_LEVEL for log_level, overrides this file.
# \`weft-info --config\` checks the file and prints the values in force.
HEADER
    jq -r --arg transports "$(sed -n 's/^KNOWN_TRANSPORTS = //p' "$build/Makefile")" \
        "$config_filter" <<<"$report"
}

# symbols LIBRARY PACKAGE: a symbol keeps the version that first had it.
symbols() {
    readelf -d "$build/.libs/$1.so" | sed -n "s/.*(SONAME).*\[\(.*\)\]/\1 $2 #MINVER#/p"
    echo '* Build-Depends-Package: libweft-dev'
    nm -D --defined-only "$build/.libs/$1.so" |
        awk '{ sub(/@@/, "@", $3); print $3 ($2 == "A" ? "@" $3 : $3 ~ /@/ ? "" : "@Base") }' | sort |
        awk -v version="$(jq -r .version <<<"$report")" '
            FILENAME != "-" { since[$1] = $2; next }
            { print "", $1, ($1 in since ? since[$1] : version) }' "$source/debian/$2.symbols" -
}

# write FILE COMMAND...: leaves the file alone if the command fails.
write() {
    local text
    text=$("${@:2}")
    mkdir -p "$(dirname "$output/$1")"
    printf '%s\n' "$text" >"$output/$1"
}

shopt -s inherit_errexit
report=$(WEFT_CONFIG=/dev/null "$build/weft-info" --config --json)
write contrib/weft.conf config
write docs/all-settings.md awk -f "$source/docs/all-settings.awk" "$output/contrib/weft.conf"
write debian/libweft0.symbols symbols libweft libweft0
write debian/libweft-memhooks0.symbols symbols libweft-memhooks libweft-memhooks0
