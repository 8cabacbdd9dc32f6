#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Stands in for ssh: runs Open MPI's daemon here, with files of its own, so that it counts as a host.
set -eu
export TMPDIR=${WEFT_TEST_HOSTS:?}/$1
export OMPI_MCA_osc_rdma_backing_directory=$TMPDIR
mkdir -p "$TMPDIR"
exec sh -c "${*:2}"
