# SPDX-License-Identifier: BSD-3-Clause
# With --enable-unity, each of these groups of objects is compiled as one unit, since headers take
# most of the time. Whatever links one object of a group must link them all.

unity_groups = src_plugins_libshm_la src_plugins_libtcp_la weft_info weft_io_demo weft_perf \
	tests_harness_libharness_la tests_cxx_api tests_plugins_transports tests_sim_simulate \
	tests_fuzz_targets libweft_fi_la tests_adapters_libfabric_provider \
	$(addprefix tests_contract_,connections_calls connections_traffic messages_endpoints \
		messages_faults messages_tags operations_faults operations_rma)

# Other programs link these without the rest of their group,
unity_shared = $(tests_tools_perf_parts_test_OBJECTS) tests/plugins/fake_host.o \
	tests/harness/clock.o \
	tests/contract/connections/common.o tests/contract/operations/layouts.o \
	tests/contract/operations/memory.o
# these have names that clash with it,
unity_apart = %/plugin.lo src/plugins/tcp/watch.lo tests/plugins/shm.o \
	tests/fuzz/datagrams.o
# and this one inlines all that it can see, which would take many minutes.
unity_apart += src/tools/perf/benchmark.o

# The last object of a group takes in the sources of the others, which are left empty.
unity_objects = $(filter-out $(unity_shared) $(unity_apart),$($(group)_OBJECTS))
unity_last = $(lastword $(unity_objects))
unity_others = $(filter-out $(unity_last),$(unity_objects))
unity_sources = $(patsubst %,$(srcdir)/%.cpp,$(basename $(unity_others)))
unity_empty = $(foreach group,$(unity_groups),$(unity_others))

if UNITY
$(foreach group,$(unity_groups),$(eval $(unity_last): $(unity_sources)) \
	$(eval $(unity_last): private AM_CPPFLAGS += $(addprefix -include ,$(unity_sources))))

$(filter %.o,$(unity_empty)): empty.c
	$(AM_V_at)$(COMPILE) -c -o $@ empty.c
$(filter %.lo,$(unity_empty)): empty.c
	$(AM_V_at)$(LTCOMPILE) -c -o $@ empty.c
empty.c:
	$(AM_V_at)touch $@
CLEANFILES += empty.c
endif

# The sources of each group on a line, for clang-tidy.
.PHONY: print-unity-groups
print-unity-groups:
	@$(foreach group,$(unity_groups),echo $(addsuffix .cpp,$(basename $(unity_objects)));)
