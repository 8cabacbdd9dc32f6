# SPDX-License-Identifier: BSD-3-Clause
# The C++ API: its example and its tests.

noinst_PROGRAMS += examples/09-coroutines
examples_09_coroutines_SOURCES = examples/09-coroutines.cpp
examples_09_coroutines_LDADD = libweft.la
examples_09_coroutines_LDFLAGS = -no-install

check_PROGRAMS += tests/cxx/api
tests_cxx_api_SOURCES = \
	tests/cxx/fixture.hpp tests/cxx/handlers.cpp tests/cxx/listeners.cpp \
	tests/cxx/operations.cpp tests/cxx/requests.cpp
tests_cxx_api_LDADD = $(HARNESS_LIBS)
tests_cxx_api_LDFLAGS = -no-install

check_PROGRAMS += tests/cxx/allocations
tests_cxx_allocations_SOURCES = tests/cxx/allocations.cpp
tests_cxx_allocations_LDADD = $(HARNESS_LIBS)
tests_cxx_allocations_LDFLAGS = -no-install

dist_check_SCRIPTS += tests/cxx/example.sh
TESTS += tests/cxx/api tests/cxx/allocations tests/cxx/example.sh
threaded_tests += tests/cxx/api
