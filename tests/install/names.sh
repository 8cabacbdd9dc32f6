#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The static program $1 finds hosts, or says why not, in a network and an /etc of the test's own.
probe=${1:?tests/install/run.sh starts this}
[ "${2-}" = --apart ] || exec unshare --map-root-user --net --mount "$0" "$probe" --apart
# shellcheck source=tests/install/common.sh
. "$(dirname "$0")/common.sh"

# means HOST ADDRESS
means() {
    expect 0 "$probe" "$1:7000"
    [ "$(<out)" = "$2 7000" ] || fail "$1 is not $2"
}

# is_unknown HOST REASON
is_unknown() {
    expect 1 "$probe" "$1:7000"
    has err "cannot look up \"$1\": it is not in /etc/hosts, and $2.*asks no other name service"
}

ip link set lo up
coproc server {
    exec timeout 120 dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --local=/#/ \
        --listen-address=127.0.0.53 --bind-interfaces --cname=alias.weft.test,four.weft.test \
        --host-record=four.weft.test,127.0.0.4 --host-record=six.weft.test,::1 2>&1
}
# shellcheck disable=SC2154 # coproc sets it.
trap 'kill "$server_PID"; rm -rf "$scratch"' EXIT
read -r greeting <&"${server[0]}"
[[ $greeting == *started* ]] || fail "dnsmasq said: $greeting"

mount -t tmpfs none /etc
means 127.0.0.9 127.0.0.9
means localhost 127.0.0.1
is_unknown four.weft.test 'no DNS server of /etc/resolv.conf gave an answer'

echo 'hosts: absent [UNAVAIL=return]' >/etc/nsswitch.conf
printf '%s\n' 'nameserver 127.0.0.53' 'search weft.test' >/etc/resolv.conf
printf '%s\n' '# 127.0.0.1 listed' '' 'nonsense listed' $'127.0.0.2\tListed other # remark' >/etc/hosts
printf '127.0.0.3 unended' >>/etc/hosts
means listed 127.0.0.2
means OTHER 127.0.0.2
means unended 127.0.0.3
means four.weft.test 127.0.0.4
means four 127.0.0.4
means alias 127.0.0.4
is_unknown remark 'DNS has no address for it'
if [[ $(ip -6 address) == *::1/* ]]; then
    means six ::1
    means '[::1%lo]' ::1
fi
echo $'\n127.0.0.5 four.weft.test' >>/etc/hosts
means four.weft.test 127.0.0.5
