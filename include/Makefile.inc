# SPDX-License-Identifier: BSD-3-Clause
# The public headers: the C API and its topics, the transport ABI, and the C++ API.
weftincludedir = $(includedir)/weft
weftinclude_HEADERS = \
	include/weft/weft.h include/weft/plugin.h include/weft/domain.h

weftapiincludedir = $(weftincludedir)/api
weftapiinclude_HEADERS = \
	include/weft/api/am.h include/weft/api/base.h include/weft/api/context.h \
	include/weft/api/counters.h include/weft/api/endpoint.h include/weft/api/listener.h \
	include/weft/api/memory.h \
	include/weft/api/operation.h include/weft/api/queue.h include/weft/api/region.h \
	include/weft/api/rma.h include/weft/api/status.h include/weft/api/stream.h \
	include/weft/api/tag.h include/weft/api/version.h include/weft/api/worker.h

weftinclude_HEADERS += \
	include/weft/address.hpp include/weft/base.hpp include/weft/buffer.hpp \
	include/weft/context.hpp include/weft/endpoint.hpp include/weft/handler.hpp \
	include/weft/listener.hpp include/weft/message.hpp \
	include/weft/operation.hpp include/weft/queue.hpp include/weft/request.hpp \
	include/weft/result.hpp include/weft/weft.hpp include/weft/worker.hpp
