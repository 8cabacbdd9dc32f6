#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Runs a program through $PLATFORM_LAUNCHER, less the cases that skips.txt lists for $PLATFORM.
set -euo pipefail

filters=()
while read -r platform program cases reason; do
    # shellcheck disable=SC2053 # The platform is a pattern.
    if [[ ${PLATFORM:?} == $platform && $1 == *"/$program" ]]; then
        printf '[ RUN      ] %s\nskipped: %s\n[  SKIPPED ] %s\n' "$cases" "$reason" "$cases"
        [ "$cases" != '*' ] || exit 77
        filters+=("-$cases")
    fi
done <"$(dirname "$0")/skips.txt"

read -ra launcher <<<"${PLATFORM_LAUNCHER:?}"
exec "${abs_top_builddir:?}/libtool" --mode=execute "${launcher[@]}" "$@" "${filters[@]}"
