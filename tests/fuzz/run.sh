#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Builds the fuzz targets with libFuzzer, ASan and UBSan under build/fuzz, and runs them.
set -euo pipefail
# shellcheck source=contrib/common.sh
. "$(dirname "$0")/../../contrib/common.sh"

corpus=$root/tests/fuzz/corpus
work=$root/build/fuzz
mapfile -t known < <(basename --suffix=.txt "$corpus"/*.txt)

usage() {
    cat <<EOF
usage: tests/fuzz/run.sh [--seconds N] [--keep] [TARGET...]
Runs each target for N seconds (600). Targets: ${known[*]}
--keep rewrites a target's corpus in the sources, with few inputs that reach all the same code.
EOF
}

build_targets() {
    local engine
    contrib/install-deps.sh build check fuzz
    engine=$(clang -print-file-name="libclang_rt.fuzzer_no_main-$(uname -m).a")
    [ -x configure ] || quietly ./autogen.sh
    [ -f "$work/Makefile" ] ||
        CC=clang CXX=clang++ configure fuzz --enable-debug --enable-unity \
            --with-sanitizers=address,undefined,fuzzer-no-link --with-builtin-plugins=all \
            CFLAGS='-O1 -gline-tables-only' CXXFLAGS='-O1 -gline-tables-only'
    build fuzz tests/fuzz/targets FUZZ_LDFLAGS="-Wl,-u,LLVMFuzzerRunDriver,$engine"
}

# engine TARGET ARGUMENT...: no allocation may come near a length that a peer merely claims.
engine() {
    # The entropic schedule would take most of the time, as the core has so many features.
    local options='-max_len=512 -len_control=0 -entropic=0 -timeout=60 -malloc_limit_mb=32'
    WEFT_TEST_FUZZ="$options -artifact_prefix=$1- ${*:2}" \
        abs_top_builddir=$work UBSAN_OPTIONS=print_stacktrace=1 \
        ASAN_OPTIONS=malloc_context_size=8:quarantine_size_mb=16 tests/fuzz/targets "fuzz_$1"
}

unpack() {
    local line number=0
    mkdir -p "inputs/$1"
    while read -r line; do
        number=$((number + 1))
        [[ $line == '#'* ]] || basenc --decode --base16 <<<"${line^^}" >"inputs/$1/kept-$number"
    done <"$corpus/$1.txt"
}

# A merge starts other processes, which this program's main() cannot be. So it reads the inputs,
# shortest first, and keeps those that libFuzzer reports as reaching new code.
keep() {
    local file
    rm -rf "least/$1" && mkdir -p "least/$1"
    engine "$1" -runs=0 -use_counters=0 -shuffle=0 -prefer_small=1 "-features_dir=least/$1" \
        "inputs/$1" >>"$1.log" 2>&1
    {
        echo '# SPDX-License-Identifier: BSD-3-Clause'
        echo '# Scripts in hexadecimal, found by tests/fuzz/run.sh.'
        sha1sum "inputs/$1"/* | sort --unique --key=1,1 | while read -r sum file; do
            [ ! -e "least/$1/$sum" ] || { basenc --base16 --wrap=0 "$file" && echo; }
        done | tr A-F a-f | sort
    } >"$corpus/$1.txt"
}

seconds=600 keeps='' targets=()
while (($# > 0)); do
    if [ "$1" = --seconds ]; then
        seconds=${2:?}
        shift
    elif [ "$1" = --keep ]; then
        keeps=1
    elif [ -f "$corpus/$1.txt" ]; then
        targets+=("$1")
    else
        usage >&2
        exit 2
    fi
    shift
done
((${#targets[@]} > 0)) || targets=("${known[@]}")

build_targets
cd "$work"
status=0
for target in "${targets[@]}"; do
    echo "[ RUN      ] $target"
    unpack "$target"
    if engine "$target" "-max_total_time=$seconds" "inputs/$target" >"$target.log" 2>&1 &&
        grep -a '^#.*DONE' "$target.log"; then
        [ -z "$keeps" ] || keep "$target"
        echo "[       OK ] $target"
    else
        grep -av '^#[0-9]' "$target.log" | tail -n 80
        echo "[  FAILED  ] $target; its input is in $work"
        status=1
    fi
done
exit $status
