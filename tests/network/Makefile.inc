# SPDX-License-Identifier: BSD-3-Clause
# Faults on real sockets between network namespaces, and the benchmark that uses the same rails.

network_tests = tests/network/reach tests/network/outages tests/network/lifecycle
check_PROGRAMS += $(network_tests)
dist_check_SCRIPTS += tests/network/io_demo.sh tests/network/soak.sh
TESTS += $(network_tests) tests/network/io_demo.sh tests/network/soak.sh
EXTRA_DIST += tests/network/namespaces.sh

network_support = \
	tests/contract/operations/memory.cpp \
	tests/network/hosts.cpp tests/network/hosts.hpp \
	tests/network/network.cpp tests/network/network.hpp \
	tests/network/traffic.cpp tests/network/traffic.hpp
network_ldflags = -no-install -Wl,--wrap=weft_worker_progress

tests_network_reach_SOURCES = $(network_support) tests/network/reach.cpp
tests_network_reach_LDADD = $(messages_libs)
tests_network_reach_LDFLAGS = $(network_ldflags)

tests_network_outages_SOURCES = $(network_support) \
	tests/network/failover.cpp \
	tests/network/silence.cpp \
	tests/network/stalls.cpp
tests_network_outages_LDADD = $(messages_libs)
tests_network_outages_LDFLAGS = $(network_ldflags)

tests_network_lifecycle_SOURCES = $(network_support) \
	tests/network/crowds.cpp \
	tests/network/lifecycle.cpp \
	tests/network/restarts.cpp
tests_network_lifecycle_LDADD = $(messages_libs)
tests_network_lifecycle_LDFLAGS = $(network_ldflags)
