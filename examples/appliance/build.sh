#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Makes an initramfs of one static program, linked with the installed Weft, and its kernel modules.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

if (($# < 1 || $# > 3)) || [[ $1 == -* ]]; then
    echo "usage: $0 OUTPUT [KERNEL_RELEASE [ROOT]]" >&2
    echo "The modules come from ROOT/lib/modules/KERNEL_RELEASE; by default the running kernel's." >&2
    exit 2
fi
output=$1 release=${2:-$(uname -r)} root=${3:-/}
here=$(dirname "$0")
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT

# The commands that would load these modules, and first what they need.
needed() {
    modprobe --config /dev/null --dirname "$root" --set-version "$release" --show-depends --all "$@"
}

unpack() {
    case $1 in
    *.xz) xz -dc "$1" ;;
    *.zst) zstd -dc "$1" ;;
    *.gz) gzip -dc "$1" ;;
    *) cat "$1" ;;
    esac
}

# Only older kernels take Soft-RoCE's checksum from a module.
commands=$(needed --quiet crc32_generic || true)$'\n'$(needed dummy rdma_rxe rdma_ucm)
mkdir "$tree/modules"
number=10
while read -r file; do
    name=${file##*/} number=$((number + 1))
    unpack "$file" >"$tree/modules/$number-${name%%.*}.ko"
done < <(sed -n 's/^insmod //p' <<<"$commands" | awk '!seen[$0]++')

flags=$(pkg-config --static --cflags --libs weft weft-memhooks)
# shellcheck disable=SC2086 # Both are lists of words.
${CC:-cc} -static -O2 -s -Wl,--gc-sections "$here/init.c" "$here/machine.c" -o "$tree/init" $flags

chmod 755 "$tree"
(cd "$tree" && find . | sort | cpio --quiet --create --format=newc --owner=0:0) >"$output"
