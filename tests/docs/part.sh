# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# The part `docs` of tests/install/run.sh: the manual is true of an installed Weft.

# shellcheck source=tests/docs/headers.sh
. "${top:?}/tests/docs/headers.sh"
# shellcheck source=tests/docs/reference.sh
. "$top/tests/docs/reference.sh"
# shellcheck source=tests/docs/outside.sh
. "$top/tests/docs/outside.sh"

# The check of pages.py that `claim` names.
holds() {
    python3 "$top/tests/docs/pages.py" "$claim"
}

part_docs() {
    local claim claims
    check docs each_c_header_compiles_alone
    check docs weft_h_includes_every_topic
    check docs versions_compare_in_the_preprocessor
    check docs a_deprecated_call_warns_unless_allowed
    check docs the_reference_has_every_call
    check docs every_call_type_and_macro_has_a_comment
    check docs the_store_builds
    check docs the_c_server_serves_both_clients
    check docs the_cpp_server_serves_both_clients
    check docs the_c_server_ends_well
    check docs the_cpp_server_ends_well
    check docs the_plugin_runs_the_examples
    claims=$(python3 "$top/tests/docs/pages.py")
    for claim in $claims; do
        check "docs/$claim" holds
    done
}
