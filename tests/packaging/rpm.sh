#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Builds both flavours of the RPMs, and installs and runs them in a scratch root. This is not a run on
# an RPM distribution: the root is Debian, and one empty RPM stands for its libraries.
# shellcheck source=tests/packaging/built.sh
. "$(dirname "$0")/built.sh"

# Debian's RPM keeps its database in the home directory.
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache} CCACHE_DIR=${CCACHE_DIR:-$HOME/.cache/ccache}
export HOME=$scratch

# rpms FLAVOR: its binary packages, without the debug symbols.
rpms() {
    find "$packages/$1" -name '*.rpm' ! -name '*.src.rpm' ! -name '*-debuginfo-*' ! -name '*-debugsource-*'
}

# files_of FLAVOR PART...: with '' for the core.
files_of() {
    local part name=weft
    [ "$1" = release ] || name=weft-debug
    for part in "${@:2}"; do
        ls "$packages/$1/$name${part:+-}$part"-[0-9]*."$(rpm --eval '%{_arch}')".rpm
    done
}

dnf_in_root() {
    dnf --assumeyes --installroot="$root" --releasever=1 --config="$scratch/dnf.conf" --noplugins "$@"
}

# install FLAVOR PART...
install() {
    local files
    mapfile -t files < <(files_of "$@")
    same "number of packages" $(($# - 1)) ${#files[@]}
    dnf_in_root install --allowerasing "${files[@]}" "$packages/$1"/weft-common-*.rpm
}

weft_is() {
    same packages "$(printf '%s\n' "$@" | sort)" "$(rpm --root "$root" -qa --qf '%{name}\n' 'weft*' | sort)"
}

unpack() {
    local file
    mkdir "$2"
    while IFS= read -r file; do
        rpm2archive - <"$file" | tar -C "$2" -xz
    done < <(rpms "$1")
}

rpmlint_accepts() {
    rpmlint "$packages/$1"
}

source_rpm_is_of_its_flavor() {
    mkdir "$scratch/source-$1"
    cd "$scratch/source-$1"
    rpm2archive - <"$(ls "$packages/$1"/*.src.rpm)" | tar -xz
    tar -tf weft-*.tar.gz --wildcards '*/configure'
    same packages "$(rpm -qp --qf '%{name}\n' "$packages/$1"/*.{noarch,"$(rpm --eval '%{_arch}')"}.rpm | sort)" \
        "$(rpmspec --query --qf '%{name}\n' ./*.spec | sort)"
}

# stand_in NAME VERSION: builds an RPM from the rest of a spec, on standard input.
stand_in() {
    {
        printf '%s\n' "Name: $1" "Version: $2" 'Release: 1' 'Summary: -' 'License: -' 'BuildArch: noarch'
        cat
    } >"$scratch/$1.spec"
    rpmbuild --quiet -bb --define "_topdir $scratch/rpmbuild" "$scratch/$1.spec" >&2
    echo "$scratch/rpmbuild/RPMS/noarch/$1-$2-1.noarch.rpm"
}

scratch_root() {
    make_root
    "$root_sh" run "$root" apt-get update
    "$root_sh" run "$root" apt-get install --yes ibverbs-providers libinih1 libltdl7 libnuma1 \
        '?exact-name(libpmem1)' librdmacm1
    printf '%s\n' '[main]' reposdir=/dev/null clean_requirements_on_remove=false >"$scratch/dnf.conf"
    rpm --eval '%{_libdir}' >"$root/etc/ld.so.conf.d/rpm.conf"
    dnf_in_root install "$({
        { rpms release && rpms debug; } | xargs -d '\n' rpm -qp --requires | grep -Ev 'weft|^rpmlib' |
            sort -u | sed 's/ [<>]= / = /; s/^/Provides: /'
        printf '%s\n' %description %files
    } | stand_in system 1)"
    system_paths >"$scratch/clean"
}

core_needs_no_rdma() {
    absent -E 'ibverbs|rdma|mlx5|numa' <<<"$(files_of release '' tools | xargs -d '\n' rpm -qp --requires)"
    refuses 'nothing provides' dnf_in_root install "$(files_of release tools)"
}

# An earlier weft-common with another weft.conf, which the operator has edited.
upgrade_keeps_the_edited_config() {
    dnf_in_root install "$(printf '%s\n' %description %install 'mkdir -p %{buildroot}/etc' \
        'echo "#close_timeout = 1s" >%{buildroot}/etc/weft.conf' %files '%config(noreplace) /etc/weft.conf' |
        stand_in weft-common 0)"
    echo 'close_timeout = 17s' >"$root/etc/weft.conf"
    install release '' tools
    config_is_edited
    cmp "$source/contrib/weft.conf" "$root/etc/weft.conf.rpmnew"
    rm "$root/etc/weft.conf.rpmnew"
}

core_and_tools_run() {
    weft_is weft weft-common weft-tools
    runs release shm tcp
}

a_plugins_package_is_enough() {
    install release rdma
    runs release rc rdmacm shm tcp ud
    install release dc memhooks libfabric openmpi devel
    runs release dc rc rdmacm shm tcp ud
}

library_alone_swaps_to_debug_and_back() {
    refuses 'conflicts with' rpm --root "$root" --install "$(files_of debug '')"
    install debug ''
    weft_is weft-debug weft-{common,dc,devel,libfabric,memhooks,openmpi,rdma,tools}
    runs debug dc rc rdmacm shm tcp ud
    install release ''
    runs release dc rc rdmacm shm tcp ud
    config_is_edited
}

everything_swaps_to_debug_and_back() {
    install debug '' dc devel libfabric memhooks openmpi rdma tools
    weft_is weft-common weft-debug weft-debug-{dc,devel,libfabric,memhooks,openmpi,rdma,tools}
    runs debug dc rc rdmacm shm tcp ud
    config_is_edited
    install release '' dc devel libfabric memhooks openmpi rdma tools
    weft_is weft weft-{common,dc,devel,libfabric,memhooks,openmpi,rdma,tools}
    runs release dc rc rdmacm shm tcp ud
    config_is_edited
}

erasing_leaves_only_the_edited_config() {
    dnf_in_root remove 'weft*'
    weft_is ''
    same "files that are left" etc/weft.conf.rpmsave "$(system_paths | comm -13 "$scratch/clean" - | grep weft)"
    absent -a weft "$root/etc/ld.so.cache"
}

require builds buildrpm.sh
for flavor in release debug; do
    try rpmlint_accepts $flavor
    try source_rpm_is_of_its_flavor $flavor
    try files_are_fit $flavor
done
try flavors_have_the_same_files_and_symbols
require scratch_root
try core_needs_no_rdma
require upgrade_keeps_the_edited_config
try core_and_tools_run
try a_plugins_package_is_enough
try library_alone_swaps_to_debug_and_back
try everything_swaps_to_debug_and_back
try erasing_leaves_only_the_edited_config
((failures == 0))
