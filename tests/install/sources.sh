# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Cases that build and install Weft into $prefix, from sources outside the checkout.

# recorded VARIABLE: its value in the build under test.
recorded() {
    sed -n "s/^$1 = //p" "${build:?}/Makefile"
}

# configure_as NAME OPTION...: goes into build/NAME of the sources beside $prefix, and configures it.
configure_as() {
    mkdir -p "../source/build/$1"
    cd "../source/build/$1" || exit
    expect 0 ../../configure --enable-werror CC="$(recorded CC)" CXX="$(recorded CXX)" "${@:2}" \
        --prefix="${prefix:?}"
}

# Takes the options and the locale of the build under test, so that ccache has the objects. Then the
# sources go.
install_by_default() {
    local options=()
    eval "options=($("$build/config.status" --config))"
    configure_as default "${options[@]}"
    expect 0 env -u LC_ALL make -j"${jobs:?}"
    expect 0 make install
    cd "$prefix/.." || exit
    rm -rf source
    expect 0 "$prefix/bin/weft-info"
}

# unpack_tarball: into source/ beside $prefix.
unpack_tarball() {
    local tarball=${scratch:?}/weft.tar.gz
    if [ ! -e "$tarball" ]; then
        expect 0 make -C "$build" dist
        mv "$build/weft-$(recorded VERSION).tar.gz" "$tarball"
    fi
    mkdir ../source
    tar -C ../source --strip-components=1 -xf "$tarball"
}

installs_from_the_build() {
    local installed
    installed=$(recorded prefix)
    [[ $installed == "$build"/?* ]] || fail "configure $build with a --prefix inside it"
    rm -rf "$installed"
    expect 0 make -j"$jobs" -C "$build" install
    ln -s "$installed" "$prefix"
}

installs_from_the_tarball() {
    unpack_tarball
    install_by_default
}

installs_from_a_clone() {
    [ -e "${top:?}/.git" ] || skip "these sources are not a git checkout"
    expect 0 git clone "file://$top" ../source
    expect 0 ../source/autogen.sh
    install_by_default
}

installs_without_shared_libraries() {
    unpack_tarball
    configure_as static --disable-shared --enable-static --with-builtin-plugins=all \
        --enable-unity CFLAGS=-O0 CXXFLAGS=-O0
    expect 0 make -j"$jobs" install bin_PROGRAMS=weft-info noinst_PROGRAMS=
    [ -z "$(find "$prefix" -name '*.so*')" ] || fail "there are shared libraries"
    expect 0 "$prefix/bin/weft-info" --json
    json '.plugins | length >= 2 and all(.builtin)'
}

# As docs/static.md has it.
installs_small() {
    unpack_tarball
    configure_as small --disable-shared --enable-static --with-builtin-plugins=shm,tcp \
        --enable-unity CXXFLAGS='-Os -flto'
    expect 0 make -j"$jobs" install bin_PROGRAMS= noinst_PROGRAMS=
}
