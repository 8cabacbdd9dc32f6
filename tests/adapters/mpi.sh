#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Runs an MPI program on this host through one of the build tree's adapters, or a rival of theirs.
set -euo pipefail

usage() {
    cat <<EOT
usage: tests/adapters/mpi.sh [--timeout SECONDS] STACK TRANSPORT RANKS [OPTION...] PROGRAM [ARGUMENT...]

  btl     Open MPI with pml/ob1 and osc/rdma on Weft's BTL
  ofi     Open MPI with mtl/ofi and osc/pt2pt on Weft's libfabric provider
  mpich   the MPICH that is installed under \$WEFT_TEST_MPICH, on that provider
  native  Open MPI's own btl/vader or btl/tcp
  ucx     Open MPI's pml/ucx

TRANSPORT is shm or tcp, over loopback, or for Weft any other, on the devices in \$WEFT_TEST_DEVICES.
OPTIONs go to the launcher, and override this script's. \$abs_top_builddir names the build tree.

The exit status is the launcher's, 124 after the time-out (120 s), or 1 if a run on Weft ended well
but fewer than two of its ranks were connected by TRANSPORT.
EOT
}

choose_open_mpi() {
    launcher=("$(command -v mpirun.openmpi || echo mpirun)" --oversubscribe)
    ((EUID != 0)) || launcher+=(--allow-run-as-root)
    export OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo
    export OMPI_MCA_pml=$1 OMPI_MCA_btl=$2 OMPI_MCA_osc=$3
    if ((crowded)); then
        export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none
    fi
}

choose_mpich() {
    launcher=("${WEFT_TEST_MPICH:?}/bin/mpiexec" -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1)
    export MPIR_CVAR_CH4_NETMOD=ofi MPIR_CVAR_NOLOCAL=1
    if ((crowded)); then
        export MPIR_CVAR_CH4_PROGRESS_THROTTLE=1 MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=64
    fi
}

choose_stack() {
    case $stack:$transport in
    btl:*)
        choose_open_mpi ob1 self,weft rdma
        export OMPI_MCA_mca_base_component_path=$libraries:SYSTEM_DEFAULT
        ;;
    ofi:*)
        choose_open_mpi cm self pt2pt
        export OMPI_MCA_mtl=ofi OMPI_MCA_mtl_ofi_provider_include=weft
        ;;
    mpich:*) choose_mpich ;;
    native:shm) choose_open_mpi ob1 self,vader rdma ;;
    native:tcp) choose_open_mpi ob1 self,tcp pt2pt ;;
    ucx:shm | ucx:tcp)
        choose_open_mpi ucx self ucx
        export OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any
        export UCX_TLS=self,$transport UCX_NET_DEVICES=lo
        ;;
    *) usage >&2 && exit 2 ;;
    esac
}

choose_weft() {
    export FI_PROVIDER=weft FI_PROVIDER_PATH=$libraries
    export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    export WEFT_TRANSPORTS=$transport WEFT_DEVICES=${WEFT_TEST_DEVICES-}
    [[ $transport != shm && $transport != tcp ]] || WEFT_DEVICES=lo,memory
    export WEFT_LOG_LEVEL=info WEFT_LOG_FILE=$logs/%p
}

# MPI falls back on other components in silence, so each rank's log must show what it used.
weft_carried_it() {
    local connected
    connected=$(grep -rlE "the endpoint to .* uses $transport on " "$logs" | wc -l)
    ((ranks == 1 || connected >= 2)) && return
    echo "Weft connected $connected of the $ranks ranks by $transport." >&2
    return 1
}

seconds=120
if [[ ${1-} == --timeout ]]; then
    seconds=${2:?}
    shift 2
fi
if (($# < 4)) || [[ ! $3 =~ ^[1-9][0-9]*$ ]]; then
    usage >&2
    exit 2
fi
stack=$1 transport=$2 ranks=$3
crowded=$((ranks > $(nproc)))
libraries=${abs_top_builddir:?}/.libs
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
# hwloc's plugins look for displays and accelerators, which takes time.
export HWLOC_PLUGINS_PATH=/dev/null

choose_stack
[[ $stack == native || $stack == ucx ]] || choose_weft
status=0
timeout --foreground --verbose --kill-after=5 "$seconds" "${launcher[@]}" -n "$ranks" "${@:4}" \
    </dev/null || status=$?
grep -rhE '^[^ ]+ [^ ]+ (warn|error): ' "$logs" >&2 || true
[[ $status != 0 || $stack == native || $stack == ucx ]] || weft_carried_it || status=1
exit "$status"
