# SPDX-License-Identifier: BSD-3-Clause
# What older kernels lack. run.sh, which builds for other platforms, is not part of `make check`.
check_PROGRAMS += tests/portability/fallbacks tests/portability/as_linux_4_18
TESTS += tests/portability/fallbacks tests/portability/verbs_versions.sh
dist_check_SCRIPTS += tests/portability/verbs_versions.sh
EXTRA_DIST += tests/portability/build.sh tests/portability/launch.sh \
	tests/portability/platforms.sh tests/portability/run.sh tests/portability/skips.txt

tests_portability_fallbacks_SOURCES = tests/contract/operations/memory.cpp \
	tests/portability/fallbacks.cpp tests/portability/old_kernel.hpp
tests_portability_fallbacks_LDADD = $(HARNESS_LIBS)
tests_portability_fallbacks_LDFLAGS = -no-install

tests_portability_as_linux_4_18_SOURCES = tests/portability/as_linux_4_18.cpp
