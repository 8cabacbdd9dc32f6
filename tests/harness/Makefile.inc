# SPDX-License-Identifier: BSD-3-Clause
# The test harness, and the `frames` transport that it loads.

# What a program that includes harness/harness.hpp puts in its LDADD.
HARNESS_LIBS = tests/harness/libharness.la libweft.la

check_LTLIBRARIES += tests/harness/libharness.la

tests_harness_libharness_la_SOURCES = \
	tests/harness/check.cpp tests/harness/check.hpp \
	tests/harness/data.cpp tests/harness/data.hpp \
	tests/harness/harness.hpp \
	tests/harness/hex.hpp \
	tests/harness/node.cpp tests/harness/node.hpp \
	tests/harness/op.cpp tests/harness/op.hpp \
	tests/harness/process.cpp tests/harness/process.hpp \
	tests/harness/refuse.hpp \
	tests/harness/runner.cpp tests/harness/runner.hpp \
	tests/harness/seccomp.hpp
tests_harness_libharness_la_LIBADD = $(CMOCKA_LIBS)

if LOADABLE_PLUGINS
check_LTLIBRARIES += tests/harness/libweft-frames.la
EXTRA_tests_harness_libharness_la_DEPENDENCIES = tests/harness/libweft-frames.la
# Libtool makes a shared object only if it is told where it would be installed.
tests_harness_libweft_frames_la_SOURCES = tests/harness/frames_plugin.cpp
tests_harness_libweft_frames_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath /nowhere
endif
