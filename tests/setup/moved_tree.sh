#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# An installed tree works after it is moved, also beside plugins that cannot be loaded.
# shellcheck source=tests/setup/common.sh
. "$(dirname "$0")/common.sh"
skip_if_static

MAKEFLAGS='' expect 0 make -C "$build" install-exec install-data DESTDIR="$scratch/staged"
mv staged 'moved here'
info=$(find "$PWD/moved here" -path '*/bin/weft-info')
plugins=$(dirname "$(find "$PWD/moved here" -name libweft.so)")/weft
mkdir -p "$plugins"
# A build for /usr has no run path.
readelf -d "$info" | grep -q ORIGIN || export LD_LIBRARY_PATH=$plugins/..

expect 0 "$info" --json
json "$plain | map(select(.available)) | length == 2"
json '.plugins | all((.builtin or (.path | test("moved here"))) and (.reason | test("cannot load") | not))'
has_builtin_dc=$(jq '.plugins | any(.name == "dc" and .builtin)' out)

# A transport that is not installed is listed only when it is asked for, and its settings pass.
if [ "$has_builtin_dc" = false ]; then
    rm -f "$plugins/libweft-dc.so"
    WEFT_DC_ANYTHING=1 expect 0 "$info" --json
    json '.plugins | all(.name != "dc")'
    [ ! -s err ] || fail "the setting of an absent plugin drew a warning"
    WEFT_TRANSPORTS=dc,tcp expect 0 "$info"
    has out '^dc: +it is not installed'
    has err 'dc cannot be used: it is not installed'
fi

# A plugin that needs a library, and another that needs a function which nothing has.
read -ra cc <<<"${CC:-cc} -shared -fPIC"
echo 'void *needed(void) { return 0; }' >needed.c
"${cc[@]}" needed.c -o libneeded.so
for name in needy unbound; do
    echo "void *needed(void); void *weft_plugin_$name(void) { return needed(); }" >$name.c
done
"${cc[@]}" needy.c -o "$plugins/libweft-needy.so" -L. -lneeded -Wl,-rpath,"$PWD"
"${cc[@]}" unbound.c -o "$plugins/libweft-unbound.so"
rm libneeded.so
cp "$build/tests/setup/.libs/libweft-sample.so" "$plugins"

WEFT_TEST_FAULT=abi expect 0 "$info" --json
json "$plain"' | map(select(.available).name) == ["shm", "tcp"]'
json '.plugins[] | select(.name == "needy").reason | test("libneeded.so: cannot open")'
json '.plugins[] | select(.name == "unbound").reason | test("undefined symbol: needed")'
json '.plugins[] | select(.name == "sample").reason | test("ABI 7")'
WEFT_TEST_FAULT='not UTF-8' expect 0 "$info"
has out '^sample +available'
has out '^needy: .*libneeded.so'
