#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# weft-info: its tables, its JSON and its exit statuses.
# shellcheck source=tests/setup/common.sh
. "$(dirname "$0")/common.sh"
info=$build/weft-info

expect 0 "$info"
has out '^Weft [0-9.]+ \((release|debug)\)$'
has out '^shm +available +memory '
has out '^Memory monitor: (userfaultfd|none) \(userfaultfd: '
[ ! -s err ] || fail "a plain run wrote to standard error"

expect 0 "$info" --json
json '.version | test("^[0-9.]+$")'
json "$plain"' | map(.name) == ["shm", "tcp"] and all(.available) and (.[1].devices | index("lo"))'
json '.plugins | all(.available == (.reason == "") and (.builtin | type) == "boolean")'
has_dc=$(jq '.plugins | any(.name == "dc" and .available)' out)

WEFT_MEMORY_MONITOR=hooks expect 0 "$info" --json
json '.memory | .monitor == "none" and (.reason | test("LD_PRELOAD")) and .max_regions > 0'

WEFT_WAIT_SPIN='1 MS' expect 0 "$info" --config
has out '^WEFT_WAIT_SPIN +1ms +environment +How long'
has out '^WEFT_SHM_'
WEFT_WAIT_SPIN='1 MS' expect 0 "$info" --config --json
json '.settings[] | select(.name == "WEFT_WAIT_SPIN") | .value == "1ms" and .default == "50us"'

# The page on settings lists all of the core's.
for name in $(jq -r '.settings[].name' out | grep -Ev '^WEFT_((SHM|TCP|RC|UD|DC|RDMACM)_|CONFIG$)'); do
    has "${abs_top_srcdir:?}/docs/all-settings.md" "^\| .$name. \|"
done

# The log goes to standard error, and leaves the JSON alone.
WEFT_TRANSPORT=tcp expect 0 "$info" --json
json "$plain | length == 2"
has err '^[0-9-]{10}T[0-9:.]{15}Z weft\[[0-9]+\] warn: .*did you mean WEFT_TRANSPORTS'

WEFT_TRANSPORTS=tpc expect 2 "$info" --json
json '.error | test("did you mean tcp")'
has err '^weft-info: .*did you mean tcp'

if [ "$has_dc" = false ]; then
    WEFT_TRANSPORTS=dc expect 1 "$info" --json
    json '(.error | test("no transport")) and any(.plugins[]; .name == "dc" and (.available | not))'
    WEFT_TRANSPORTS=dc expect 1 "$info"
    has out '^tcp +not selected'
    has out '^dc: +[^ ]'
fi
WEFT_TRANSPORTS=tcp WEFT_DEVICES=absent9 expect 2 "$info"
has err '^weft-info: .*absent9'

WEFT_TCP_PORT=9-3 expect 2 "$info"
has err 'WEFT_TCP_PORT.*a range such as'
WEFT_TCP_CONGESTION=nonesuch expect 2 "$info"
has err 'WEFT_TCP_CONGESTION.*tcp_allowed_congestion_control'

WEFT_PLUGIN_PATH=$'\xff' expect 0 "$info" --config
WEFT_PLUGIN_PATH=$'\xff' expect 0 "$info" --config --json
json '.settings[] | select(.name == "WEFT_PLUGIN_PATH") | .value == "\ufffd"'

expect 2 "$info" --json $'--\xff'
json 'has("error")'
expect 2 "$info" stray
expect 0 "$info" --help
has out '--config'

"$info" >/dev/full 2>err && fail "a failed write went unnoticed"
has err 'No space left'
