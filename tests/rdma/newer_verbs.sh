#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The native flush and atomic write of rc, for which Debian 12's rdma-core is too old. With --build,
# on the host, it builds the plugin against conda-forge's. Without, in the guest, it tests that.
set -euo pipefail

home=${abs_top_builddir:?}/tests/rdma/newer-verbs

build() {
    "${abs_top_srcdir:?}/tests/harness/conda.sh" "$home/prefix" 'rdma-core>=65'
    [[ -d $home/prefix ]] || return 0
    cd "$home"
    [[ -f Makefile ]] || "$abs_top_srcdir/configure" --enable-unity --enable-werror \
        CXXFLAGS=-Og VERBS_CFLAGS="-isystem $home/prefix/include" \
        VERBS_LIBS="-L$home/prefix/lib -Wl,-rpath,$home/prefix/lib -lrdmacm -libverbs" >/dev/null
    make -s -j"${JOBS:-$(nproc)}" libweft-rc.la
}

if [[ ${1-} == --build ]]; then
    build
elif [[ ! -f $home/.libs/libweft-rc.so ]]; then
    echo "skipped: it takes micromamba to fetch a newer rdma-core"
    exit 77
else
    export LD_LIBRARY_PATH=$home/.libs:$home/prefix/lib:$LD_LIBRARY_PATH
    export WEFT_TEST_SETTINGS="PLUGIN_PATH=$home/.libs" WEFT_TEST_NEWER_VERBS=1
    "$abs_top_builddir/tests/rdma/faults" on_the_wire need_nothing_of_the_target
    "$abs_top_builddir/tests/contract/operations/persistence"
fi
