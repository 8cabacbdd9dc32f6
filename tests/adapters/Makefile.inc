# SPDX-License-Identifier: BSD-3-Clause
# Other people's programs on the adapters. `make check-mpi` installs and runs them; `make check` does not.
EXTRA_DIST += bench/netpipe.sh tests/adapters/mpi.sh tests/adapters/programs.sh tests/harness/conda.sh

mpi_adapters = $(openmpicomponent_LTLIBRARIES) $(libfabric_LTLIBRARIES)
mpich_prefix = $(abs_top_builddir)/tests/adapters/mpich

.PHONY: check-mpi mpi-packages mpich-threads clean-mpi
check-mpi: tests/adapters/programs.sh \
	$(and $(libfabric_LTLIBRARIES),$(WEFT_TEST_FULL)$(CASES),mpich-threads)
	@$(AM_TESTS_ENVIRONMENT) $(srcdir)/tests/adapters/programs.sh $(CASES) || test $$? = 77

tests/adapters/programs.sh: | $(call to_run,mpi-packages $(lib_LTLIBRARIES) $(plugin_LTLIBRARIES) $(mpi_adapters) \
	$(filter tests/adapters/openmpi/threads,$(check_PROGRAMS)))

# The cases say what is still missing.
mpi-packages:
	@test -z '$(strip $(mpi_adapters))' || $(srcdir)/contrib/install-deps.sh mpi-tests || true

# Debian's MPICH has no libfabric. conda-forge's brings a recent one, which loads the same provider.
mpich-threads:
	@$(srcdir)/tests/harness/conda.sh '$(mpich_prefix)' 'mpich>=5'
	@test ! -x '$(mpich_prefix)/bin/mpicc' || MPICH_CC='$(CC)' '$(mpich_prefix)/bin/mpicc' -pthread \
		-Wl,-rpath,'$(mpich_prefix)/lib' $(srcdir)/tests/adapters/openmpi/threads.c \
		-o tests/adapters/mpich-threads

if BUILD_RC
rdma_guest_full_tests += rc:tests/adapters/programs.sh:netpipe_preposted,btl/rc/threaded_rma
endif

clean-local: clean-mpi
clean-mpi:
	rm -rf tests/adapters/mpich tests/adapters/mpich-threads
