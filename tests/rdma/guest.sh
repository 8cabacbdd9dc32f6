#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Runs a command in a throw-away QEMU guest that has the kernel's software RDMA devices.
set -euo pipefail

parts=$(cd "$(dirname "$0")/guest" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/weft/rdma-vm

usage() {
    cat <<EOT
usage: tests/rdma/guest.sh [--timeout SECONDS] [--read DIRECTORY]... COMMAND [ARGUMENT...]
       tests/rdma/guest.sh --prepare

The guest reads this machine's files and writes only to the current directory. Its /tmp is empty but
for that and what --read names. WEFT_TEST_* variables are passed in. It has no network card.

  rail 0, Soft-RoCE   rxe0 (rail0a, 192.0.2.1)    - switch -  rxe1 (rail0b, 192.0.2.2)
  rail 1, Soft-RoCE   rxe2 (rail1a, 198.51.100.1) - switch -  rxe3 (rail1b, 198.51.100.2)
  Soft-iWARP          siw0 (iwarp0, 203.0.113.1), with both ends on the one device

Faults, inside it: rail 0 down, rail 0 up, rail 0 netem loss 5%, rail 0 clear,
rdma link delete rxe0, and rail reset to undo them all.

Exit status: the command's; 77 if this machine cannot run the guest; 124 after the time-out; 125 if
the guest died.
EOT
}

is_prepared() {
    [[ -f $cache/initrd ]] &&
        (PATH=$PATH:/usr/sbin:/sbin && hash qemu-system-x86_64 ip tc rdma 2>/dev/null)
}

prepare() {
    is_prepared && return
    mkdir -p "$cache"
    if ! flock "$cache" "$parts/prepare.sh" "$cache" >"$cache/log" 2>&1; then
        echo "skipped: this machine cannot run the RDMA guest: $(tail -n 1 "$cache/log")" \
            "(the whole log is $cache/log)"
        exit 77
    fi
}

# The guest finds its orders, and leaves its status, in the directory $job.
write_job() {
    local name
    mkdir "$job/bin"
    pwd >"$job/cwd"
    printf '%s\n' "${readable[@]}" >"$job/readable"
    {
        for name in "${!WEFT_TEST_@}"; do
            printf 'export %s=%q\n' "$name" "${!name}"
        done
        printf '%q ' exec "$@"
    } >"$job/command"
    install "$parts/boot.sh" "$job/boot"
    install "$parts/rail.sh" "$job/bin/rail"
}

# Under QEMU 7.2, one processor can run into a breakpoint that the other has already removed while
# patching the kernel's code, and the kernel panics. Most patching is at boot. The clock's watchdog
# would cause more on a loaded host, so it is off.
boot() {
    local share=security_model=none,multidevs=remap
    timeout --foreground --kill-after=2 "$seconds" \
        qemu-system-x86_64 -accel tcg,thread=multi -cpu max -smp 2 -m 4096 \
        -nodefaults -nic none -display none -no-reboot -serial "file:$job/console" \
        -kernel "$cache/vmlinuz" -initrd "$cache/initrd" \
        -append 'console=ttyS0 quiet panic=-1 mitigations=off init_on_alloc=0 tsc=nowatchdog' \
        -device virtio-serial-pci -chardev stdio,id=out,signal=off -device virtconsole,chardev=out \
        -virtfs "local,path=/,mount_tag=host,readonly=on,$share" \
        -virtfs "local,path=${PWD//,/,,},mount_tag=cwd,$share" \
        -virtfs "local,path=$job,mount_tag=job,$share" </dev/null | sed -u 's/\r$//'
}

seconds=600 readable=()
while [[ ${1-} == --* ]]; do
    case $1 in
    --prepare) prepare && exit ;;
    --timeout) seconds=${2:?} && shift 2 ;;
    --read) readable+=("$(realpath -e "${2:?}")") && shift 2 ;;
    --help) usage && exit ;;
    --) shift && break ;;
    *) usage >&2 && exit 2 ;;
    esac
done
if (($# == 0)); then
    usage >&2
    exit 2
fi

prepare
job=$(mktemp -d)
trap 'rm -rf "$job"' EXIT
write_job "$@"
for boots_left in 2 1 0; do
    status=0
    boot || status=$?
    [[ ! -s $job/status ]] || exit "$(<"$job/status")"
    if ((boots_left == 0)) || [[ -e $job/begun ]] || ! grep -aq 'Oops: int3' "$job/console"; then
        break
    fi
    echo "The guest's kernel panicked before the command began. Booting it again." >&2
done

tail -n 40 "$job/console" >&2
if ((status == 124 || status == 137)); then
    echo "The RDMA guest gave no result within $seconds s." >&2
    exit 124
fi
echo "The RDMA guest ended without a result." >&2
exit 125
