#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The packages' file lists and symbols, weft.conf, the manual pages and the completion all agree with
# what the build in $1 installs. No package is built.
# shellcheck source=tests/packaging/common.sh
. "$(dirname "$0")/common.sh"

build=$(realpath "${1:?usage: $0 BUILD}")
prefix=$(sed -n 's/^prefix = //p' "$build/Makefile")
tree=$scratch/staged$prefix
tools=(weft-info weft-perf weft-io-demo)
export WEFT_CONFIG=/dev/null LD_LIBRARY_PATH=$tree/lib PATH=$tree/bin:$PATH

make_staged() {
    MAKEFLAGS='' make -s -C "$build" DESTDIR="$scratch/staged" "$@"
}

installs() {
    make_staged -j"$(nproc)" install
    [ -e "$tree/lib/weft/libweft-dc.so" ] || skip "this build lacks the loadable RDMA plugins"
    [ -e "$tree/share/man/man5/weft.conf.5" ] || skip "this build lacks the manual pages"
}

generated_files_are_current() {
    local file
    "$source/contrib/update-packaging.sh" "$build" "$scratch/generated"
    for file in contrib/weft.conf docs/all-settings.md debian/libweft{,-memhooks}0.symbols; do
        diff -u "$source/$file" "$scratch/generated/$file" || fail "run make update-packaging"
    done
}

# Every entry is accepted once it is uncommented, and is the default.
config_holds_the_defaults() {
    sed -E 's/^#([a-z])/\1/' "$tree/etc/weft.conf" >"$scratch/weft.conf"
    WEFT_CONFIG=$scratch/weft.conf weft-info --config --json >"$scratch/settings" 2>"$scratch/log"
    none "warnings" "$(<"$scratch/log")"
    same "settings that the file does not set to their default" WEFT_CONFIG "$(jq -r '.settings[] |
        select(.value != .default or (.origin != "file" and .default != "")).name' "$scratch/settings")"
    WEFT_CONFIG=$tree/etc/weft.conf weft-info --config --json |
        jq -e '.settings | all(.origin != "file")'
}

config_page_has_every_setting() {
    same "settings" \
        "$(weft-info --config --json | jq -r '.settings[].name[5:] | ascii_downcase' | grep -vx config | sort)" \
        "$(sed -nE '/^\.SH SETTINGS/,/^\.SH SEE/s/^\\fB([a-z_]+)\\fR.*/\1/p' "$tree/share/man/man5/weft.conf.5" | sort)"
    tr -d '\\&' <"$tree/share/man/man5/weft.conf.5" | grep -Fx "$prefix/etc/weft.conf"
}

options_of() {
    "$1" --help | sed -nE 's/^  (-.,)?(--[a-z-]+).*/\2/p' | sort
}

page_has_the_tools_options() {
    local page=$source/docs/man/$1.1.scd choice option default
    grep -q "^.TH \"$1\"" "$tree/share/man/man1/$1.1"
    same "options" "$(options_of "$1")" \
        "$(sed -nE '/^# OPTIONS/,/^# [^O]/s/^(\*-.\*, )?\*(--[a-z-]+)\*.*/\2/p' "$page" | sort)"
    for choice in $("$1" --help | sed -n 's/.*TEXT:{\(.*\)}.*/\1/p' | tr , ' '); do
        grep -qF "*$choice*" "$page" || fail "the page lacks the choice $choice"
    done
    while read -r option default; do
        sed -n "/^\*$option\*/,/^\$/p" "$page" | tr '\n\t' ' ' | tr -s ' ' | grep -qF " $default by default" ||
            fail "the page does not give $default as the default of $option"
    done < <("$1" --help | sed -nE 's/^  (--[a-z-]+) [A-Z:]+=([^ ]+).*/\1 \2/p; s/^  (--[a-z-]+) .*\(default: ([0-9]+)\)$/\1 \2/p')
}

# offers WORD...: what completion offers for the last word of the command line.
offers() {
    local function
    # shellcheck source=src/tools/completion.sh
    . "$tree/share/bash-completion/completions/$1"
    function=$(complete -p "$1" | awk '{ print $3 }')
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    # Bash passes no word when the cursor follows an equals sign.
    "$function" "$1" "${COMP_WORDS[-1]#=}" "${COMP_WORDS[-2]}"
    printf '%s\n' "${COMPREPLY[@]}" | sort
}

completion_offers_options_and_choices() {
    local tool
    for tool in "${tools[@]}"; do
        same "options of $tool" "$(options_of "$tool")" "$(offers "$tool" --json '')"
    done
    same "completion" $'--connect\n--connections' "$(offers weft-io-demo --conn)"
    same "completion" $'tag_bw\ntag_lat' "$(offers weft-perf --test tag)"
    same "completion" $'tag_bw\ntag_lat' "$(offers weft-perf --test = tag)"
    same "completion" $'allocated\nregistered' "$(offers weft-perf --memory =)"
    same "completion" --validate "$(offers weft-perf --local --val)"
    same "completion" --seed "$(offers weft-io-demo --abrupt --see)"
    none "offers for a number" "$(offers weft-perf --size '')$(offers weft-io-demo --memory '')"
    none "offers for a list" "$(offers weft-perf --cpus '')"
}

# each_file_is_listed_once: standard input has a format's patterns, relative to the prefix. The
# adapters go where their hosts look, so only their names are compared.
each_file_is_listed_once() {
    local pattern found listed=
    cd "$tree"
    while read -r pattern; do
        if [[ $pattern == */@(libweft-fi|mca_btl_weft).so ]]; then
            listed+=$(find . -name "${pattern##*/}" -printf '%P\n')$'\n'
            continue
        fi
        found=$(compgen -G "$pattern") || fail "nothing is installed as $pattern"
        listed+=$(xargs -I{} find {} ! -type d <<<"$found")$'\n'
    done
    same "list of files" "$(find . ! -type d ! -name '*.la' ! -name libweftverbs.so -printf '%P\n' | sort)" \
        "$(grep . <<<"$listed" | sort)"
}

debs_list_each_file_once() {
    # shellcheck disable=SC2016
    sed '/ /d; s,^usr/,,; s,/${DEB_HOST_MULTIARCH},,' "$source"/debian/*.install | each_file_is_listed_once
}

rpms_list_each_file_once() {
    sed -nE '/^%files/,/^%changelog/ { s/^%config\(noreplace\) //; /^%\{/p }' "$source/contrib/weft.spec.in" |
        sed 's,%{_libdir},lib,; s,%{_bindir},bin,; s,%{_includedir},include,; s,%{_sysconfdir},etc,
            s,%{_datadir},share,; s,%{_mandir},share/man,; s,%{version},*,' | each_file_is_listed_once
}

packages_have_the_projects_version() {
    local version
    version=$(weft-info --json | jq -r .version)
    same "version in debian/changelog" "$version" "$(sed -n '1s/.*(\(.*\)-.*/\1/p' "$source/debian/changelog")"
    same "version in the spec's changelog" "$version" \
        "$(sed -n '/^%changelog/ { n; s/.* - \(.*\)-.*/\1/p }' "$source/contrib/weft.spec.in")"
}

scripts_refuse_wrong_usage() {
    local script arguments status
    for script in builddeb buildrpm; do
        "$source/contrib/$script.sh" --help | grep -F -- '--output DIR'
        for arguments in '' --debug --output '--output= --debug' "--output $scratch --release" \
            "--output $scratch --without ucx"; do
            status=0
            # shellcheck disable=SC2086
            "$source/contrib/$script.sh" $arguments || status=$?
            same "status of $script.sh $arguments" 2 "$status"
        done
    done
}

making_the_tarball_compiles_nothing() {
    make_staged --dry-run --debug=v distdir-am | grep '^ *Considering target' >"$scratch/targets"
    grep -F contrib "$scratch/targets"
    absent -E "\.l?o'" "$scratch/targets"
}

edited_config_outlasts_install_and_uninstall() {
    echo 'log_level = info' >>"$tree/etc/weft.conf"
    make_staged install-config uninstall
    same "files that are left" "$tree/etc/weft.conf" "$(find "$scratch/staged" ! -type d)"
    grep -x 'log_level = info' "$tree/etc/weft.conf"
    cp "$source/contrib/weft.conf" "$tree/etc"
    make_staged uninstall-config
    none "files that are left" "$(find "$scratch/staged" ! -type d)"
}

try scripts_refuse_wrong_usage
require installs
try generated_files_are_current
try config_holds_the_defaults
try config_page_has_every_setting
for tool in "${tools[@]}"; do
    try page_has_the_tools_options "$tool"
done
try completion_offers_options_and_choices
try debs_list_each_file_once
try rpms_list_each_file_once
try packages_have_the_projects_version
try making_the_tarball_compiles_nothing
try edited_config_outlasts_install_and_uninstall
((failures == 0))
