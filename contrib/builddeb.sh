#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Builds the Debian packages from the tarball of `make dist`.
# shellcheck source=contrib/packaging.sh
. "$(dirname "$0")/packaging.sh"

prepare deb
cd "$work"
mv "$tarball" "weft_$version.orig.tar.gz"
tar -xf "weft_$version.orig.tar.gz"
cd "weft-$version"

packaged=$(dpkg-parsechangelog --show-field Version)
if [ "${packaged%-*}" != "$version" ]; then
    echo "debian/changelog is at $packaged; add an entry for $version-1" >&2
    exit 1
fi

read -ra profiles <<<"${DEB_BUILD_PROFILES-}"
options=(--no-sign "--jobs=$jobs")
profiles+=("${without[@]/#/pkg.weft.no}")
if [ -n "$flavor" ]; then
    # Both flavours have one source package, and may go into one directory.
    record=../weft-debug_${packaged}_$(dpkg-architecture --query DEB_HOST_ARCH)
    options+=(--build=binary "--changes-file=$record.changes" "--buildinfo-file=$record.buildinfo")
    profiles+=(pkg.weft.debug)
fi
DEB_BUILD_PROFILES=${profiles[*]} logged dpkg-buildpackage "${options[@]}"

cd ..
shopt -s nullglob
products=(./*.deb ./*.ddeb ./*.changes ./*.buildinfo)
[ -n "$flavor" ] || products+=(./*.dsc ./*.tar.*)
deliver "${products[@]}"
