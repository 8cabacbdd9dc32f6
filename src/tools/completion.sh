# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Bash completion for Weft's tools. The options and their choices come from the tool's own --help.

_weft_tool() {
    local current=$2 previous=$3 name value words=
    # Bash splits --test=tag into three words.
    if [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    while read -r name value _; do
        name=${name#-?,}
        if [[ $name == "$previous" && $value =~ \{(.*)\} ]]; then
            words=${BASH_REMATCH[1]//,/ }
            break
        elif [[ $name == "$previous" && $value =~ ^[A-Z:,]+(=|$) ]]; then
            words= # A number or an address.
            break
        fi
        words+=" $name"
    done < <("${1/#\~\//$HOME/}" --help 2>/dev/null | grep -E '^ +(-.,)?--[a-z]')
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current" || true)
}

complete -F _weft_tool weft-info weft-perf weft-io-demo
