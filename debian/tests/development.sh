#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Programs build against the installed development package, shared and static, and run.
# --only-c is for a system without a C++ compiler.
set -euo pipefail
export WEFT_DEVICES=lo,memory
program=$(mktemp)
trap 'rm -f "$program"' EXIT

# try COMPILER SOURCE COMPILER-OPTION PKG-CONFIG-OPTION...
try() {
    local flags
    read -ra flags <<<"$(pkg-config --cflags --libs "${@:4}")"
    "$1" "$3" "examples/$2" -o "$program" "${flags[@]}" 2>&1
    timeout 60 "$program"
}

try cc hello.c -pie weft
try cc hello.c -pie weft-memhooks weft
try cc hello.c -static --static weft
[ "${1-}" = --only-c ] || try c++ 09-coroutines.cpp -std=c++20 weft
