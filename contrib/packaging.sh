# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# What builddeb.sh and buildrpm.sh share: their options, their work directory and the tarball.
set -euo pipefail

usage() {
    cat <<USAGE
usage: $0 [--debug] [--without ADAPTER]... --output DIR
  --output DIR        where to put the packages
  --debug             build the flavour with assertions and tracing, under its own package names
  --without ADAPTER   leave out the package for libfabric or for openmpi
JOBS sets the number of parallel compilations.
USAGE
}

refuse() {
    echo "${0##*/}: $*" >&2
    usage >&2
    exit 2
}

# `flavor` is empty or -debug, as in the packages' names.
flavor='' output='' without=()
while [ $# -gt 0 ]; do
    case $1 in
    --debug) flavor=-debug ;;
    --without)
        [[ ${2-} =~ ^(libfabric|openmpi)$ ]] || refuse "--without needs libfabric or openmpi"
        without+=("$2") && shift
        ;;
    --output=*) output=${1#*=} ;;
    --output) output=${2-} && shift $(($# > 1)) ;;
    -h | --help) usage && exit ;;
    *) refuse "unknown argument: $1" ;;
    esac
    shift
done
[ -n "$output" ] || refuse "--output needs a directory"
mkdir -p -- "$output"
output=$(realpath -- "$output")
[ -w "$output" ] || refuse "cannot write to $output"

# shellcheck source=contrib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# prepare FORMAT: installs the tools, and leaves `tarball` of `version` in the empty directory `work`.
# Its path is the same each time, so that a compiler cache can help.
# shellcheck disable=SC2034
prepare() {
    local adapter from=$root groups=(build "$1")
    for adapter in libfabric openmpi; do
        [[ ${without[*]} == *$adapter* ]] || groups+=("$adapter")
    done
    contrib/install-deps.sh "${groups[@]}"

    work=$root/build/$1$flavor
    exec {lock}>"$work.lock"
    flock "$lock"
    rm -rf "$work"
    echo "Making the tarball"
    [ -x configure ] || quietly ./autogen.sh
    # Automake refuses a second build beside one in the tree.
    if [ ! -e config.status ]; then
        from=$work-dist
        configure "${from##*/}"
    fi
    quietly make -C "$from" dist
    version=$(sed -n 's/^VERSION = //p' "$from/Makefile")
    mkdir "$work"
    mv "$from/weft-$version.tar.gz" "$work"
    tarball=$work/weft-$version.tar.gz
}

# logged COMMAND...: keeps the output in the work directory, and shows its end after a failure.
logged() {
    echo "Building; the log is $work/build.log"
    "$@" >"$work/build.log" 2>&1 && return
    tail -n 60 "$work/build.log" >&2
    echo "Failed: $*" >&2
    return 1
}

# deliver FILE...
deliver() {
    cp -- "$@" "$output"
    echo "In $output:"
    printf '  %s\n' "${@##*/}"
}
