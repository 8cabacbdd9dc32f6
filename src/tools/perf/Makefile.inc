# SPDX-License-Identifier: BSD-3-Clause
# weft-perf, and the headers that the tools share.
bin_PROGRAMS += weft-perf
weft_perf_LDADD = libweft.la
weft_perf_LDFLAGS = $(TOOL_LDFLAGS)
weft_perf_SOURCES = \
	src/tools/common/command_line.hpp \
	src/tools/common/handles.hpp \
	src/tools/common/json.hpp \
	src/tools/common/network.hpp \
	src/tools/common/pattern.hpp \
	src/tools/common/table.hpp \
	src/tools/common/tool.hpp \
	src/tools/perf/benchmark.cpp \
	src/tools/perf/benchmark.hpp \
	src/tools/perf/buffer.cpp \
	src/tools/perf/buffer.hpp \
	src/tools/perf/channel.hpp \
	src/tools/perf/histogram.hpp \
	src/tools/perf/local.cpp \
	src/tools/perf/local.hpp \
	src/tools/perf/main.cpp \
	src/tools/perf/message_channels.hpp \
	src/tools/perf/meter.cpp \
	src/tools/perf/meter.hpp \
	src/tools/perf/options.cpp \
	src/tools/perf/options.hpp \
	src/tools/perf/pattern.cpp \
	src/tools/perf/pattern.hpp \
	src/tools/perf/pin.hpp \
	src/tools/perf/plan.cpp \
	src/tools/perf/plan.hpp \
	src/tools/perf/remote.cpp \
	src/tools/perf/remote.hpp \
	src/tools/perf/report.hpp \
	src/tools/perf/report_json.cpp \
	src/tools/perf/report_table.cpp \
	src/tools/perf/result.cpp \
	src/tools/perf/result.hpp \
	src/tools/perf/rma_channels.hpp \
	src/tools/perf/run.cpp \
	src/tools/perf/run.hpp \
	src/tools/perf/session.cpp \
	src/tools/perf/session.hpp \
	src/tools/perf/settle.cpp \
	src/tools/perf/settle.hpp \
	src/tools/perf/targets.cpp \
	src/tools/perf/targets.hpp \
	src/tools/perf/team.cpp \
	src/tools/perf/team.hpp \
	src/tools/perf/touch.hpp \
	src/tools/perf/window.cpp \
	src/tools/perf/window.hpp
