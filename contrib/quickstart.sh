#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Installs what is needed, builds Weft under build/, and measures it over shm and loopback TCP.
set -euo pipefail
if [ $# -gt 0 ]; then
    echo "usage: $0    (builds Weft, and prints its latency and bandwidth)" >&2
    exit 2
fi
# shellcheck source=contrib/common.sh
. "$(dirname "$0")/common.sh"

prefix=$root/build/quickstart/prefix

# measure TRANSPORT TEST SIZE ITERATIONS
measure() {
    WEFT_TRANSPORTS=$1 WEFT_DEVICES=lo,memory "$prefix/bin/weft-perf" --local --json \
        --test "$2" --size "$3" --iterations "$4"
}

# row TRANSPORT SIZE ITERATIONS
row() {
    local latency bandwidth
    latency=$(measure "$1" tag_lat "$2" "$3")
    bandwidth=$(measure "$1" tag_bw "$2" "$(($3 * 4))")
    LC_ALL=C printf '%-9s %6s %12.2f %12.1f %12.0f\n' "$1" "$2" "$(jq .latency_us <<<"$latency")" \
        "$(jq .mib_per_s <<<"$bandwidth")" "$(jq .messages_per_s <<<"$bandwidth")"
}

contrib/install-deps.sh
echo "Building in build/quickstart; this takes a few minutes on two cores."
quietly ./autogen.sh
configure quickstart --enable-unity
build quickstart install

printf '\nTagged messages between two processes on this host; latency is one way.\n\n'
printf '%-9s %6s %12s %12s %12s\n' transport size 'latency us' MiB/s messages/s
for transport in shm tcp; do
    row $transport 8 50000
    row $transport 4K 20000
    row $transport 1M 500
done

cat <<EOF

Weft is installed in $prefix. Next:
  $prefix/bin/weft-info
  export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
  cc examples/hello.c -o build/hello \$(pkg-config --cflags --libs weft) && build/hello
EOF
