#!/bin/sh
# SPDX-License-Identifier: BSD-3-Clause
# `rail`, in the guest: breaks and mends the rails at their switches. Starting a program is slow
# there, so each tool gets all of its commands at once.

# on_ports TOOL BEFORE AFTER: one command for each port of the switches in $rails.
on_ports() {
    for rail in $rails; do
        printf '%s\n' "$2 port${rail}a $3" "$2 port${rail}b $3"
    done | "$1" -force -batch -
}

missing_devices() {
    for device in rxe0:rail0a rxe1:rail0b rxe2:rail1a rxe3:rail1b siw0:iwarp0; do
        name=${device%:*}
        [ -e "/sys/class/infiniband/$name" ] || echo "link add $name type ${name%?} netdev ${device#*:}"
    done
}

# The kernel passes on a change of carrier up to a second late.
all_up() {
    for file in /sys/class/infiniband/rxe?/ports/1/state /sys/class/net/port??/brport/state; do
        read -r state <"$file"
        [ "$state" = '4: ACTIVE' ] || [ "$state" = 3 ] || return
    done
}

rails=$1
case $1:${2-} in
[01]:down | [01]:up) on_ports ip 'link set' "$2" ;;
[01]:netem) shift && on_ports tc 'qdisc replace dev' "root $*" ;;
[01]:clear) on_ports tc 'qdisc delete dev' root 2>/dev/null || true ;;
reset:)
    rails='0 1'
    on_ports tc 'qdisc delete dev' root 2>/dev/null
    tc qdisc delete dev lo root 2>/dev/null
    on_ports ip 'link set' up
    ip link set iwarp0 up
    missing_devices | rdma -b -
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        all_up && break
        sleep 0.3
    done
    ;;
*)
    echo "usage: rail 0|1 down | up | clear | netem ARGUMENT..., or rail reset" >&2
    exit 2
    ;;
esac
