# SPDX-License-Identifier: BSD-3-Clause
# The libfabric provider, through libfabric's API.
provider_test_sources = \
	tests/adapters/libfabric/messages.cpp \
	tests/adapters/libfabric/rma.cpp \
	tests/adapters/libfabric/setup.cpp \
	tests/adapters/libfabric/site.cpp \
	tests/adapters/libfabric/waiting.cpp
noinst_HEADERS += tests/adapters/libfabric/site.hpp
CLEANFILES += tests/adapters/libfabric/unit.cpp

tests/adapters/libfabric/unit.cpp: $(srcdir)/tests/adapters/libfabric/Makefile.inc
	$(AM_V_GEN)$(MKDIR_P) $(@D) && printf '#include "%s"\n' $(provider_test_sources:tests/%=%) >$@

if BUILD_LIBFABRIC
check_PROGRAMS += tests/adapters/libfabric/provider
TESTS += tests/adapters/libfabric/provider
threaded_tests += tests/adapters/libfabric/provider
if UNITY
nodist_tests_adapters_libfabric_provider_SOURCES = tests/adapters/libfabric/unit.cpp
tests_adapters_libfabric_provider_SOURCES =
else
tests_adapters_libfabric_provider_SOURCES = $(provider_test_sources)
endif
tests_adapters_libfabric_provider_CPPFLAGS = $(AM_CPPFLAGS) $(LIBFABRIC_CFLAGS)
tests_adapters_libfabric_provider_LDADD = $(HARNESS_LIBS) $(LIBFABRIC_LIBS)
tests_adapters_libfabric_provider_LDFLAGS = -no-install
EXTRA_tests_adapters_libfabric_provider_DEPENDENCIES = libweft-fi.la
endif
