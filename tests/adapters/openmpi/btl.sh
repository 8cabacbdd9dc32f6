#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Runs MPI programs on the Open MPI BTL. usage: btl.sh [PATTERN], for the cases whose names match.
# shellcheck disable=SC2317 # The cases are called by name.
set -uo pipefail

here=$(cd "$(dirname "$0")" && pwd)
programs=${abs_top_builddir:?}/tests/adapters/openmpi
component=$abs_top_builddir/.libs/mca_btl_weft.so
pattern=${1-}

skip_all() {
    printf '%s\n[  SKIPPED ] 1 test(s): btl\n' "$1"
    exit 77
}
[[ -e $component ]] || skip_all "The BTL was not built; configure's summary says why."
command -v mpirun.openmpi mpirun >/dev/null || skip_all "mpirun is missing (openmpi-bin)."
! grep -q __tsan_init "$component" || skip_all "ThreadSanitizer cannot follow Open MPI's atomics."
# Open MPI leaks, in components that it has unloaded by the time of the report.
export ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
output=$scratch/output
small_ring=(-x WEFT_SHM_RING_SLOTS=16 -x WEFT_SHM_SIDE_SIZE=32K)
rounds=$([[ ${WEFT_TEST_FULL-} ]] && echo 200 || echo 4)

# mpi TRANSPORT RANKS [OPTION...] PROGRAM [ARGUMENT...]
mpi() {
    "$here/../mpi.sh" --timeout "${WEFT_TEST_PATIENCE:-100}" btl "$1" "$2" --mca mpi_yield_when_idle 1 --bind-to none \
        "${@:3}" >"$output" 2>&1
}

# run TRANSPORT RANKS CASE [OPTION...]: one of the programs in cases.c.
run() {
    mpi "$1" "$2" "${@:4}" "$programs/cases" "$3" "$scratch"
}

# Open MPI looks up other hosts' ranks only when it needs them, and takes their locks by the BTL.
two_hosts=(--mca plm rsh --mca plm_rsh_agent "$here/host.sh" --mca rtc ^hwloc
    --host "127.0.0.2:2,127.0.0.3:2")
export WEFT_TEST_HOSTS=$scratch

says() {
    grep -Eq -e "$1" "$output" || { echo "The output lacks: $1" >>"$output" && false; }
}

every_length_mode_and_layout_arrives() {
    run "$1" 2 sizes
}

a_truncated_eager_message_is_an_error() {
    run "$1" 2 truncation
}

every_kind_of_epoch_works() {
    run "$1" 3 windows
}

atomics_that_weft_lacks_are_left_to_open_mpi() {
    run "$1" 2 accumulations
}

a_dynamic_window_may_change_while_it_is_accessed() {
    run "$1" 2 attaching
}

threads_access_windows_at_once() {
    mpi "$1" 2 "$programs/threads" 4 "$rounds" && says '2 ranks of 4 threads agree'
}

# Between hosts, Open MPI 4.1.4 deadlocks on a dynamic window: it takes the same lock twice.
threads_access_other_hosts_and_share_workers() {
    mpi "$1" 4 "${two_hosts[@]}" --mca btl_weft_workers 3 \
        "$programs/threads" 3 "$rounds" static && says '4 ranks of 3 threads agree'
}

# opens_workers COUNT THREADS [OPTION...]
opens_workers() {
    mpi shm 2 --mca btl_base_verbose 40 "${@:3}" "$programs/threads" "$2" 1 &&
        [[ $(grep -c 'rank 0 opened worker' "$output") == "$1" ]]
}

# The main thread serves all three windows, and each window has a second thread of its own.
workers_are_opened_as_threads_need_them() {
    opens_workers 1 1 && opens_workers 5 2 && opens_workers 1 2 --mca btl_weft_workers 1
}

what_was_completed_arrives_while_the_rank_computes() {
    run "$1" 2 computing
}

a_progress_thread_serves_a_rank_that_computes() {
    run "$1" 2 passive --mca btl_weft_progress_thread 1
}

a_lost_peer_ends_the_job_with_the_reason() {
    run "$1" 2 vanishing
    local status=$?
    ((status != 0 && status != 124)) && says 'btl/weft: rank 0 failed .*peer [^ ]+:[0-9]+'
}

the_loss_of_a_disconnected_process_is_survived() {
    run shm 1 disconnected
    says 'lost a process of another job' && says 'the parent lives'
}

a_long_send_to_a_lost_process_of_another_job_ends_this_one() {
    ! run shm 1 unfetched && says 'btl/weft: rank 0 failed to send: .*peer '
}

a_rank_reaches_itself() {
    run shm 1 sizes --mca btl weft
}

a_fragment_that_no_parameters_allow_is_refused() {
    ! mpi shm 1 --mca btl weft "$programs/oversized" && says 'failed to receive: .*more than 1 GiB'
}

a_full_send_queue_only_delays() {
    local limit=(-x WEFT_SEND_QUEUE_LIMIT=2)
    run shm 2 once "${limit[@]}" "${small_ring[@]}" &&
        mpi shm 4 "${two_hosts[@]}" "${limit[@]}" "${small_ring[@]}" --mca btl_weft_workers 2 \
            "$programs/threads" 3 "$rounds" static
}

# This transport only sends frames, of a few hundred bytes.
a_transport_without_zero_copy_carries_everything() {
    local -x WEFT_PLUGIN_PATH=$abs_top_builddir/tests/harness/.libs
    run frames 2 sizes && run frames 2 windows
}

# The ranks' limits differ from each other, from the transport's defaults and from the BTL's.
limits_are_those_of_the_connection() {
    local large=(--mca btl_weft_eager_limit 200000 --mca btl_weft_max_send_size 300000)
    # shellcheck disable=SC2016
    mpi "$1" 2 "${large[@]}" "${small_ring[@]}" sh -c \
        '[ $OMPI_COMM_WORLD_RANK = 0 ] || export WEFT_AM_BUFFER=64K WEFT_EAGER_LIMIT=100; exec "$0" sizes' \
        "$programs/cases"
}

a_handler_answers_a_stranger_without_deadlock() {
    run "$1" 4 strangers "${two_hosts[@]}"
}

handlers_that_send_into_a_full_link_do_not_nest() {
    run shm 2 flood "${small_ring[@]}"
}

a_buffered_message_is_sent_once() {
    run "$1" 2 once "${small_ring[@]}"
}

it_stays_out_unless_it_is_named() {
    local list
    for list in self,vader ^openib,uct,ofi; do
        # Were it to start, it would complain of this.
        ! run shm 2 truncation --mca btl "$list" --mca btl_weft_transports nonsense &&
            says 'Weft connected 0 of the 2' && ! grep -q btl/weft "$output" || return
    done
}

parameters_take_lists_and_override_the_environment() {
    run tcp 2 truncation -x WEFT_TRANSPORTS=shm -x WEFT_DEVICES=memory \
        --mca btl_weft_transports ^shm,rc --mca btl_weft_devices memory,lo
}

a_bad_parameter_is_explained() {
    ! run shm 2 truncation --mca btl_weft_transports shm,tpc && says 'cannot start: .*tpc' &&
        ! run shm 2 truncation --mca btl_weft_eager_limit 100 && says 'cannot start: .*from 512'
}

a_parameter_is_not_dropped_for_want_of_memory() {
    ! mpi shm 1 --mca btl_weft_transports shm "$programs/shortage" &&
        says 'failed to allocate: out of memory'
}

memory_hooks_are_fed_only_where_they_serve() {
    run shm 1 hooks && says '^not fed, not reported' &&
        run shm 1 hooks --mca btl_weft_memory_hooks always && says '^fed, reported'
}

failed=0
# check CASE [TRANSPORT...]
check() {
    local transport name transports=("${@:2}")
    for transport in "${transports[@]:-}"; do
        name=$1${transport:+/$transport}
        [[ $name =~ $pattern ]] || continue
        echo "[ RUN      ] $name"
        if "$1" "$transport"; then
            echo "[       OK ] $name"
        else
            tail -n 40 "$output"
            echo "[  FAILED  ] $name"
            failed=1
        fi
    done
}

check every_length_mode_and_layout_arrives shm tcp
check a_truncated_eager_message_is_an_error shm
check every_kind_of_epoch_works shm tcp
check atomics_that_weft_lacks_are_left_to_open_mpi shm
check a_dynamic_window_may_change_while_it_is_accessed shm
check threads_access_windows_at_once shm tcp
check threads_access_other_hosts_and_share_workers shm tcp
check workers_are_opened_as_threads_need_them
check what_was_completed_arrives_while_the_rank_computes shm tcp
check a_progress_thread_serves_a_rank_that_computes shm
check a_lost_peer_ends_the_job_with_the_reason shm tcp
check the_loss_of_a_disconnected_process_is_survived
check a_long_send_to_a_lost_process_of_another_job_ends_this_one
check a_rank_reaches_itself
check a_fragment_that_no_parameters_allow_is_refused
check a_full_send_queue_only_delays
check a_transport_without_zero_copy_carries_everything
check limits_are_those_of_the_connection shm tcp
check a_handler_answers_a_stranger_without_deadlock shm tcp
check handlers_that_send_into_a_full_link_do_not_nest
check a_buffered_message_is_sent_once shm tcp
check it_stays_out_unless_it_is_named
check parameters_take_lists_and_override_the_environment
check a_bad_parameter_is_explained
check a_parameter_is_not_dropped_for_want_of_memory
check memory_hooks_are_fed_only_where_they_serve
exit "$failed"
