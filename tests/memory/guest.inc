# SPDX-License-Identifier: BSD-3-Clause
# The registration cache on a real device, for tests/rdma/run.sh.

EXTRA_DIST += tests/memory/transfers.sh
EXTRA_PROGRAMS += tests/memory/transfers
CLEANFILES += tests/memory/transfers
tests_memory_transfers_SOURCES = tests/memory/transfers.cpp tests/memory/replacing.hpp

if LOADABLE_PLUGINS
tests_memory_transfers_LDADD = libweft.la
tests_memory_transfers_LDFLAGS = -no-install

check_LTLIBRARIES += tests/memory/silent_hooks.la
tests_memory_silent_hooks_la_SOURCES = tests/memory/silent_hooks.c
tests_memory_silent_hooks_la_LDFLAGS = -module -avoid-version -shared -rpath /nowhere

if ARCHIVE_VERBS
static_transfers = tests/memory/transfers-static
EXTRA_PROGRAMS += tests/memory/transfers-static
CLEANFILES += tests/memory/transfers-static
tests_memory_transfers_static_SOURCES = $(tests_memory_transfers_SOURCES)
tests_memory_transfers_static_LDADD = libweft.a libweft-memhooks.a $(ARCHIVE_LIBS)
tests_memory_transfers_static_LDFLAGS = -all-static $(MEMHOOKS_WRAP)
endif

if BUILD_RC
tests/memory/transfers.sh: | $(call to_run,tests/memory/transfers tests/memory/silent_hooks.la weft-perf \
	$(if $(filter 1,$(WEFT_TEST_FULL)),$(static_transfers)))
rdma_guest_tests += tests/memory/transfers.sh
rdma_guest_full_tests += tests/memory/transfers.sh:faults,jemalloc,perf,static
endif
else
tests_memory_transfers_LDADD = libweft.la $(memhooks_link)
tests_memory_transfers_LDFLAGS = -all-static $(memhooks_ldflags)
endif
