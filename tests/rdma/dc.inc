# SPDX-License-Identifier: BSD-3-Clause
# The verbs stand-in and the tests of dc on it. They need no device, so `make check` runs them.
standin_sources = \
	tests/rdma/standin/devices.cpp \
	tests/rdma/standin/engine.cpp \
	tests/rdma/standin/engine.hpp \
	tests/rdma/standin/model.hpp \
	tests/rdma/standin/posting.cpp \
	tests/rdma/standin/queue_pairs.cpp \
	tests/rdma/standin/resources.cpp \
	tests/rdma/standin/responder.cpp \
	tests/rdma/standin/standin.hpp
EXTRA_DIST += $(standin_sources) tests/rdma/dc.sh
CLEANFILES += tests/rdma/unit-standin.cpp

tests/rdma/unit-standin.cpp: $(srcdir)/tests/rdma/dc.inc
	$(AM_V_GEN)$(MKDIR_P) tests/rdma && printf '#include "%s"\n' \
		$(patsubst tests/%,%,$(filter %.cpp,$(standin_sources))) >$@

if BUILD_DC
if BUILD_SHM
if BUILD_TCP
if LOADABLE_PLUGINS
check_LTLIBRARIES += tests/rdma/libstandin.la
nodist_tests_rdma_libstandin_la_SOURCES = tests/rdma/unit-standin.cpp
tests_rdma_libstandin_la_LDFLAGS = -avoid-version -shared -rpath /nowhere
check_PROGRAMS += tests/rdma/dc
TESTS += tests/rdma/dc tests/rdma/dc.sh
tests_rdma_dc_SOURCES = \
	tests/contract/operations/memory.cpp tests/plugins/fake_host.cpp \
	tests/rdma/dc_bench.cpp tests/rdma/dc_bench.hpp tests/rdma/dc_devices.cpp tests/rdma/dc_links.cpp \
	tests/rdma/dc_roce.cpp
tests_rdma_dc_LDADD = tests/rdma/libstandin.la src/plugins/libshm.la src/plugins/libtcp.la \
	$(messages_libs)
tests_rdma_dc_LDFLAGS = -no-install
if BUILTIN_DC
tests_rdma_dc_LDADD += src/plugins/libdc.la src/plugins/libverbs.la
tests_rdma_dc_LDFLAGS += -Wl,-u,weft_plugin_dc
endif
endif
endif
endif
endif
