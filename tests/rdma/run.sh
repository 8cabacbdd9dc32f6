#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Builds and runs the RDMA tests: in one boot of the guest, or on devices of this host.
set -euo pipefail

usage() {
    cat <<EOT
usage: tests/rdma/run.sh [--timeout SECONDS] BUILD_DIRECTORY [JOB...]

Without a job it runs a sample, or everything if WEFT_TEST_FULL=1. A job is
[TRANSPORT[@DEVICE]:]PROGRAM[:FILTER,...]. PROGRAM is a test's path or the end of it, or "contract"
for the whole suite. A filter is a part of the names of cases to run, or with "-" to leave out.

  rc:messages/tags:cancel   rc@siw0:contract   ud:plugins/transports   ud:rdma/faults:-restarts

With WEFT_TEST_DEVICES=mlx5_0 there is no guest: the contract suite runs on that device of this
host. Exit status 77 means that nothing could be run.
EOT
}

# What tests/rdma/Makefile.inc lists under a name.
listed() {
    MAKEFLAGS='' make -s --no-print-directory -C "$build" "print-rdma_$1"
}

# resolve JOB: adds it to $jobs with its programs' whole paths, and those to $programs.
resolve() {
    local where='' name filters program count=0
    [[ ! $1 =~ ^((rc|ud|dc)(@[^:]+(:[0-9]+)?)?): ]] || where=${BASH_REMATCH[1]}:
    IFS=: read -r name filters <<<"${1#"$where"}"
    for program in "${known[@]}"; do
        if [[ /$program == */"$name" || ($name == contract && $program == tests/contract/*) ]]; then
            jobs+=("$where$program${filters:+:$filters}")
            programs+=("$program")
            count=$((count + 1))
        fi
    done
    if ((count == 0)); then
        echo "There is no test $name. There are: ${known[*]}" >&2
        exit 2
    fi
}

# The RDMA transports that can use the devices which were named.
host_transports() {
    WEFT_DEVICES=$WEFT_TEST_DEVICES "$build/weft-info" --json |
        jq --raw-output '.plugins[] | select(.selected).name | scan("^(?:rc|ud|dc)$")'
}

default_jobs() {
    local transport
    if [[ ${WEFT_TEST_DEVICES-} ]]; then
        build_targets weft-info
        for transport in ${WEFT_TEST_TRANSPORTS:-$(host_transports)}; do
            echo "$transport:plugins/transports $transport:contract"
        done
    elif [[ ${WEFT_TEST_FULL-} == 1 ]]; then
        listed full_jobs
    else
        listed sample_jobs
    fi
}

build_targets() {
    MAKEFLAGS='' make -s --no-print-directory -j"${JOBS:-$(nproc)}" -C "$build" rdma-base "$@" >&2
}

skip() {
    printf '[ RUN      ] rdma\n%s\n[  SKIPPED ] 1 test(s): rdma\n' "$*"
    exit 77
}

# The guest caches only what it may not write, so it gets a directory of its own for that.
in_guest() {
    local reason
    reason=$("$here/guest.sh" --prepare) || skip "$reason"
    mkdir -p "$build/tests/rdma/scratch"
    cd "$build/tests/rdma/scratch"
    # shellcheck disable=SC2016 # The guest's shell expands it.
    "$here/guest.sh" --timeout "$seconds" --read "$abs_top_srcdir" --read "$build" \
        env abs_top_builddir="$build" abs_top_srcdir="$abs_top_srcdir" \
        ${GCOV_PREFIX:+"GCOV_PREFIX=$GCOV_PREFIX"} \
        bash -c 'mount --bind . /var/tmp && exec "$@"' - "$here/jobs.sh" "${jobs[@]}"
}

seconds=600
[[ ${WEFT_TEST_FULL-} != 1 ]] || seconds=10800
if [[ ${1-} == --timeout ]]; then
    seconds=${2:?}
    shift 2
fi
if [[ ! -f ${1-}/Makefile ]]; then
    usage >&2
    exit 2
fi
here=$(cd "$(dirname "$0")" && pwd -P)
build=$(cd "$1" && pwd -P)
export abs_top_builddir=$build abs_top_srcdir=${here%/tests/rdma}
shift

read -rd '' -a known < <(listed known_tests) || true
wanted=("$@") jobs=() programs=()
(($# > 0)) || read -rd '' -a wanted < <(default_jobs) || true
((${#wanted[@]} > 0)) ||
    skip "skipped: no RDMA transport was built${WEFT_TEST_DEVICES:+ that can use $WEFT_TEST_DEVICES}"
for job in "${wanted[@]}"; do
    resolve "$job"
done
build_targets "${programs[@]}"

if [[ ${WEFT_TEST_DEVICES-} ]]; then
    exec "$here/jobs.sh" "${jobs[@]}"
fi
if compgen -G '/sys/class/infiniband/*' >/dev/null; then
    echo "This host has RDMA devices. To test on one, name it in WEFT_TEST_DEVICES."
fi
in_guest
