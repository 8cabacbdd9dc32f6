# SPDX-License-Identifier: BSD-3-Clause
# The libfabric provider, through libfabric's API.
if BUILD_LIBFABRIC
check_PROGRAMS += tests/adapters/libfabric/provider
TESTS += tests/adapters/libfabric/provider
threaded_tests += tests/adapters/libfabric/provider
tests_adapters_libfabric_provider_SOURCES = \
	tests/adapters/libfabric/forms.cpp \
	tests/adapters/libfabric/messages.cpp \
	tests/adapters/libfabric/rma.cpp \
	tests/adapters/libfabric/setup.cpp \
	tests/adapters/libfabric/site.cpp tests/adapters/libfabric/site.hpp \
	tests/adapters/libfabric/waiting.cpp
tests_adapters_libfabric_provider_LDADD = $(HARNESS_LIBS) $(LIBFABRIC_LIBS)
tests_adapters_libfabric_provider_LDFLAGS = -no-install
EXTRA_tests_adapters_libfabric_provider_DEPENDENCIES = libweft-fi.la

check_PROGRAMS += tests/adapters/libfabric/shortage
TESTS += tests/adapters/libfabric/shortage
tests_adapters_libfabric_shortage_SOURCES = \
	tests/adapters/libfabric/shortage.cpp tests/adapters/libfabric/site.cpp
# Flags of its own give it objects of its own, which a unity build leaves whole.
tests_adapters_libfabric_shortage_CPPFLAGS = $(AM_CPPFLAGS)
tests_adapters_libfabric_shortage_LDADD = $(HARNESS_LIBS) $(LIBFABRIC_LIBS)
tests_adapters_libfabric_shortage_LDFLAGS = -no-install
EXTRA_tests_adapters_libfabric_shortage_DEPENDENCIES = libweft-fi.la

if UNITY
# The optimizer would cost far more time than it saves.
$(tests_adapters_libfabric_provider_OBJECTS): override CXXFLAGS += -O0
endif
endif
