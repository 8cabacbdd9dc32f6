#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# `weft-bench run` between two network namespaces, which stand in for hosts with two paths.
#
#     bench/two-hosts.sh DESCRIPTION --output FILE [OPTION...]
# shellcheck source=tests/network/namespaces.sh
source "$(dirname "$0")/../tests/network/namespaces.sh"

unset WEFT_DEVICES WEFT_TRANSPORTS
"${near[@]}" "${PYTHON:-python3}" "$(dirname "$0")/weft-bench" run --remote "${far[*]}" \
    --address "${server%:*}" --device rail0,rail1 "$@"
