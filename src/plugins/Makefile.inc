# SPDX-License-Identifier: BSD-3-Clause
# The transports. Each is one convenience library, built into libweft or wrapped as a module.
noinst_HEADERS += src/support/acceptor.hpp src/support/host_identity.hpp \
	src/support/network.hpp src/support/plugin_calls.hpp src/support/poller.hpp \
	src/support/quiet_thread.hpp src/support/recent.hpp src/support/routes.hpp

if BUILD_SHM
noinst_LTLIBRARIES += src/plugins/libshm.la
src_plugins_libshm_la_SOURCES = \
	src/plugins/shm/baton.hpp \
	src/plugins/shm/consumer.hpp \
	src/plugins/shm/copier.cpp \
	src/plugins/shm/copier.hpp \
	src/plugins/shm/doorbell.hpp \
	src/plugins/shm/handshake.cpp \
	src/plugins/shm/handshake.hpp \
	src/plugins/shm/layout.hpp \
	src/plugins/shm/link.cpp \
	src/plugins/shm/link.hpp \
	src/plugins/shm/link_setup.cpp \
	src/plugins/shm/peer_memory.cpp \
	src/plugins/shm/peer_memory.hpp \
	src/plugins/shm/plugin.cpp \
	src/plugins/shm/port.cpp \
	src/plugins/shm/port.hpp \
	src/plugins/shm/processor.hpp \
	src/plugins/shm/producer.hpp \
	src/plugins/shm/spoiler.hpp \
	src/plugins/shm/ticket.cpp \
	src/plugins/shm/ticket.hpp
if BUILTIN_SHM
builtin_plugins += src/plugins/libshm.la
else
plugin_LTLIBRARIES += libweft-shm.la
libweft_shm_la_SOURCES =
# Naming a C++ source, which is never built, makes automake link with the C++ compiler.
nodist_EXTRA_libweft_shm_la_SOURCES = link-as.cpp
libweft_shm_la_LIBADD = src/plugins/libshm.la
libweft_shm_la_LDFLAGS = $(PLUGIN_LDFLAGS)
endif
endif

if BUILD_TCP
noinst_LTLIBRARIES += src/plugins/libtcp.la
src_plugins_libtcp_la_SOURCES = \
	src/plugins/tcp/address.cpp \
	src/plugins/tcp/address.hpp \
	src/plugins/tcp/buffer.hpp \
	src/plugins/tcp/input.cpp \
	src/plugins/tcp/input.hpp \
	src/plugins/tcp/link.cpp \
	src/plugins/tcp/link.hpp \
	src/plugins/tcp/listener.cpp \
	src/plugins/tcp/listener.hpp \
	src/plugins/tcp/network.hpp \
	src/plugins/tcp/output.cpp \
	src/plugins/tcp/output.hpp \
	src/plugins/tcp/plugin.cpp \
	src/plugins/tcp/port.cpp \
	src/plugins/tcp/port.hpp \
	src/plugins/tcp/port_setup.cpp \
	src/plugins/tcp/sockets.cpp \
	src/plugins/tcp/sockets.hpp \
	src/plugins/tcp/topology.cpp \
	src/plugins/tcp/topology.hpp \
	src/plugins/tcp/watch.cpp \
	src/plugins/tcp/watch.hpp \
	src/plugins/tcp/wire.hpp
if BUILTIN_TCP
builtin_plugins += src/plugins/libtcp.la
else
plugin_LTLIBRARIES += libweft-tcp.la
libweft_tcp_la_SOURCES =
# Naming a C++ source, which is never built, makes automake link with the C++ compiler.
nodist_EXTRA_libweft_tcp_la_SOURCES = link-as.cpp
libweft_tcp_la_LIBADD = src/plugins/libtcp.la
libweft_tcp_la_LDFLAGS = $(PLUGIN_LDFLAGS)
endif
endif

include src/plugins/verbs/Makefile.inc
include src/plugins/rdmacm/Makefile.inc
include src/plugins/rc/Makefile.inc
include src/plugins/ud/Makefile.inc
include src/plugins/dc/Makefile.inc
