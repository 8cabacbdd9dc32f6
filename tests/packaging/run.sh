#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Tests the packaging against the build in $1. With WEFT_TEST_FULL=1, also builds and installs the packages.
set -u
here=$(dirname "$0")
status=0

run() {
    "$@"
    case $? in 0 | 77) ;; *) status=1 ;; esac
}

run "$here/installed.sh" "${1:?usage: $0 BUILD}"
if [ "${WEFT_TEST_FULL-}" = 1 ]; then
    "$here/../../contrib/install-deps.sh" ccache packaging || exit
    run "$here/deb.sh"
    run "$here/rpm.sh"
fi
exit $status
