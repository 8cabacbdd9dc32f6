#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Builds the source and binary RPMs from the tarball of `make dist`.
# shellcheck source=contrib/packaging.sh
. "$(dirname "$0")/packaging.sh"

prepare rpm

# The choices become the spec's defaults, so that the source RPM rebuilds into the same packages.
edits=(-e "s/@VERSION@/$version/g")
[ -z "$flavor" ] || edits+=(-e 's/^%bcond_with debug$/%bcond_without debug/')
for adapter in "${without[@]}"; do
    edits+=(-e "s/^%bcond_without $adapter\$/%bcond_with $adapter/")
done
spec=$work/weft$flavor.spec
tar -xOf "$tarball" "weft-$version/contrib/weft.spec.in" | sed "${edits[@]}" >"$spec"

options=(--define "_topdir $work" --define "_sourcedir $work" --define "_smp_build_ncpus $jobs")
[ -n "$(rpm --eval '%{?packager}')" ] ||
    options+=(--define "packager $(sed -n 's/^Maintainer: //p' debian/control)")
# On Debian and its like, RPM knows neither what is installed nor how to harden it.
if command -v dpkg-buildflags >/dev/null && ! rpm --query --quiet rpm 2>/dev/null; then
    options+=(--nodeps)
    eval "$(DEB_BUILD_PATH=$work/BUILD/weft-$version \
        DEB_BUILD_MAINT_OPTIONS='hardening=+all optimize=-lto' dpkg-buildflags --export=sh)"
fi
logged rpmbuild -ba "${options[@]}" "$spec"

deliver "$work"/SRPMS/*.rpm "$work"/RPMS/*/*.rpm contrib/weft.rpmlintrc
