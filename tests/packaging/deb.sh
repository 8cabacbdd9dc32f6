#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Builds both flavours of the Debian packages, and takes them through their life in a clean root.
# shellcheck source=tests/packaging/built.sh
. "$(dirname "$0")/built.sh"

repository=$scratch/repository

apt_get() {
    "$root_sh" run --bind "$repository" "$root" apt-get --yes --quiet -o Dpkg::Use-Pty=0 "$@" </dev/null
}

# installed [PATTERN]: names of packages.
installed() {
    # shellcheck disable=SC2016
    inside dpkg-query --show --showformat '${db:Status-Status} ${Package}\n' |
        awk -v pattern="${1-}" '$1 == "installed" && $2 ~ pattern { print $2 }' | sort
}

weft_is() {
    same packages "$(printf '%s\n' "$@" | sort)" "$(installed weft)"
}

unpack() {
    local deb
    for deb in "$packages/$1"/*.deb; do
        [[ $deb == *-dbgsym_* ]] || dpkg-deb --extract "$deb" "$2"
    done
}

# lint FLAVOR: takes most of a minute, so it runs beside the cases in the root.
lint() {
    # Only an upload to Debian itself has a bug to close.
    lintian --allow-root --fail-on error,warning --suppress-tags initial-upload-closes-no-bugs \
        --display-info "$packages/$1"/*.changes >"$scratch/$1.lintian" 2>&1 && touch "$scratch/$1.accepted"
}

lintian_accepts() {
    cat "$scratch/$1.lintian"
    [ -e "$scratch/$1.accepted" ]
    absent unused-override "$scratch/$1.lintian"
}

# publish: adds what is in the repository's directory to the root's view of it.
publish() {
    (cd "$repository" && dpkg-scanpackages --multiversion . >Packages)
    apt_get update
}

clean_root() {
    make_root
    mkdir -m 755 "$repository"
    cp "$packages"/debug/*.deb "$repository"
    cp "$packages"/release/*.deb "$repository"
    echo "deb [trusted=yes] file:$repository ./" >"$root/etc/apt/sources.list.d/local.list"
    publish
    system_paths >"$scratch/clean"
}

core_and_tools_need_no_rdma() {
    apt_get install weft-tools
    weft_is libweft0 weft-common weft-tools
    none "RDMA packages" "$(installed 'rdma|ibverbs|numa')"
    runs release shm tcp
    ls "$root"/usr/share/man/man1/weft-{info,perf,io-demo}.1.gz "$root/usr/share/man/man5/weft.conf.5.gz"
    edit_config
}

a_plugins_package_is_enough() {
    apt_get install weft-rdma
    runs release rc rdmacm shm tcp ud
    apt_get install weft-dc
    runs release dc rc rdmacm shm tcp ud
}

hooks_can_be_preloaded() {
    apt_get install libweft-memhooks0
    same monitor hooks "$(inside LD_PRELOAD=libweft-memhooks.so.0 WEFT_MEMORY_MONITOR=hooks \
        weft-info --json | jq -r .memory.monitor)"
}

library_alone_swaps_to_debug_and_back() {
    apt_get install libweft0-debug
    weft_is libweft0-debug libweft-memhooks0 weft-{common,dc,rdma,tools}
    runs debug dc rc rdmacm shm tcp ud
    apt_get install libweft0
    weft_is libweft0 libweft-memhooks0 weft-{common,dc,rdma,tools}
    runs release dc rc rdmacm shm tcp ud
    config_is_edited
}

everything_swaps_to_debug_and_back() {
    apt_get install {libweft0,libweft-memhooks0,weft-{dc,rdma,tools}}-debug
    weft_is weft-common {libweft0,libweft-memhooks0,weft-{dc,rdma,tools}}-debug
    runs debug dc rc rdmacm shm tcp ud
    config_is_edited
    apt_get install libweft0 libweft-memhooks0 weft-{dc,rdma,tools}
    weft_is libweft0 libweft-memhooks0 weft-{common,dc,rdma,tools}
    runs release dc rc rdmacm shm tcp ud
    config_is_edited
    none "damaged files" "$(installed weft | grep -vx weft-common | xargs "$root_sh" run "$root" dpkg --verify)"
}

debug_symbols_match() {
    local id deb
    for deb in "$packages"/{release,debug}/*-dbgsym_*.deb; do
        rm -rf "$scratch/symbols"
        dpkg-deb --extract "$deb" "$scratch/symbols"
        for id in "$scratch"/symbols/usr/lib/debug/.build-id/*/*.debug; do
            readelf --sections "$id" 2>/dev/null | grep debug_info
            objcopy --decompress-debug-sections "$id" "$scratch/plain"
            absent -acF "$source" "$scratch/plain"
        done
    done
    apt_get install libweft0-dbgsym
    id=$(readelf --notes "$root"/usr/lib/*/libweft.so.0 | awk '/Build ID/ { print $3 }')
    readelf --sections "$root/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug" | grep debug_info
}

# reissue SUFFIX [LINE]: publishes the release packages under a later version, with LINE added to weft.conf.
reissue() {
    local deb version
    for deb in "$packages"/release/*.deb; do
        rm -rf "$scratch/reissued"
        dpkg-deb --raw-extract "$deb" "$scratch/reissued"
        version=$(dpkg-deb --field "$deb" Version)
        sed -i "s/$version/&$1/g" "$scratch/reissued/DEBIAN/control"
        if [[ $# = 2 && -e $scratch/reissued/etc/weft.conf ]]; then
            echo "$2" >>"$scratch/reissued/etc/weft.conf"
        fi
        dpkg-deb -Znone --build "$scratch/reissued" "$repository"
    done
    publish
}

# upgrade SUFFIX [OPTION...]
upgrade() {
    apt_get "${@:2}" upgrade
    none "packages that stayed behind" \
        "$(installed weft | xargs "$root_sh" run "$root" dpkg-query --show | grep -v -e "$1\$" || true)"
    runs release dc rc rdmacm shm tcp ud
    config_is_edited
}

upgrade_keeps_the_edited_config_without_asking() {
    reissue +1
    upgrade +1
    none "copies of weft.conf" "$(find "$root/etc" -name 'weft.conf.*')"
}

upgrade_puts_a_changed_config_beside_the_edited_one() {
    reissue +2 '#new_setting = on'
    upgrade +2 -o Dpkg::Options::=--force-confdef
    grep -x '#new_setting = on' "$root/etc/weft.conf.dpkg-dist"
}

purge_leaves_nothing() {
    apt_get remove weft-common libweft-memhooks0
    weft_is ''
    grep -x 'close_timeout = 17s' "$root/etc/weft.conf"
    apt_get purge --autoremove '?name(weft)'
    apt_get clean
    none "files that are left" "$(find "$root" -iname '*weft*' -printf '%P\n')"
    absent -ai weft "$root/etc/ld.so.cache" "$root/var/lib/dpkg/status"
    same "files of the system" "$(<"$scratch/clean")" "$(system_paths)"
}

c_programs_need_no_cxx_compiler() {
    apt_get install gcc pkgconf libweft-dev
    none "C++ compilers" "$(installed '^g[+][+]')"
    inside tests/development.sh --only-c
}

programs_build_against() {
    apt_get install g++ pkgconf "$1"
    inside tests/development.sh
}

mpi() {
    inside WEFT_LOG_LEVEL=info timeout 120 mpirun --allow-run-as-root --oversubscribe -n 2 \
        --mca plm isolated --mca oob_tcp_if_include lo --mca btl_tcp_if_include lo \
        --mca mpi_yield_when_idle 1 "$@" NPopenmpi -i -n 5 -u 65536 -o /dev/null 2>&1
}

# What the distribution's stacks offer.
stacks() {
    inside ucx_info -d | grep -E 'Transport:|Component:'
    inside fi_info -l | grep '^[a-z]'
    inside ompi_info | grep -Eo 'MCA [a-z]+: [a-z0-9_]+'
}

adapters_displace_nothing() {
    apt_get purge '?name(weft)'
    apt_get install libfabric-bin netpipe-openmpi openmpi-bin ucx-utils
    local others before first
    others=$(installed) before=$(stacks) first=$(inside fi_info | sed -n 1p)
    apt_get install weft-libfabric weft-openmpi
    none "removed packages" "$(comm -23 <(echo "$others") <(installed))"
    none "damaged files" "$(inside dpkg --verify libfabric1 libopenmpi3 libucx0)"
    same "other providers and components" "$before" "$(stacks | grep -v weft)"
    same "first choice of libfabric" "$first" "$(inside fi_info | sed -n 1p)"
    mpi >"$scratch/mpi.log"
    absent 'the endpoint to' "$scratch/mpi.log"
}

libfabric_finds_the_provider() {
    inside fi_info -p weft | grep -x 'provider: weft'
    mpi --mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include weft | grep 'the endpoint to .* uses shm'
}

open_mpi_finds_the_btl() {
    inside ompi_info | grep 'MCA btl: weft'
    mpi --mca pml ob1 --mca btl self,weft | grep 'the endpoint to .* uses shm'
}

in_a_clean_root() (
    require clean_root
    require core_and_tools_need_no_rdma
    try a_plugins_package_is_enough
    try hooks_can_be_preloaded
    try library_alone_swaps_to_debug_and_back
    try everything_swaps_to_debug_and_back
    try debug_symbols_match
    try upgrade_keeps_the_edited_config_without_asking
    try upgrade_puts_a_changed_config_beside_the_edited_one
    try purge_leaves_nothing
    try c_programs_need_no_cxx_compiler
    try programs_build_against libweft-dev
    try programs_build_against libweft-debug-dev
    require adapters_displace_nothing
    try libfabric_finds_the_provider
    try open_mpi_finds_the_btl
    ((failures == 0))
)

require builds builddeb.sh
for flavor in release debug; do
    lint $flavor &
    try files_are_fit $flavor
done
try flavors_have_the_same_files_and_symbols
in_a_clean_root
[[ $? == @(0|77) ]] || failures=$((failures + 1))
wait
try lintian_accepts release
try lintian_accepts debug
((failures == 0))
