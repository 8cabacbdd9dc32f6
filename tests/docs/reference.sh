# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Cases on the reference that Doxygen makes from the headers.

# run_doxygen OPTION...: on the headers in ./include, as docs/Doxyfile says but for the options.
run_doxygen() {
    printf '%s\n' "@INCLUDE = ${top:?}/docs/Doxyfile" "$@" >Doxyfile
    expect 0 doxygen
}

# Prints what lacks a comment in the C headers. A struct's field may speak for itself.
undocumented() {
    run_doxygen EXTRACT_ALL=NO 'FILE_PATTERNS=*.h' GENERATE_HTML=NO GENERATE_XML=YES
    grep -v '(variable) of struct .* is not documented' err
}

the_reference_has_every_call() {
    local call
    cp -r "${prefix:?}/include" .
    run_doxygen
    [ ! -s err ] || fail "Doxygen warned"
    has reference/index.html 'The rules here hold for every call'
    has reference/classweft_1_1Worker.html '>listen'
    cat reference/*_8h.html | grep -Eo '>weft_\w+\(\)</h2>' | grep -Eo 'weft_\w+' >documented
    nm -D --defined-only "$prefix/lib/libweft.so" | grep -Eo ' T weft_\w+' | cut -c4- >exported
    has exported '^weft_tag_send$'
    while read -r call; do
        has documented "^$call$"
    done <exported
}

every_call_type_and_macro_has_a_comment() {
    cp -r "$prefix/include" .
    printf '/** @file */\n\nWEFT_API void weft_planted(void);\n' >include/weft/planted.h
    undocumented >missing
    has missing 'weft_planted.* is not documented'
    ! grep -v weft_planted missing || fail "the headers lack these comments"
}
