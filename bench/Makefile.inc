# SPDX-License-Identifier: BSD-3-Clause
# Benchmarks, which are built but not installed. docs/benchmarks.md says how to run them.
EXTRA_DIST += bench/rails.sh bench/two-hosts.sh bench/weft-bench bench/programs/ucx.c \
	bench/weftbench bench/suites tests/bench .flake8 mypy.ini

bench_harness = bench/programs/harness.c bench/programs/harness.h

noinst_PROGRAMS += bench/bare bench/growth
bench_bare_SOURCES = bench/programs/bare.c $(bench_harness)
bench_growth_SOURCES = bench/programs/endpoints.c bench/programs/growth.c bench/programs/growth.h \
	bench/programs/matching.c bench/programs/workers.c $(bench_harness)
bench_growth_LDADD = libweft.la
bench_growth_LDFLAGS = -no-install

# Only `make benchmarks` looks for UCX, so that no other build depends on whether it is installed.
CLEANFILES += bench/ucx
bench/ucx: bench/programs/ucx.c $(bench_harness) bench/$(am__dirstamp)
	$(AM_V_CCLD)$(CC) $(AM_CFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^) \
		$$($(PKG_CONFIG) --cflags --libs ucx)

.PHONY: benchmarks
benchmarks: weft-perf weft-info $(plugin_LTLIBRARIES) bench/bare bench/growth
	@if $(PKG_CONFIG) --exists ucx; then $(MAKE) $(AM_MAKEFLAGS) bench/ucx; \
	else echo 'bench/ucx is left out: pkg-config finds no UCX (Debian: libucx-dev)'; fi

if LOADABLE_PLUGINS
noinst_PROGRAMS += bench/cache
bench_cache_SOURCES = bench/cache.cpp bench/malloc_loop.h
bench_cache_LDADD = $(core_with_hooks)
bench_cache_DEPENDENCIES = $(core_with_hooks_dependencies)
bench_cache_LDFLAGS = -no-install $(memhooks_ldflags)
endif
