#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Makes a clean Debian root with mmdebstrap, from this machine's own mirror, and runs commands in it.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

usage() {
    cat >&2 <<USAGE
usage: $0 make [--suite SUITE] DIR [PACKAGE...]
       $0 run [--bind PATH]... [--offline] DIR COMMAND...
make  fills the new directory DIR with apt and the packages, by default from this machine's suite.
      A root is kept for a week in $cache. Exits with 77 and a reason if it cannot work here.
run   starts in / with an empty environment. Its mounts and processes end with it.
      --bind shows PATH under the same name; --offline leaves it only a loopback of its own.
USAGE
    exit 2
}

cache=${XDG_CACHE_HOME:-$HOME/.cache}/weft/roots

skip() {
    echo "no Debian root can be made here: $*"
    exit 77
}

# debian_source FIELD: of the first source of Debian's main archive that apt knows.
debian_source() {
    apt-get indextargets --format "\$($1)" 'Origin: Debian' 'Label: Debian' 'Created-By: Packages' |
        sed -n 1p
}

# bootstrap ARCHIVE SUITE MIRROR [PACKAGE...]
bootstrap() {
    local options=() line partial=$1.$$.tar
    while IFS= read -r line; do
        options+=("--aptopt=$line")
    done < <(apt-config dump | grep -Ei '^Acquire::(https?::proxy|Check-(Date|Valid-Until))')
    [ $# = 3 ] || options+=("--include=${*:4}")
    if ! mmdebstrap --quiet --mode=root --variant=apt --dpkgopt=force-unsafe-io \
        --aptopt='APT::Install-Recommends "false"' --aptopt='Acquire::Languages "none"' \
        --skip=cleanup/apt/lists "${options[@]}" "$2" "$partial" "deb $3 $2 main"; then
        rm -f "$partial"
        return 1
    fi
    mv "$partial" "$1"
}

make_root() {
    local suite='' mirror archive
    if [ "${1-}" = --suite ] && [ $# -ge 2 ]; then
        suite=$2
        shift 2
    fi
    [ $# -ge 1 ] || usage
    ((EUID == 0)) || skip "it takes root"
    command -v mmdebstrap >/dev/null || skip "mmdebstrap is not installed"
    unshare --mount --pid --net --fork true || skip "namespaces are not allowed"
    [ -n "$(debian_source REPO_URI)" ] || apt-get -qq update || true
    mirror=$(debian_source REPO_URI)
    [ -n "$mirror" ] || skip "apt has no source of Debian's packages"
    suite=${suite:-$(debian_source CODENAME)}

    mkdir -p "$cache"
    find "$cache" -name '*.tar' -mtime +6 -delete
    archive=$cache/$suite-$(echo "$mirror ${*:2}" | sha256sum | cut -c1-12).tar
    [ -f "$archive" ] || bootstrap "$archive" "$suite" "$mirror" "${@:2}"
    mkdir "$1"
    tar -C "$1" --numeric-owner -xf "$archive"
    cp --dereference --remove-destination /etc/resolv.conf /etc/hosts "$1/etc"
}

# enter OFFLINE DIR BINDS COMMAND...: runs in the new namespaces. BINDS has one path a line.
enter() {
    local path variable environment=()
    mount -t proc proc "$2/proc"
    mount --rbind /dev "$2/dev"
    mount -t tmpfs shm "$2/dev/shm"
    if [ "$1" = yes ]; then
        ip link set lo up
    fi
    mount -t sysfs -o ro sysfs "$2/sys" 2>/dev/null || mount --rbind /sys "$2/sys"
    while IFS= read -r path; do
        [ -z "$path" ] || mount --bind -o X-mount.mkdir "$path" "$2$path"
    done <<<"$3"
    for variable in http_proxy https_proxy no_proxy; do
        [ -z "${!variable-}" ] || environment+=("$variable=${!variable}")
    done
    # The kernel allows user namespaces only to a process whose root is that of its mount namespace.
    mount --rbind "$2" "$2"
    cd "$2"
    mount --move . /
    # This shell stays as process 1, which reaps orphans.
    env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LC_ALL=C.UTF-8 \
        DEBIAN_FRONTEND=noninteractive "${environment[@]}" chroot . "${@:4}"
    exit
}

run_in_root() {
    local binds='' offline=no namespaces=(--mount --pid)
    while [ $# -ge 2 ]; do
        case $1 in
        --bind) binds+=$(realpath -e "$2")$'\n' && shift ;;
        --offline) offline=yes namespaces+=(--net) ;;
        *) break ;;
        esac
        shift
    done
    [[ $# -ge 2 && -d $1/proc ]] || usage
    exec unshare "${namespaces[@]}" --fork --kill-child \
        bash -euc "$(declare -f enter); enter \"\$@\"" root.sh "$offline" "$1" "$binds" "${@:2}"
}

case ${1-} in
make) make_root "${@:2}" ;;
run) run_in_root "${@:2}" ;;
*) usage ;;
esac
