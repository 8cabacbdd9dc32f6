#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# One step of a platform's check, in its build directory: configure, build or test.
#
# usage: build.sh configure SOURCE [OPTION...] | build SCOPE | test SCOPE
# SCOPE is `all`, `programs` (what needs no shell or compiler, run through launch.sh) or `examples`.
# shellcheck disable=SC2016 # Single quotes hold text for make.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
make=(make -s -k -j"${JOBS:-$(nproc)}")

# value TEXT: what make expands it to.
value() {
    make -s --no-print-directory --eval "value: ; @echo $1" value
}

programs() {
    value '$(filter-out %.sh $(addprefix tests/,adapters/% network/% rdma/% sim/%),$(TESTS))'
}

step_configure() {
    local source=$1 cache=
    command -v ccache >/dev/null && cache='ccache '
    [ -x "$source/configure" ] || "$source/autogen.sh"
    set -- --enable-unity --enable-werror CFLAGS=-O0 CXXFLAGS=-O0 \
        CC="$cache${CC:-gcc}" CXX="$cache${CXX:-g++}" LDFLAGS="${LDFLAGS-}" "${@:2}"
    if [[ ! -f Makefile || $(cat options 2>/dev/null) != "$*" ]]; then
        "$source/configure" "$@" | sed -n '/^Weft /,$p' >summary
        echo "$*" >options
    fi
}

step_build() {
    local targets=(check TESTS=) expected
    "${make[@]}" Makefile # Or what remaking it prints would pass for a value.
    if [ "$1" = programs ]; then
        targets+=(check_PROGRAMS="$(programs) tests/portability/as_linux_4_18")
    elif [ "$1" = examples ]; then
        read -ra targets < <(value '$(plugin_LTLIBRARIES)')
        for expected in "$here"/../examples/expected/*.txt; do
            targets+=("examples/$(basename "$expected" .txt)")
        done
    fi
    "${make[@]}" "${targets[@]}"
}

step_test() {
    local tests=tests/examples/outputs.sh
    find . -name '*.trs' -delete
    if [ "$1" = all ]; then
        "${make[@]}" check
        return
    fi
    [ "$1" = examples ] || tests+=" $(programs)"
    WEFT_TEST_LAUNCHER=$here/launch.sh make -s -k check-TESTS check_PROGRAMS= check_LTLIBRARIES= \
        TESTS="$tests" AM_LOG_FLAGS='$(if $(filter %.sh,$<),,$(WEFT_TEST_LAUNCHER))'
}

"step_$1" "${@:2}"
