# SPDX-License-Identifier: BSD-3-Clause
# The ud plugin: first the protocol, which knows no verbs, then what runs it on a device.
ud_sources = \
	src/plugins/ud/alarms.hpp \
	src/plugins/ud/assembler.hpp \
	src/plugins/ud/exchange.cpp \
	src/plugins/ud/exchange.hpp \
	src/plugins/ud/inbox.cpp \
	src/plugins/ud/inbox.hpp \
	src/plugins/ud/link.cpp \
	src/plugins/ud/link.hpp \
	src/plugins/ud/link_output.cpp \
	src/plugins/ud/outbox.cpp \
	src/plugins/ud/outbox.hpp \
	src/plugins/ud/route.hpp \
	src/plugins/ud/segment.hpp \
	src/plugins/ud/wire.hpp \
	src/plugins/ud/queue_pair.cpp \
	src/plugins/ud/queue_pair.hpp \
	src/plugins/ud/queue_pair_send.cpp \
	src/plugins/ud/port.cpp \
	src/plugins/ud/port.hpp \
	src/plugins/ud/plugin.cpp

if BUILD_UD
noinst_LTLIBRARIES += src/plugins/libud.la
if UNITY
src_plugins_libud_la_SOURCES =
nodist_src_plugins_libud_la_SOURCES = src/plugins/unit-ud.cpp
else
src_plugins_libud_la_SOURCES = $(ud_sources)
endif
if BUILTIN_UD
builtin_plugins += src/plugins/libud.la
else
plugin_LTLIBRARIES += libweft-ud.la
libweft_ud_la_SOURCES =
nodist_EXTRA_libweft_ud_la_SOURCES = link-as.cpp
libweft_ud_la_LIBADD = src/plugins/libud.la $(rdma_plugin_libs)
libweft_ud_la_LDFLAGS = $(rdma_plugin_ldflags)
endif
endif
