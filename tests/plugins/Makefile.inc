# SPDX-License-Identifier: BSD-3-Clause
# The transports, driven through the plugin ABI by a fake host.
if BUILD_SHM
if BUILD_TCP
check_PROGRAMS += tests/plugins/transports
TESTS += tests/plugins/transports
tests_plugins_transports_SOURCES = \
	tests/plugins/conformance.cpp \
	tests/plugins/fake_host.cpp tests/plugins/fake_host.hpp \
	tests/plugins/lab.cpp tests/plugins/lab.hpp \
	tests/plugins/shm.cpp tests/plugins/shm_peer.hpp \
	tests/plugins/shm_traffic.cpp \
	tests/plugins/tcp.cpp tests/plugins/tcp_common.hpp \
	tests/plugins/tcp_listeners.cpp \
	tests/plugins/tcp_paths.cpp \
	tests/plugins/tcp_watch.cpp
tests_plugins_transports_LDADD = src/plugins/libshm.la src/plugins/libtcp.la $(HARNESS_LIBS) -ldl
tests_plugins_transports_LDFLAGS = -no-install
endif
endif
