#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# In the guest: lays the cables, runs the command, leaves its status and switches off.
export PATH=/run/job/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/tmp
export WEFT_TEST_EMULATED=1
ulimit -l unlimited -n 65536
echo localhost >/proc/sys/kernel/hostname # Open MPI refuses the kernel's "(none)".
exec >/dev/hvc0 2>&1 </dev/null
cwd=$(</run/job/cwd)

# Uncovers directories of the host that the guest's own /tmp hides.
uncover() {
    local directory
    mkdir /run/host /run/cwd
    mount --bind / /run/host
    mount --bind "$cwd" /run/cwd
    for directory; do
        mount --bind --mkdir "/run/host$directory" "$directory"
    done
    mount --move /run/cwd "$cwd"
}

# end LINK SWITCH HERE THERE TABLE: the `ip` commands for one end of a rail. Both ends are in one
# network stack, and the rules send their packets through the switch, where faults can act on them.
end() {
    echo "link add port$1 mtu 4200 up master $2 type veth peer name rail$1
        address add $3/24 dev rail$1
        link set rail$1 mtu 4200 up
        route add $4 dev rail$1 src $3 table $5
        rule add pref 10 from $3 to $3 lookup local
        rule add pref 20 iif lo to $4 lookup $5
        rule add pref 30 iif lo to $4 unreachable"
}

mapfile -t readable </run/job/readable
[[ ! ${readable[0]} ]] || uncover "${readable[@]}"

for scope in /proc/sys/net/ipv4/conf/{all,default}; do
    echo 1 >"$scope/accept_local"
    echo 0 >"$scope/rp_filter"
    echo 1 >"$scope/arp_ignore"
done
{
    echo "link set lo up
        rule add pref 100 lookup local
        rule del pref 0
        link add switch0 up type bridge
        link add switch1 up type bridge
        link add iwarp0 type dummy
        address add 203.0.113.1/24 dev iwarp0
        link set iwarp0 up"
    end 0a switch0 192.0.2.1 192.0.2.2 10
    end 0b switch0 192.0.2.2 192.0.2.1 11
    end 1a switch1 198.51.100.1 198.51.100.2 12
    end 1b switch1 198.51.100.2 198.51.100.1 13
} | ip -batch -
rail reset

: >/run/job/begun
cd "$cwd" && bash /run/job/command 2>&1 | cat
echo "${PIPESTATUS[0]}" >/run/job/status
sync
echo o >/proc/sysrq-trigger
sleep 60
