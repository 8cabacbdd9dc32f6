# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Cases on the installed C headers.

# strictly STATUS COMPILER ARGUMENT...
strictly() {
    expect "$@" -Wall -Wextra -Wpedantic -Werror -fsyntax-only "-I${prefix:?}/include"
}

each_c_header_compiles_alone() {
    local header
    for header in "${top:?}"/include/weft/{,api/}*.h; do
        echo "#include <${header#"$top/include/"}>" >alone.c
        strictly 0 cc -std=c11 alone.c
        strictly 0 c++ -std=c++11 -x c++ alone.c
    done
}

weft_h_includes_every_topic() {
    local header
    for header in "$top"/include/weft/api/*.h; do
        has "$prefix/include/weft/weft.h" "^#include <weft/api/${header##*/}>"
    done
}

versions_compare_in_the_preprocessor() {
    cat >version.c <<EOT
#include <weft/weft.h>
#if WEFT_API_VERSION != WEFT_MAKE_VERSION($(pkg-config --modversion weft | tr . ,)) || \\
    WEFT_MAKE_VERSION(1, 0, 0) <= WEFT_MAKE_VERSION(0, 999, 999)
#error
#endif
EOT
    strictly 0 cc version.c
}

a_deprecated_call_warns_unless_allowed() {
    cat >old.c <<EOT
#include <weft/weft.h>
WEFT_DEPRECATED("use weft_new") WEFT_API int weft_old(void);
int main(void) { return weft_old(); }
EOT
    strictly 1 cc old.c
    has err 'deprecated: use weft_new'
    strictly 0 cc -DWEFT_ALLOW_DEPRECATED old.c
}
