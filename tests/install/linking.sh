# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Cases that build the outside project with pkg-config.

# link SOURCE PROGRAM PKG_CONFIG_ARGUMENTS [OPTION...]
link() {
    local flags compiler=(cc -Wall -Wextra -Werror)
    [[ $1 == *.c ]] || compiler=(c++ -std=c++20)
    # shellcheck disable=SC2086 # A list of words.
    expect 0 pkg-config --cflags --libs $3
    read -ra flags <out
    expect 0 "${compiler[@]}" "${@:4}" "$1" -o "$2" "${flags[@]}"
}

# link_static SOURCE PROGRAM MODULES [OPTION...]: only the libraries of RDMA may draw a warning.
link_static() {
    link "$1" "$2" "--static $3" -static "${@:4}"
    lacks err 'libweft|weft\.o|dlopen'
    grep -q libibverbs "$PKG_CONFIG_PATH/weft.pc" || lacks err .
    is_static "$2"
}

links_shared_with_pkg_config() {
    link hello.c hello weft
    greets ./hello
    link probe.c probe 'weft-memhooks weft'
    loads_from "$(realpath "${prefix:?}/lib")" ./probe
    uses_hooks ./probe
}

links_static_with_pkg_config() {
    link_static hello.c hello-static weft
    greets ./hello-static
}

the_archive_exports_only_the_api() {
    cat "$prefix"/include/weft/api/*.h | tr -d '\n' | grep -Eo 'WEFT_API [^(;#]*\(' |
        grep -Eo 'weft_\w+\($' | tr -d '(' | sort >declared
    has declared '^weft_context_create$'
    nm --extern-only --defined-only "$prefix/lib/libweft.a" | awk 'NF == 3 { print $3 }' | sort |
        diff declared - || fail "the exports differ from weft.h"
}

the_archive_loads_nothing() {
    expect 0 nm --undefined-only "$prefix/lib/libweft.a"
    has out ' socket$'
    lacks out ' (lt_dl.*|dl(m?open|sym|addr)|get(addr|name)info|gethostby.*)$'
    lacks "$PKG_CONFIG_PATH/weft.pc" 'ltdl|-ldl'
}

the_archive_needs_no_iostreams() {
    expect 0 nm --undefined-only --demangle "$prefix/lib/libweft.a"
    has out 'std::terminate'
    lacks out 'std::(locale|ios_base)'
}

# Leaves probe-static for the cases that follow.
survives_gc_sections_and_lto() {
    local options=(-O2 -flto -ffunction-sections -fdata-sections '-Wl,--gc-sections')
    link_static hello.c hello-lto weft "${options[@]}"
    greets ./hello-lto
    link_static probe.c probe-static 'weft weft-memhooks' "${options[@]}"
    uses_hooks ./probe-static
}

# has_built_in PLUGIN...
has_built_in() {
    expect 0 ./probe-static plugins
    [ "$(awk '$2 == "built-in" { print $1 }' out | sort)" = "$(printf '%s\n' "$@" | sort)" ] ||
        fail "the built-in plugins are not: $*"
}

weft_transports_chooses() {
    local transport
    for transport in shm tcp; do
        WEFT_TRANSPORTS=$transport expect 0 ./probe-static plugins
        [ "$(grep selected out)" = "$transport built-in selected" ] || fail "not only $transport"
        WEFT_TRANSPORTS=$transport greets ./hello-lto
    done
    WEFT_TRANSPORTS=pigeon expect 1 ./probe-static plugins
    has err pigeon
    WEFT_PLUGIN_PATH=$prefix/lib/weft expect 0 ./probe-static plugins
    has err 'a static build loads no plugins'
}

an_absent_plugin_is_explained() {
    WEFT_TRANSPORTS=rc expect 1 ./probe-static plugins
    has err 'link a libweft.a that was configured with rc built in'
}

keeps_apart_from_a_programs_fmt_and_inih() {
    link rival.cpp rival '--static weft' -static
    echo 'log_level = loud' >rival.conf
    WEFT_CONFIG=rival.conf expect 0 ./rival
    has out 'loud.*rival\.conf|rival\.conf.*loud'
    has out "^42 the rival's$"
}

finds_names_without_name_services() {
    command -v dnsmasq >/dev/null || skip "dnsmasq is missing (dnsmasq-base)"
    unshare --map-root-user --net --mount mount -t tmpfs none /etc ||
        skip "this needs user, network and mount namespaces"
    "${tests:?}/install/names.sh" "$PWD/probe-static"
}

hello_is_smaller_than() {
    link_static hello.c hello-small weft -Os -s -Wl,--gc-sections
    greets ./hello-small
    echo "hello.c takes $(stat -c %s hello-small) bytes"
    (($(stat -c %s hello-small) < $1)) || fail "that is not under $1"
}
