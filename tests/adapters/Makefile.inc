# SPDX-License-Identifier: BSD-3-Clause
# MPI and libfabric programs on the adapters.
EXTRA_DIST += tests/adapters/mpi.sh
