# SPDX-License-Identifier: BSD-3-Clause
# The fuzz targets. `make check` replays their corpus, and run.sh builds them with libFuzzer.
EXTRA_DIST += tests/fuzz/run.sh tests/fuzz/corpus

if LOADABLE_PLUGINS
if BUILD_SHM
if BUILD_TCP
check_LTLIBRARIES += tests/fuzz/libweft-puppet.la
tests_fuzz_libweft_puppet_la_SOURCES = tests/fuzz/module.cpp
tests_fuzz_libweft_puppet_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath /nowhere

check_PROGRAMS += tests/fuzz/targets
TESTS += tests/fuzz/targets
tests_fuzz_targets_SOURCES = \
	tests/harness/clock.cpp tests/harness/clock.hpp \
	tests/plugins/fake_host.cpp tests/plugins/shm_peer.hpp \
	tests/fuzz/application.cpp tests/fuzz/application.hpp \
	tests/fuzz/breaches.cpp \
	tests/fuzz/frames.cpp \
	tests/fuzz/fuzz.cpp tests/fuzz/fuzz.hpp \
	tests/fuzz/packed.cpp \
	tests/fuzz/puppet.cpp tests/fuzz/puppet.hpp \
	tests/fuzz/ring.cpp \
	tests/fuzz/settings.cpp \
	tests/fuzz/tcp_stream.cpp
tests_fuzz_targets_LDADD = src/plugins/libshm.la src/plugins/libtcp.la $(HARNESS_LIBS) -ldl
tests_fuzz_targets_LDFLAGS = -no-install -export-dynamic $(FUZZ_LDFLAGS)
EXTRA_tests_fuzz_targets_DEPENDENCIES = tests/fuzz/libweft-puppet.la
if BUILD_UD
tests_fuzz_targets_SOURCES += tests/fuzz/datagrams.cpp tests/fuzz/rdma_address.cpp
tests_fuzz_targets_LDADD += src/plugins/libud.la src/plugins/libverbs.la
endif
endif
endif
endif
