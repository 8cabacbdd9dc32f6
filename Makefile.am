# SPDX-License-Identifier: BSD-3-Clause
# The whole build: common flags and lists, which each directory's fragment adds to.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(srcdir)/include -I$(srcdir)/src -I$(srcdir)/tests -DFMT_HEADER_ONLY \
	$(WEFT_CPPFLAGS) $(FMT_CFLAGS) $(INIH_CFLAGS) $(CLI11_CFLAGS) $(JSON_CFLAGS) $(CMOCKA_CFLAGS) \
	$(LIBFABRIC_CFLAGS)
AM_CFLAGS = -std=gnu11 -D_GNU_SOURCE= $(WEFT_FLAGS)
AM_CXXFLAGS = -std=c++20 -fvisibility-inlines-hidden $(WEFT_FLAGS)

plugindir = $(libdir)/weft

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
lib_LTLIBRARIES =
plugin_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
noinst_HEADERS =
dist_check_SCRIPTS =
pkgconfig_DATA = weft.pc
TESTS =
CLEANFILES =
EXTRA_DIST = LICENSE README.md autogen.sh .clang-format .clang-tidy .ci contrib docs

# The plugins' convenience libraries that go into libweft.
builtin_plugins =
# The test programs that use threads, which are also run under ThreadSanitizer.
threaded_tests =
# Wraps what a script needs in order to run, which `make dist` must not build in order to copy it.
to_run = $(if $(filter distdir%,$(MAKECMDGOALS)),,$(1))

include include/Makefile.inc
include src/plugins/Makefile.inc
include src/core/Makefile.inc
include src/memhooks/Makefile.inc
include src/adapters/libfabric/Makefile.inc
include src/adapters/openmpi/Makefile.inc
include src/archive/Makefile.inc
include cmake/Makefile.inc
include src/tools/info/Makefile.inc
include src/tools/perf/Makefile.inc
include src/tools/io-demo/Makefile.inc
include examples/Makefile.inc
include examples/appliance/Makefile.inc
include bench/Makefile.inc
include contrib/Makefile.inc
include tests/harness/Makefile.inc
include tests/setup/Makefile.inc
include tests/install/Makefile.inc
include tests/memhooks/Makefile.inc
include tests/plugins/Makefile.inc
include tests/tools/Makefile.inc
include tests/examples/Makefile.inc
include tests/docs/Makefile.inc
include tests/cxx/Makefile.inc
include tests/contract/messages.inc
include tests/contract/operations.inc
include tests/contract/concurrency.inc
include tests/contract/connections.inc
include tests/memory/Makefile.inc
include tests/sim/Makefile.inc
include tests/fuzz/Makefile.inc
include tests/injection/Makefile.inc
include tests/compat/Makefile.inc
include tests/network/Makefile.inc
include tests/rdma/Makefile.inc
include tests/portability/Makefile.inc
include contrib/unity.inc
include tests/adapters/Makefile.inc
include tests/adapters/libfabric/Makefile.inc
include tests/adapters/openmpi/Makefile.inc

AM_TESTS_ENVIRONMENT = \
	export abs_top_builddir='$(abs_top_builddir)' abs_top_srcdir='$(abs_top_srcdir)' CC='$(CC)';
# Tests poll on several cores, so they run one at a time even under `make -j`.
TEST_TIMEOUT = 900
LOG_COMPILER = flock --close . timeout --verbose --kill-after=10 $(TEST_TIMEOUT)

# Older ThreadSanitizers cannot start under the address randomization of newer kernels.
NO_ASLR = $$(setarch -R true 2>/dev/null && echo setarch -R)

# These wait for time-outs, or take minutes under the sanitizers.
slow_tests = tests/network/outages tests/plugins/transports tests/tools/%_failures.sh \
	tests/rdma/dc.sh

.PHONY: check-quick check-threaded threaded-tests
check-quick:
	$(MAKE) $(AM_MAKEFLAGS) check TESTS='$(filter-out $(slow_tests),$(TESTS))'

threaded-tests: $(plugin_LTLIBRARIES) $(check_LTLIBRARIES) $(threaded_tests)

check-threaded: threaded-tests
	$(NO_ASLR) $(MAKE) $(AM_MAKEFLAGS) check-TESTS TESTS='$(threaded_tests)' check_PROGRAMS=

# Plugins are opened by their .so files.
install-data-hook:
	rm -f '$(DESTDIR)$(plugindir)'/libweft*.la '$(DESTDIR)$(libfabricdir)/libweft-fi.la'
	rm -f '$(DESTDIR)$(openmpicomponentdir)/mca_btl_weft.la'

uninstall-local:
	for la in $(plugin_LTLIBRARIES); do rm -f "$(DESTDIR)$(plugindir)/$${la%.la}.so"; done
	rm -f '$(DESTDIR)$(libfabricdir)/libweft-fi.so' '$(DESTDIR)$(openmpicomponentdir)/mca_btl_weft.so'
