# SPDX-License-Identifier: BSD-3-Clause
# The tests that need an RDMA device. tests/rdma/run.sh builds and runs them; `make check` does not.

EXTRA_DIST += tests/rdma/guest.sh tests/rdma/guest tests/rdma/jobs.sh tests/rdma/run.sh
EXTRA_DIST += tests/rdma/work.hpp

# Programs that are built only for the guest.
rdma_programs =
# Programs, scripts or whole jobs (see run.sh) that run in the guest, in the sample and in the full
# run. A script names what must be built for it in a rule, as tools.sh does below.
rdma_guest_tests =
# Those that run only in the full one.
rdma_guest_full_tests =

EXTRA_PROGRAMS = $(rdma_programs)
CLEANFILES += $(rdma_programs)

rdma_contract_tests = $(filter-out %/steady,$(filter tests/contract/% tests/plugins/%,$(TESTS)))
rdma_known_tests = $(sort $(rdma_contract_tests) $(rdma_programs) tests/injection/failures \
	$(foreach job,$(rdma_guest_tests) $(rdma_guest_full_tests),$(filter tests/%,$(subst :, ,$(job)))))
rdma_sample_jobs = $(rdma_contract_sample) $(rdma_guest_tests)
rdma_full_jobs = $(foreach where,$(rdma_contract_places), \
		$(where):plugins/transports $(where):contract $(where):rdma/faults \
		$(where):injection/failures) \
	$(rdma_guest_tests) $(rdma_guest_full_tests)

rdma_contract_places =
rdma_contract_sample =
if BUILD_RC
rdma_contract_places += rc rc@siw0
rdma_contract_sample += \
	rc:messages/tags:every_length rc:operations/rma:a_fence,a_notification \
	rc:operations/faults:revoked rc@siw0:messages/tags:every_length \
	rc:rdma/faults:costs_one,need_nothing,device_atomic_that,moves_from,pulled_rail_by_address \
	rc:rdma/tools.sh:io_demo_through_a_fall_to_tcp
endif
if BUILD_UD
rdma_contract_places += ud
rdma_contract_sample += ud:messages/tags:every_length ud:operations/rma:a_notification
rdma_contract_sample += ud:rdma/faults:loss_duplication
endif

.PHONY: rdma-base rdma-programs
rdma-base: $(lib_LTLIBRARIES) $(plugin_LTLIBRARIES)

print-rdma_%:
	@echo $(rdma_$*)

# The faults of tests/network on the guest's rails, and what only RDMA has.
rdma_programs += tests/rdma/faults
tests_rdma_faults_SOURCES = \
	tests/contract/operations/memory.cpp \
	tests/network/failover.cpp tests/network/hosts.cpp tests/network/lifecycle.cpp \
	tests/network/restarts.cpp tests/network/silence.cpp tests/network/stalls.cpp \
	tests/network/traffic.cpp \
	tests/rdma/costs.cpp tests/rdma/guest.hpp tests/rdma/network.cpp tests/rdma/offload.cpp \
	tests/rdma/paths.cpp
tests_rdma_faults_LDADD = $(messages_libs)
tests_rdma_faults_LDFLAGS = $(network_ldflags)

EXTRA_DIST += tests/rdma/fork_safe.sh tests/rdma/newer_verbs.sh tests/rdma/tools.sh
tests/rdma/fork_safe.sh: | $(call to_run,tests/contract/messages/faults)
tests/rdma/newer_verbs.sh: | $(call to_run,rdma-newer-verbs tests/rdma/faults \
	tests/contract/operations/persistence)
tests/rdma/tools.sh: | $(call to_run,weft-io-demo weft-perf)
if BUILD_RC
rdma_guest_full_tests += rc:tests/rdma/fork_safe.sh rc:tests/rdma/newer_verbs.sh rc:tests/rdma/tools.sh
endif
if BUILD_UD
rdma_guest_full_tests += ud:tests/rdma/fork_safe.sh ud:tests/rdma/tools.sh
endif

.PHONY: rdma-newer-verbs clean-rdma
rdma-newer-verbs:
	@$(AM_TESTS_ENVIRONMENT) MAKEFLAGS= $(srcdir)/tests/rdma/newer_verbs.sh --build

clean-local: clean-rdma
clean-rdma:
	rm -rf tests/rdma/newer-verbs tests/rdma/scratch

# Each plugin's own tests.
include tests/rdma/verbs.inc
include tests/rdma/rc.inc
include tests/rdma/ud.inc
include tests/rdma/dc.inc
include tests/rdma/rdmacm.inc
include tests/memory/guest.inc

rdma-programs: $(rdma_programs)
