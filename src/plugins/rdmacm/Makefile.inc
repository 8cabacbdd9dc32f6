# SPDX-License-Identifier: BSD-3-Clause
# The rdmacm plugin. Its convenience library is libcm, as librdmacm would be taken for -lrdmacm.
rdmacm_sources = \
	src/plugins/rdmacm/connection.cpp \
	src/plugins/rdmacm/connection.hpp \
	src/plugins/rdmacm/departures.cpp \
	src/plugins/rdmacm/departures.hpp \
	src/plugins/rdmacm/link.cpp \
	src/plugins/rdmacm/link.hpp \
	src/plugins/rdmacm/listener.cpp \
	src/plugins/rdmacm/listener.hpp \
	src/plugins/rdmacm/options.hpp \
	src/plugins/rdmacm/plugin.cpp \
	src/plugins/rdmacm/port.cpp \
	src/plugins/rdmacm/port.hpp \
	src/plugins/rdmacm/wire.hpp

if BUILD_RDMACM
noinst_LTLIBRARIES += src/plugins/libcm.la
if UNITY
src_plugins_libcm_la_SOURCES =
nodist_src_plugins_libcm_la_SOURCES = src/plugins/unit-rdmacm.cpp
else
src_plugins_libcm_la_SOURCES = $(rdmacm_sources)
endif
if BUILTIN_RDMACM
builtin_plugins += src/plugins/libcm.la
else
plugin_LTLIBRARIES += libweft-rdmacm.la
libweft_rdmacm_la_SOURCES =
nodist_EXTRA_libweft_rdmacm_la_SOURCES = link-as.cpp
libweft_rdmacm_la_LIBADD = src/plugins/libcm.la $(rdma_plugin_libs)
libweft_rdmacm_la_LDFLAGS = $(rdma_plugin_ldflags)
endif
endif
