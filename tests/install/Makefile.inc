# SPDX-License-Identifier: BSD-3-Clause
# Tests of an installed Weft. They run `make` themselves, so they are no part of `make check`.
EXTRA_DIST += \
	tests/install/appliance.sh \
	tests/install/cmake.sh \
	tests/install/common.sh \
	tests/install/linking.sh \
	tests/install/names.sh \
	tests/install/project/CMakeLists.txt \
	tests/install/project/probe.c \
	tests/install/project/rival.cpp \
	tests/install/run.sh \
	tests/install/sources.sh
