# SPDX-License-Identifier: BSD-3-Clause
# Builds libweft from the core's sources and the built-in plugins.
core_sources = \
	src/core/api/am.cpp \
	src/core/api/completion.cpp \
	src/core/api/context.cpp \
	src/core/api/endpoint.cpp \
	src/core/api/listener.cpp \
	src/core/api/memory.cpp \
	src/core/api/operation.cpp \
	src/core/api/region.cpp \
	src/core/api/rma.cpp \
	src/core/api/stream.cpp \
	src/core/api/tag.cpp \
	src/core/api/worker.cpp \
	src/core/base/config.cpp \
	src/core/base/config_file.cpp \
	src/core/base/log.cpp \
	src/core/base/name_filter.cpp \
	src/core/base/queue.cpp \
	src/core/base/request.cpp \
	src/core/base/setting_value.cpp \
	src/core/base/settings.cpp \
	src/core/base/socket_address.cpp \
	src/core/base/tracker.cpp \
	src/core/base/words.cpp \
	src/core/endpoint/address.cpp \
	src/core/endpoint/close.cpp \
	src/core/endpoint/credit.cpp \
	src/core/endpoint/device_work.cpp \
	src/core/endpoint/dialer.cpp \
	src/core/endpoint/endpoint.cpp \
	src/core/endpoint/flow.cpp \
	src/core/endpoint/greeting.cpp \
	src/core/endpoint/handshake.cpp \
	src/core/endpoint/link.cpp \
	src/core/endpoint/links.cpp \
	src/core/endpoint/listener.cpp \
	src/core/endpoint/opening.cpp \
	src/core/endpoint/path.cpp \
	src/core/endpoint/pathfinder.cpp \
	src/core/endpoint/rails.cpp \
	src/core/endpoint/replay_log.cpp \
	src/core/endpoint/send_queue.cpp \
	src/core/endpoint/stream.cpp \
	src/core/endpoint/switchboard.cpp \
	src/core/memory/buffer.cpp \
	src/core/memory/cache.cpp \
	src/core/memory/cache_index.cpp \
	src/core/memory/key.cpp \
	src/core/memory/monitor.cpp \
	src/core/memory/monitor_areas.cpp \
	src/core/memory/monitor_hooks.cpp \
	src/core/memory/monitor_journal.cpp \
	src/core/memory/monitor_userfaultfd.cpp \
	src/core/memory/region.cpp \
	src/core/memory/region_devices.cpp \
	src/core/memory/region_table.cpp \
	src/core/protocol/am.cpp \
	src/core/protocol/device_atomic.cpp \
	src/core/protocol/device_copy.cpp \
	src/core/protocol/device_rendezvous.cpp \
	src/core/protocol/dispatch.cpp \
	src/core/protocol/flush.cpp \
	src/core/protocol/hub.cpp \
	src/core/protocol/matcher.cpp \
	src/core/protocol/message_send.cpp \
	src/core/protocol/operation.cpp \
	src/core/protocol/parcel.cpp \
	src/core/protocol/peer.cpp \
	src/core/protocol/rma.cpp \
	src/core/protocol/rma_target.cpp \
	src/core/protocol/stream.cpp \
	src/core/protocol/tag.cpp \
	src/core/runtime/context.cpp \
	src/core/runtime/installed_plugin.cpp \
	src/core/runtime/report.cpp \
	src/core/runtime/sleep.cpp \
	src/core/runtime/transport_choice.cpp \
	src/core/runtime/worker.cpp

# libweft.a compiles these again with flags of its own, and has other sources for the next.
core_variants = src/core/memory/persistence.cpp src/core/runtime/plugin_search.cpp
core_shared_only = src/core/base/resolver.cpp src/core/runtime/shared_object.cpp

noinst_HEADERS += \
	src/core/api/checks.hpp \
	src/core/api/handles.hpp \
	src/core/api/operation.hpp \
	src/core/base/build_info.hpp \
	src/core/base/byte_queue.hpp \
	src/core/base/config.hpp \
	src/core/base/config_file.hpp \
	src/core/base/counters.hpp \
	src/core/base/engine.hpp \
	src/core/base/extents.hpp \
	src/core/base/id_table.hpp \
	src/core/base/list_table.hpp \
	src/core/base/log.hpp \
	src/core/base/name_filter.hpp \
	src/core/base/pool.hpp \
	src/core/base/queue.hpp \
	src/core/base/ref.hpp \
	src/core/base/request.hpp \
	src/core/base/resolver.hpp \
	src/core/base/setting_value.hpp \
	src/core/base/settings.hpp \
	src/core/base/sized.hpp \
	src/core/base/socket_address.hpp \
	src/core/base/status.hpp \
	src/core/base/timers.hpp \
	src/core/base/tracker.hpp \
	src/core/base/usage.hpp \
	src/core/base/wakeup.hpp \
	src/core/base/words.hpp \
	src/core/endpoint/address.hpp \
	src/core/endpoint/chunks.hpp \
	src/core/endpoint/credit.hpp \
	src/core/endpoint/device_work.hpp \
	src/core/endpoint/dialer.hpp \
	src/core/endpoint/endpoint.hpp \
	src/core/endpoint/greeting.hpp \
	src/core/endpoint/link.hpp \
	src/core/endpoint/listener.hpp \
	src/core/endpoint/path.hpp \
	src/core/endpoint/pathfinder.hpp \
	src/core/endpoint/rails.hpp \
	src/core/endpoint/replay_log.hpp \
	src/core/endpoint/send_queue.hpp \
	src/core/endpoint/stream.hpp \
	src/core/endpoint/switchboard.hpp \
	src/core/endpoint/wire.hpp \
	src/core/memory/atomics.hpp \
	src/core/memory/buffer.hpp \
	src/core/memory/guard.hpp \
	src/core/memory/cache.hpp \
	src/core/memory/cache_index.hpp \
	src/core/memory/key.hpp \
	src/core/memory/monitor.hpp \
	src/core/memory/monitor_areas.hpp \
	src/core/memory/monitor_journal.hpp \
	src/core/memory/number_index.hpp \
	src/core/memory/persistence.hpp \
	src/core/memory/pins.hpp \
	src/core/memory/region.hpp \
	src/core/memory/region_devices.hpp \
	src/core/memory/region_table.hpp \
	src/core/memory/registrations.hpp \
	src/core/protocol/access.hpp \
	src/core/protocol/am.hpp \
	src/core/protocol/device_copy.hpp \
	src/core/protocol/device_rendezvous.hpp \
	src/core/protocol/flush.hpp \
	src/core/protocol/hub.hpp \
	src/core/protocol/matcher.hpp \
	src/core/protocol/message_send.hpp \
	src/core/protocol/operation.hpp \
	src/core/protocol/parcel.hpp \
	src/core/protocol/peer.hpp \
	src/core/protocol/rma.hpp \
	src/core/protocol/rma_target.hpp \
	src/core/protocol/stream.hpp \
	src/core/protocol/tag.hpp \
	src/core/runtime/context.hpp \
	src/core/runtime/installed_plugin.hpp \
	src/core/runtime/plugin_search.hpp \
	src/core/runtime/report.hpp \
	src/core/runtime/shared_object.hpp \
	src/core/runtime/transport_choice.hpp \
	src/core/runtime/worker.hpp \
	src/core/runtime/worker_lock.hpp \
	src/support/bytes.hpp \
	src/support/error.hpp \
	src/support/fd.hpp \
	src/support/host_charge.hpp \
	src/support/list.hpp \
	src/support/printable.hpp \
	src/support/random.hpp \
	src/support/shared_memory.hpp

# With --enable-unity each folder is one translation unit, which compiles in a third of the time.
core_units = src/core/unit-api.cpp src/core/unit-base.cpp src/core/unit-endpoint.cpp \
	src/core/unit-memory.cpp src/core/unit-protocol.cpp src/core/unit-runtime.cpp
CLEANFILES += $(core_units)

$(core_units): $(srcdir)/src/core/Makefile.inc
	$(AM_V_GEN)$(MKDIR_P) src/core && printf '#include "%s"\n' \
		$(patsubst src/%,%,$(filter $(patsubst src/core/unit-%.cpp,src/core/%,$@)/%,$(core_sources))) >$@

nodist_libweft_la_SOURCES = src/core/base/build_info.cpp
# status.cpp is in no unit, because it must come before any other use of {fmt}.
libweft_la_SOURCES = src/core/base/status.cpp $(core_variants)
if UNITY
nodist_libweft_la_SOURCES += $(core_units)
else
libweft_la_SOURCES += $(core_sources)
endif
libweft_la_LIBADD = $(builtin_plugins) $(builtin_helpers) $(CORE_LIBS)
if LOADABLE_PLUGINS
lib_LTLIBRARIES += libweft.la
libweft_la_SOURCES += $(core_shared_only)
libweft_la_LDFLAGS = -version-info 0:0:0 -Wl,--version-script=src/core/libweft.map
else
# Only for the programs in this tree; src/archive makes what is installed.
noinst_LTLIBRARIES += libweft.la
endif
EXTRA_libweft_la_DEPENDENCIES = src/core/libweft.map
EXTRA_DIST += src/core/plugin.map
