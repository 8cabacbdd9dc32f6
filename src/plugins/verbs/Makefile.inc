# SPDX-License-Identifier: BSD-3-Clause
# What the RDMA plugins share. A process must have one copy of it, so it is either built in with
# them or a private library. That is installed beside libweft, where the plugins of a system's
# installation need no run path to find it, and is named for the release, as it has no stable ABI.
verbs_sources = \
	src/plugins/verbs/ack_timeout.hpp \
	src/plugins/verbs/address.cpp \
	src/plugins/verbs/address.hpp \
	src/plugins/verbs/background.cpp \
	src/plugins/verbs/background.hpp \
	src/plugins/verbs/bell.hpp \
	src/plugins/verbs/cm.cpp \
	src/plugins/verbs/cm.hpp \
	src/plugins/verbs/cm_call.hpp \
	src/plugins/verbs/device.cpp \
	src/plugins/verbs/device.hpp \
	src/plugins/verbs/domain.cpp \
	src/plugins/verbs/events.cpp \
	src/plugins/verbs/events.hpp \
	src/plugins/verbs/fork.cpp \
	src/plugins/verbs/fork.hpp \
	src/plugins/verbs/lookup.hpp \
	src/plugins/verbs/network.cpp \
	src/plugins/verbs/network.hpp \
	src/plugins/verbs/numa.cpp \
	src/plugins/verbs/numa.hpp \
	src/plugins/verbs/objects.cpp \
	src/plugins/verbs/objects.hpp \
	src/plugins/verbs/open_device.hpp \
	src/plugins/verbs/pairing.cpp \
	src/plugins/verbs/pairing.hpp \
	src/plugins/verbs/ports.cpp \
	src/plugins/verbs/ports.hpp \
	src/plugins/verbs/settings.cpp \
	src/plugins/verbs/settings.hpp \
	src/plugins/verbs/sysfs.cpp \
	src/plugins/verbs/sysfs.hpp

# With --enable-unity, src/plugins/unit-NAME.cpp stands for $(NAME_sources).
src/plugins/unit-%.cpp: $(srcdir)/src/plugins/%/Makefile.inc
	$(AM_V_GEN)$(MKDIR_P) src/plugins && printf '#include "%s"\n' \
		$(patsubst src/%,%,$(filter %.cpp,$($*_sources))) >$@
CLEANFILES += src/plugins/unit-*.cpp
EXTRA_DIST += src/plugins/verbs/verbs.map

if BUILD_VERBS
noinst_LTLIBRARIES += src/plugins/libverbs.la
if UNITY
src_plugins_libverbs_la_SOURCES =
nodist_src_plugins_libverbs_la_SOURCES = src/plugins/unit-verbs.cpp
else
src_plugins_libverbs_la_SOURCES = $(verbs_sources)
endif
src_plugins_libverbs_la_CXXFLAGS = $(AM_CXXFLAGS) $(verbs_visibility)
src_plugins_libverbs_la_LIBADD = $(VERBS_LIBS) $(NUMA_LIBS)

if BUILTIN_VERBS
builtin_helpers = src/plugins/libverbs.la
else
verbs_visibility = -fvisibility=default
lib_LTLIBRARIES += libweftverbs.la
libweftverbs_la_SOURCES =
nodist_EXTRA_libweftverbs_la_SOURCES = link-as.cpp
libweftverbs_la_LIBADD = src/plugins/libverbs.la
libweftverbs_la_LDFLAGS = -release $(VERSION) -shared \
	-Wl,-z,nodelete,--version-script=$(srcdir)/src/plugins/verbs/verbs.map
endif
endif

# For a loadable RDMA plugin, beside its own convenience library.
rdma_plugin_libs = libweftverbs.la $(VERBS_LIBS)
rdma_plugin_rpath = -Wl,-rpath,'$$ORIGIN/..'
rdma_plugin_ldflags = $(PLUGIN_LDFLAGS) $(if $(filter /usr,$(prefix)),,$(rdma_plugin_rpath))
