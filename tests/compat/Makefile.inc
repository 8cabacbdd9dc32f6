# SPDX-License-Identifier: BSD-3-Clause
# What released programs, plugins and peers rely on.
dist_check_SCRIPTS += tests/compat/abi.sh
TESTS += tests/compat/abi.sh
EXTRA_DIST += tests/compat/released

if BUILD_SHM
if BUILD_TCP
check_PROGRAMS += tests/compat/recordings
TESTS += tests/compat/recordings
tests_compat_recordings_SOURCES = \
	tests/contract/connections/common.cpp tests/contract/operations/memory.cpp \
	tests/compat/conversation.cpp \
	tests/compat/releases.hpp \
	tests/compat/stored.cpp \
	tests/compat/tape.cpp tests/compat/tape.hpp
tests_compat_recordings_LDADD = src/plugins/libshm.la src/plugins/libtcp.la $(messages_libs)
tests_compat_recordings_LDFLAGS = -no-install
if BUILD_VERBS
tests_compat_recordings_SOURCES += tests/compat/layouts.cpp
endif
endif
endif
