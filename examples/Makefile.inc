# SPDX-License-Identifier: BSD-3-Clause
# The C examples, which are built but not installed.

noinst_HEADERS += examples/example.h examples/replicated_log.h
EXTRA_DIST += examples/README.md

noinst_PROGRAMS += examples/hello
examples_hello_SOURCES = examples/hello.c
examples_hello_LDADD = libweft.la
examples_hello_LDFLAGS = -no-install

noinst_PROGRAMS += examples/01-tags
examples_01_tags_SOURCES = examples/01-tags.c
examples_01_tags_LDADD = libweft.la
examples_01_tags_LDFLAGS = -no-install

noinst_PROGRAMS += examples/02-active-messages
examples_02_active_messages_SOURCES = examples/02-active-messages.c
examples_02_active_messages_LDADD = libweft.la
examples_02_active_messages_LDFLAGS = -no-install

noinst_PROGRAMS += examples/03-streams
examples_03_streams_SOURCES = examples/03-streams.c
examples_03_streams_LDADD = libweft.la
examples_03_streams_LDFLAGS = -no-install

noinst_PROGRAMS += examples/04-put-get
examples_04_put_get_SOURCES = examples/04-put-get.c
examples_04_put_get_LDADD = libweft.la
examples_04_put_get_LDFLAGS = -no-install

noinst_PROGRAMS += examples/05-atomics
examples_05_atomics_SOURCES = examples/05-atomics.c
examples_05_atomics_LDADD = libweft.la
examples_05_atomics_LDFLAGS = -no-install

noinst_PROGRAMS += examples/06-epoll
examples_06_epoll_SOURCES = examples/06-epoll.c
examples_06_epoll_LDADD = libweft.la
examples_06_epoll_LDFLAGS = -no-install

noinst_PROGRAMS += examples/07-dead-peer
examples_07_dead_peer_SOURCES = examples/07-dead-peer.c
examples_07_dead_peer_LDADD = libweft.la
examples_07_dead_peer_LDFLAGS = -no-install

noinst_PROGRAMS += examples/08-replicated-log
examples_08_replicated_log_SOURCES = examples/08-replicated-log.c examples/replicated_log.c
examples_08_replicated_log_LDADD = libweft.la
examples_08_replicated_log_LDFLAGS = -no-install

noinst_PROGRAMS += examples/10-client-server
examples_10_client_server_SOURCES = examples/10-client-server.c
examples_10_client_server_LDADD = libweft.la
examples_10_client_server_LDFLAGS = -no-install

# tests/docs builds these against an installed Weft, as their readers would.
EXTRA_DIST += \
	examples/kv/client.c examples/kv/client.cpp examples/kv/protocol.h examples/kv/server.c \
	examples/kv/server.cpp examples/plugin/seqpacket.c
