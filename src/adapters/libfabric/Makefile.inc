# SPDX-License-Identifier: BSD-3-Clause
# libweft-fi.so, the libfabric provider.
EXTRA_DIST += src/adapters/libfabric/provider.map

if BUILD_LIBFABRIC
libfabric_LTLIBRARIES = libweft-fi.la
libweft_fi_la_SOURCES = \
	src/adapters/libfabric/access.cpp \
	src/adapters/libfabric/address_vector.cpp \
	src/adapters/libfabric/atomic.cpp \
	src/adapters/libfabric/common.cpp \
	src/adapters/libfabric/connections.cpp \
	src/adapters/libfabric/counter.cpp \
	src/adapters/libfabric/domain.cpp \
	src/adapters/libfabric/endpoint.cpp \
	src/adapters/libfabric/event_queue.cpp \
	src/adapters/libfabric/info.cpp \
	src/adapters/libfabric/provider.cpp \
	src/adapters/libfabric/queue.cpp \
	src/adapters/libfabric/receive.cpp \
	src/adapters/libfabric/region.cpp \
	src/adapters/libfabric/send.cpp \
	src/adapters/libfabric/waitable.cpp \
	src/adapters/libfabric/address_vector.hpp \
	src/adapters/libfabric/common.hpp \
	src/adapters/libfabric/connections.hpp \
	src/adapters/libfabric/counter.hpp \
	src/adapters/libfabric/domain.hpp \
	src/adapters/libfabric/endpoint.hpp \
	src/adapters/libfabric/fabric.hpp \
	src/adapters/libfabric/info.hpp \
	src/adapters/libfabric/operation.hpp \
	src/adapters/libfabric/queue.hpp \
	src/adapters/libfabric/waitable.hpp
libweft_fi_la_LIBADD = libweft.la $(LIBFABRIC_LIBS)
# It stays mapped, as unloading what has fork handlers can deadlock with a fork.
libweft_fi_la_LDFLAGS = -module -avoid-version -shared \
	-Wl,-z,nodelete,--version-script=$(srcdir)/src/adapters/libfabric/provider.map
# Installing links it again, against the installed libweft. The variable hides the rule from Automake.
install_provider = install-libfabricLTLIBRARIES
$(install_provider): install-libLTLIBRARIES
endif
