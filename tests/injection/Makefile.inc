# SPDX-License-Identifier: BSD-3-Clause
# Failures of the allocator, the kernel and rdma-core, at each call in turn.
check_PROGRAMS += tests/injection/failures
TESTS += tests/injection/failures
tests_injection_failures_SOURCES = \
	tests/harness/clock.cpp \
	tests/injection/fault.cpp tests/injection/fault.hpp \
	tests/injection/stories.cpp tests/injection/stories.hpp \
	tests/injection/sweeps.cpp \
	tests/injection/system_calls.cpp \
	tests/injection/verbs.cpp
tests_injection_failures_LDADD = $(HARNESS_LIBS) -ldl
tests_injection_failures_LDFLAGS = -no-install -export-dynamic
