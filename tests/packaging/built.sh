# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# What the tests of DEBs and RPMs share: building both flavours, and what holds for either format.
# shellcheck source=tests/packaging/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# The script's argument names a directory that already has release/ and debug/.
given=${1-}
format=$(basename "$0" .sh)
packages=$(realpath -m "${given:-$source/build/packages/$format}")
root=$scratch/root
root_sh=$source/tests/packaging/root.sh

# builds SCRIPT: as users do, but with line tables for debug information. Both formats get the same
# flags, so that ccache compiles each flavour once.
builds() {
    if [ -z "$given" ]; then
        rm -rf "$packages"
        export PATH=/usr/lib/ccache:$PATH DEB_CFLAGS_APPEND=-g1 DEB_CXXFLAGS_APPEND=-g1
        export CCACHE_SLOPPINESS=locale,include_file_mtime,include_file_ctime CCACHE_NOHASHDIR=1
        "$source/contrib/$1" --output "$packages/release"
        same "optimization of the core" -O2 "$(grep -m1 -e '-c src/core/unit-endpoint.cpp' \
            "$source/build/$format/build.log" | grep -Eo -e ' -O\w*' | tail -n 1 | tr -d ' ')"
        "$source/contrib/$1" --debug --output "$packages/debug"
    fi
    ls "$packages"/{release,debug}/weft-common*
}

# inside COMMAND...: in the root, with no network but its own loopback.
inside() {
    "$root_sh" run --offline "$root" env --chdir=/srv "$@"
}

# A clean root, with what the tests in debian/tests need.
make_root() {
    "$root_sh" make "$root" || exit
    cp -r "$source/debian/tests" "$source/examples" "$root/srv"
}

# files_are_fit FLAVOR: checks what the format's `unpack FLAVOR DIR` gives.
files_are_fit() {
    local file facts count=0
    unpack "$1" "$scratch/$1"
    cd "$scratch/$1"
    none "files with a build path" "$(grep -rlaE -e "$source" -e '/build/(deb|rpm)' --exclude='*.md' . || true)"
    none "pages with a build path" "$(find . -name '*.gz' -exec zgrep -lF "$source" {} + || true)"
    none "files that ask for a run path" "$(grep -rl --include='*.pc' --include='*.cmake' -e -rpath . || true)"
    while IFS= read -r file; do
        facts=$(readelf --wide --file-header --program-headers --sections --dynamic --dyn-syms "$file")
        grep -q 'Type: *DYN' <<<"$facts" || fail "$file is not position-independent"
        grep -q GNU_RELRO <<<"$facts" || fail "$file has no read-only relocations"
        grep -q 'FLAGS.*NOW' <<<"$facts" || fail "$file is bound lazily"
        grep -q 'GNU_STACK.* RW ' <<<"$facts" || fail "$file has an executable stack"
        grep -q __stack_chk_fail <<<"$facts" || fail "$file has no stack protector"
        grep -q gnu_debuglink <<<"$facts" || fail "$file has no separate debug symbols"
        none "$file" "$(grep -E 'RPATH|RUNPATH|TEXTREL|\.debug_info' <<<"$facts" || true)"
        count=$((count + 1))
    done < <(find . -type f \( -path '*/bin/*' -o -name '*.so*' \))
    same "number of programs, libraries and plugins" 14 "$count"
}

# abi FLAVOR
abi() {
    local file
    cd "$scratch/$1"
    find . ! -type d ! -path '*/doc/*' ! -path '*/lintian/*' ! -path '*/licenses/*' ! -path '*/.build-id/*' | sort
    for file in $(find . -type f -name '*.so*' ! -name 'libweftverbs*' | sort); do
        nm -D --defined-only --format=just-symbols "$file" | sed "s,^,$file ,"
    done
}

flavors_have_the_same_files_and_symbols() {
    same "debug flavour" "$(abi release)" "$(abi debug)"
}

# runs FLAVOR PLUGIN...: that flavour is installed with exactly those plugins, and its tools work.
runs() {
    local report traces
    report=$(inside weft-info --json)
    same flavour "$1" "$(jq -r .flavor <<<"$report")"
    inside weft-info | grep -Ex "Weft [0-9.]+ \($1\)"
    same plugins "${*:2}" "$(jq -r '[.plugins[].name] | sort | join(" ")' <<<"$report")"
    none "plugins that do not load" "$(jq '.plugins[].reason | select(test("cannot load"))' <<<"$report")"
    inside tests/tools.sh
    traces=$(inside WEFT_LOG_LEVEL=trace weft-perf --local --iterations 10 2>&1 | grep -c 'frame of type' || true)
    if [ "$1" = debug ]; then ((traces > 0)); else ((traces == 0)); fi
}

edit_config() {
    sed -i 's/^#close_timeout = .*/close_timeout = 17s/' "$root/etc/weft.conf"
    config_is_edited
}

config_is_edited() {
    same "edited setting" "17s file" "$(inside weft-info --config --json |
        jq -r '.settings[] | select(.name == "WEFT_CLOSE_TIMEOUT") | "\(.value) \(.origin)"')"
}

# Every path in the root that a package could own. Adding a group leaves backups, such as gshadow-.
system_paths() {
    (cd "$root" && find etc opt usr ! -path 'etc/*-' | sort)
}
