#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Runs the contract suite on dc under the verbs stand-in: a sample, or with WEFT_TEST_FULL=1 all.
# Arguments such as contract/messages/tags:cancel,-abort take the place of either.
set -uo pipefail

build=${abs_top_builddir:?}
sample=(plugins/transports contract/messages/tags contract/operations/{rma,streams}
    contract/concurrency/{sleeping,threads})
everything=(
    plugins/transports injection/failures:verbs
    contract/messages/{endpoints,tags,faults}
    contract/operations/{active_messages,streams,rma,faults,persistence}
    contract/connections/{calls,traffic,threads}
    contract/concurrency/{queues,lifetimes,progress_thread,sleeping,threads}
)
if (($# == 0)); then
    if [[ ${WEFT_TEST_FULL-} == 1 ]]; then set -- "${everything[@]}"; else set -- "${sample[@]}"; fi
fi

# Every case runs at its sample's count, as each packet takes two threads a turn.
unset WEFT_TEST_FULL
export WEFT_TEST_TRANSPORTS=dc WEFT_TEST_DEVICES=${STANDIN_DEVICE:-mlx5_0} STANDIN_FABRIC=$$
export ASAN_OPTIONS=verify_asan_link_order=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}
log=$(mktemp)
trap 'rm -f "$log"' EXIT
status=0

for job; do
    IFS=: read -r program filters <<<"$job"
    IFS=, read -ra filters <<<"$filters"
    # The stand-in's devices stop with their process, where real ones go on serving reads.
    filters+=(-finishes_a_rendezvous_while_the_sender_makes_no_progress)
    since=$SECONDS
    LD_PRELOAD=$build/tests/rdma/.libs/libstandin.so "$build/tests/$program" "${filters[@]}" 2>&1 |
        tee "$log"
    result=${PIPESTATUS[0]}
    # A child that broke a rule may have been one that its test meant to kill.
    if ((result != 0 && result != 77)) || grep -aq 'broken rule' "$log"; then
        echo "[  FAILED  ] $job, with exit status $result"
        status=1
    fi
    echo "-- $job: $((SECONDS - since)) s"
done
exit $status
