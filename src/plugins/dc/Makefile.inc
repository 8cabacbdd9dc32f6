# SPDX-License-Identifier: BSD-3-Clause
# The dc transport.
dc_sources = \
	src/plugins/dc/adapter.hpp \
	src/plugins/dc/address.cpp \
	src/plugins/dc/address.hpp \
	src/plugins/dc/initiator.cpp \
	src/plugins/dc/initiator.hpp \
	src/plugins/dc/link.cpp \
	src/plugins/dc/link.hpp \
	src/plugins/dc/next_hops.hpp \
	src/plugins/dc/output.cpp \
	src/plugins/dc/plugin.cpp \
	src/plugins/dc/pool.cpp \
	src/plugins/dc/pool.hpp \
	src/plugins/dc/port.cpp \
	src/plugins/dc/port.hpp \
	src/plugins/dc/port_setup.cpp \
	src/plugins/dc/settings.hpp \
	src/plugins/dc/site.cpp \
	src/plugins/dc/site.hpp \
	src/plugins/dc/target.cpp \
	src/plugins/dc/target.hpp \
	src/plugins/dc/wire.hpp

if BUILD_DC
noinst_LTLIBRARIES += src/plugins/libdc.la
if UNITY
src_plugins_libdc_la_SOURCES =
nodist_src_plugins_libdc_la_SOURCES = src/plugins/unit-dc.cpp
else
src_plugins_libdc_la_SOURCES = $(dc_sources)
endif
src_plugins_libdc_la_LIBADD = $(DC_LIBS)
if BUILTIN_DC
builtin_plugins += src/plugins/libdc.la
else
plugin_LTLIBRARIES += libweft-dc.la
libweft_dc_la_SOURCES =
nodist_EXTRA_libweft_dc_la_SOURCES = link-as.cpp
libweft_dc_la_LIBADD = src/plugins/libdc.la $(rdma_plugin_libs)
libweft_dc_la_LDFLAGS = $(rdma_plugin_ldflags)
endif
endif
