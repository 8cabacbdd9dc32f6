#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# `weft-bench run` between two network namespaces, which stand in for hosts with two paths.
#
#     bench/two-hosts.sh DESCRIPTION --output FILE [OPTION...]
# shellcheck source=tests/network/namespaces.sh
source "$(dirname "$0")/../tests/network/namespaces.sh"

unset WEFT_DEVICES WEFT_TRANSPORTS
# UCX looks for devices in /sys, so each side gets a mount of that which shows its own.
# shellcheck disable=SC2016 # The inner shell expands it.
own_sysfs=(unshare --mount sh -c 'mount -t sysfs sysfs /sys && exec "$@"' sh)
"${near[@]}" "${own_sysfs[@]}" true || skip "cannot mount sysfs in a namespace"

"${near[@]}" "${own_sysfs[@]}" "${PYTHON:-python3}" "$(dirname "$0")/weft-bench" run \
    --remote "${far[*]@Q} ${own_sysfs[*]@Q}" --address "${server%:*}" --device rail0,rail1 "$@"
