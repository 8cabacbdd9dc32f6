# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# How each platform of run.sh is set up. A platform_NAME function ends with a skip or with check().
# shellcheck disable=SC2154,SC2034 # $source, $work, $build and $enter are run.sh's.

header_libraries=(libcli11-dev nlohmann-json3-dev)

need_packages() {
    command -v apt-get >/dev/null || skip "it is made from Debian's packages, and there is no apt"
    [ "$(uname -m)" = x86_64 ] || skip "it needs an x86-64 machine"
    "$source/contrib/install-deps.sh" "$@" || skip "the packages of $* could not be installed"
}

# unpack ARCHITECTURE TRIPLET PACKAGE...: into $work/packages, as the only libraries that configure
# finds. The machine's own packages and lists are left alone.
unpack() {
    local home=$work/packages deb
    local libraries=$home/usr/lib/$2
    local apt=(apt-get -qq -o "APT::Architecture=$1" -o "APT::Architectures=$1"
        -o "Dir::State::Lists=$home/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$home"
        -o Acquire::Languages=none -o APT::Sandbox::User=root)
    if [ "$(cat "$home/contents" 2>/dev/null)" != "$*" ]; then
        rm -rf "$home"
        mkdir -p "$home/lists/partial"
        "${apt[@]}" update 2>/dev/null || true
        (cd "$home" && "${apt[@]}" download "${@:3}") || skip "apt could not fetch ${*:3} for $1"
        for deb in "$home"/*.deb; do
            dpkg-deb --extract "$deb" "$home"
        done
        rm -rf "$home"/{lists,*.deb,*.bin} "$libraries"/*.la
        echo "$*" >"$home/contents"
    fi
    export PKG_CONFIG_LIBDIR=$libraries/pkgconfig:$home/usr/share/pkgconfig PKG_CONFIG_PATH=
    export CPPFLAGS="-isystem $home/usr/include" LDFLAGS="-L$libraries -Wl,-rpath,$libraries"
    sed -i -E "s#=/usr#=$home/usr#" "$libraries"/pkgconfig/*.pc "$home"/usr/share/pkgconfig/*.pc
}

# use_root SUITE UNWANTED: later steps run offline, on a copy of the sources, in a root that has the
# packages for building and testing, less those that match UNWANTED.
use_root() {
    local packages status=0 reason
    need_packages portability-full
    mapfile -t packages < <(awk '/^[a-z]/ { print $1 }' "$source/contrib/deps/build.txt")
    packages+=(ccache clang iproute2 libcmocka-dev libjemalloc2 nftables procps)
    mapfile -t packages < <(printf '%s\n' "${packages[@]}" | grep -Evx "$2")
    root=$(mktemp -d)
    trap 'rm -rf --one-file-system "$root"' EXIT
    reason=$("$source/tests/packaging/root.sh" make --suite "$1" "$root/root" "${packages[@]}") ||
        status=$?
    [ $status != 77 ] || skip "$reason"
    [ $status = 0 ] || exit 1
    build=$work/source/build/root
    mkdir -p "$build"
    list_sources | tar -C "$source" --null -T - -c | tar -C "$work/source" -x
    enter=("$source/tests/packaging/root.sh" run --offline --bind "$work" --bind "$CCACHE_DIR"
        "$root/root" env -C "$build" "CCACHE_DIR=$CCACHE_DIR" "CCACHE_BASEDIR=$work"
        "JOBS=${JOBS-}")
    source=$work/source
}

list_sources() {
    git -C "$source" ls-files -z --cached --others --exclude-standard 2>/dev/null ||
        find "$source" -path "$source/build" -prune -o -type f -printf '%P\0'
}

lacks_rdma_and_numa() {
    ! find "$root/root/usr" -name 'libibverbs*' -o -name 'librdmacm*' -o -name 'libnuma*' | grep . &&
        grep 'plugin rc .*rdma-core .* is missing' summary && grep 'libnuma .*missing' summary
}

has_every_plugin() {
    ! grep 'plugin .*left out' summary
}

# Debian 12 with Clang, and with no rdma-core, libnuma or libpmem.
platform_clang() {
    use_root bookworm 'ibverbs-.*|lib(ibverbs|rdmacm|numa|pmem)-dev'
    enter+=(CC=clang CXX=clang++)
    check all lacks_rdma_and_numa
}

# Debian 13 with its own GCC, Autotools and rdma-core.
platform_debian13() {
    use_root trixie clang
    check all has_every_plugin
}

is_for_arm64() {
    readelf -h .libs/libweft{,-shm,-tcp}.so | grep -c 'Machine: *AArch64' | grep -x 3
}

# use_arm64 GROUP...
use_arm64() {
    need_packages portability "$@"
    unpack arm64 aarch64-linux-gnu "${header_libraries[@]}" libfmt-dev libinih{1,-dev} \
        libltdl{7,-dev} libcmocka{0,-dev}
    export PLATFORM_LAUNCHER='qemu-aarch64 -L /usr/aarch64-linux-gnu' WEFT_TEST_EMULATED=1
}

platform_arm64() {
    use_arm64 portability-full
    export CC=aarch64-linux-gnu-gcc CXX=aarch64-linux-gnu-g++
    check programs is_for_arm64 --host=aarch64-linux-gnu
}

# The short form: Clang, arm64, and no rdma-core or libnuma to be found, all in one small build.
platform_arm64_clang() {
    use_arm64
    export CC='clang --target=aarch64-linux-gnu' CXX='clang++ --target=aarch64-linux-gnu'
    check examples is_for_arm64 --host=aarch64-linux-gnu
}

loads_glibc_2_28() {
    LD_TRACE_LOADED_OBJECTS=1 examples/hello | awk '$1 == "libc.so.6" { print $3 }' |
        xargs realpath | grep '/libc-2.28.so$' && has_every_plugin
}

# RHEL 8's glibc and kernel headers with GCC 11 and {fmt} 8, on what Linux 4.18 had.
platform_oldest() {
    local tools=$work/tools
    local glibc=$tools/x86_64-conda-linux-gnu/sysroot/lib64
    command -v micromamba >/dev/null || skip "it takes micromamba to fetch the old compiler"
    need_packages build
    "$source/tests/harness/conda.sh" "$tools" gxx_impl_linux-64=11 sysroot_linux-64=2.28 fmt=8 \
        libtool libnuma rdma-core || skip "micromamba could not fetch the old compiler"
    unpack amd64 x86_64-linux-gnu "${header_libraries[@]}" libinih{1,-dev} libcmocka{0,-dev}
    PKG_CONFIG_LIBDIR+=:$tools/lib/pkgconfig
    CPPFLAGS+=" -isystem $tools/include"
    LDFLAGS+=" -L$tools/lib -Wl,--disable-new-dtags,-rpath,$glibc,-rpath,$tools/lib"
    # This linker looks for a library's dependencies in the run path only below its system root.
    LDFLAGS+=" -Wl,-rpath-link,$glibc:$tools/lib:$work/packages/usr/lib/x86_64-linux-gnu"
    LDFLAGS+=" -Wl,--dynamic-linker=$glibc/ld-2.28.so"
    export CC=$tools/bin/x86_64-conda-linux-gnu-gcc CXX=$tools/bin/x86_64-conda-linux-gnu-g++
    export PLATFORM_LAUNCHER=$build/tests/portability/as_linux_4_18
    check programs loads_glibc_2_28
}
