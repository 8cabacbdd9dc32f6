# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Cases that build the outside project with CMake, against a copy of the tree in another place.

builds_with_cmake_after_a_move() {
    local moved="$PWD/moved tree"
    cp -a "${prefix:?}/." "$moved"
    expect 0 cmake -S . -B by-cmake -DCMAKE_PREFIX_PATH="$moved" \
        -DWANTED="$(pkg-config --modversion weft)"
    expect 0 cmake --build by-cmake --parallel "${jobs:?}" --verbose
    ! grep -F "$(realpath "$prefix")/" out || fail "the build used the tree's first place"

    greets by-cmake/hello
    if [ -e "$moved/lib/libweft.so" ]; then
        loads_from "$moved/lib" by-cmake/probe
        uses_hooks by-cmake/probe
    fi

    rm -r "$moved"
    greets by-cmake/hello_mixed
    greets by-cmake/hello_static
    is_static by-cmake/hello_static
    uses_hooks by-cmake/probe_static
}

# finds STATUS ARGUMENTS: what find_package(Weft ARGUMENTS) makes of the tree.
finds() {
    rm -rf finder
    mkdir finder
    printf '%s\n' 'cmake_minimum_required(VERSION 3.19)' 'project(finder NONE)' \
        "find_package(Weft $2 REQUIRED PATHS \"$prefix\" NO_DEFAULT_PATH)" >finder/CMakeLists.txt
    expect "$1" cmake -S finder -B finder/build
}

cmake_checks_versions_and_components() {
    local major minor patch
    IFS=. read -r major minor patch < <(pkg-config --modversion weft)
    finds 0 "$major.$minor"
    finds 0 "$major.$minor.$patch EXACT"
    finds 0 "0...<$((major + 1))"
    finds 1 "0...<$major.$minor.$patch"
    finds 1 "$major.$minor.$((patch + 1))"
    finds 0 "$major.0"
    finds 1 "$((major + 1))"
    has err 'considered but not accepted'
    finds 0 'COMPONENTS weft_static memhooks OPTIONAL_COMPONENTS loom'
    finds 1 'COMPONENTS loom'
    has err 'has no Weft::loom'
}
