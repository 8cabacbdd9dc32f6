#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Installs Weft, and builds and runs an outside project against it.
here=$(cd "$(dirname "$0")" && pwd)
if [[ ! -e ${1-}/config.status ]]; then
    cat >&2 <<EOT
usage: tests/install/run.sh BUILD [PART...]
BUILD is a build directory that holds its own --prefix, as contrib/check.sh makes them. Parts:
  build      Installs BUILD itself
  appliance  The same, and boots examples/appliance
  docs       The same, and checks the manual and its examples
With WEFT_TEST_FULL=1 these run too, each with a build of its own:
  tarball    From \`make dist\`
  clone      From a clone of what is committed
  static     With --disable-shared
  small      The same with only shm and tcp, optimized for size
EOT
    exit 2
fi
abs_top_builddir=$(cd "$1" && pwd)
export abs_top_builddir
jobs=${JOBS:-$(nproc)}
parts=("${@:2}")
if ((${#parts[@]} == 0)); then
    parts=(build appliance docs)
    [ "${WEFT_TEST_FULL-}" != 1 ] || parts+=(tarball clone static small)
fi
if ! "$here/../../contrib/install-deps.sh" install-tests docs; then
    echo "skipped: the packages of contrib/deps/{install-tests,docs}.txt cannot be installed"
    exit 77
fi

# shellcheck source=tests/install/common.sh
. "$here/common.sh"
# shellcheck source=tests/install/sources.sh
. "$here/sources.sh"
# shellcheck source=tests/install/linking.sh
. "$here/linking.sh"
# shellcheck source=tests/install/cmake.sh
. "$here/cmake.sh"
# shellcheck source=tests/install/appliance.sh
. "$here/appliance.sh"
# shellcheck source=tests/docs/part.sh
. "$here/../docs/part.sh"

# check_archive PART
check_archive() {
    check "$1" links_static_with_pkg_config
    check "$1" the_archive_exports_only_the_api
    check "$1" the_archive_loads_nothing
    check "$1" survives_gc_sections_and_lto
    check "$1" weft_transports_chooses
    check "$1" builds_with_cmake_after_a_move
}

check_both_forms() {
    check "$1" links_shared_with_pkg_config
    check_archive "$1"
}

part_build() {
    local plugins
    read -ra plugins < <(recorded ARCHIVE_PLUGINS)
    check_both_forms build
    check build has_built_in "${plugins[@]}"
    check build the_archive_needs_no_iostreams
    check build keeps_apart_from_a_programs_fmt_and_inih
    check build finds_names_without_name_services
    check build cmake_checks_versions_and_components
}

part_small() {
    check_archive small
    check small has_built_in shm tcp
    check small an_absent_plugin_is_explained
    check small hello_is_smaller_than 1500000
}

# run PART INSTALLATION COMMAND...: enters the part's project, and goes on once Weft is installed.
run() {
    local before=$failures
    enter_project "$1"
    [ -e "$prefix" ] || check "$1" "$2"
    if ((failures == before)) && [ -e "$prefix" ]; then
        "${@:3}"
    fi
}

for part in "${parts[@]}"; do
    case $part in
    build) run build installs_from_the_build part_build ;;
    appliance) run build installs_from_the_build check build the_appliance_moves_data_over_soft_roce ;;
    docs) run build installs_from_the_build part_docs ;;
    tarball) run tarball installs_from_the_tarball check_both_forms tarball ;;
    clone) run clone installs_from_a_clone check_both_forms clone ;;
    static) run static installs_without_shared_libraries check_archive static ;;
    small) run small installs_small part_small ;;
    *) echo "There is no part $part." >&2 && exit 2 ;;
    esac
done
((failures == 0))
