# SPDX-License-Identifier: BSD-3-Clause
# The tests of the Open MPI BTL.
dist_check_SCRIPTS += tests/adapters/openmpi/btl.sh tests/adapters/openmpi/host.sh
TESTS += tests/adapters/openmpi/btl.sh

if OPENMPI
check_PROGRAMS += tests/adapters/openmpi/cases tests/adapters/openmpi/oversized \
	tests/adapters/openmpi/shortage tests/adapters/openmpi/threads

tests_adapters_openmpi_cases_SOURCES = tests/adapters/openmpi/cases.c
tests_adapters_openmpi_cases_CPPFLAGS = $(AM_CPPFLAGS) $(OPENMPI_CPPFLAGS)
tests_adapters_openmpi_cases_LDADD = $(OPENMPI_LIBS) -ldl

tests_adapters_openmpi_oversized_SOURCES = tests/adapters/openmpi/oversized.c
tests_adapters_openmpi_oversized_CPPFLAGS = $(AM_CPPFLAGS) $(OPENMPI_CPPFLAGS)
tests_adapters_openmpi_oversized_LDADD = $(OPENMPI_LIBS) $(OPAL_LIBS)

tests_adapters_openmpi_shortage_SOURCES = tests/adapters/openmpi/shortage.c
tests_adapters_openmpi_shortage_CPPFLAGS = $(AM_CPPFLAGS) $(OPENMPI_CPPFLAGS)
tests_adapters_openmpi_shortage_LDADD = $(OPENMPI_LIBS) -ldl
tests_adapters_openmpi_shortage_LDFLAGS = -export-dynamic

tests_adapters_openmpi_threads_SOURCES = tests/adapters/openmpi/threads.c
tests_adapters_openmpi_threads_CPPFLAGS = $(AM_CPPFLAGS) $(OPENMPI_CPPFLAGS)
tests_adapters_openmpi_threads_LDADD = $(OPENMPI_LIBS)
endif
