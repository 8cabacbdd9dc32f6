# SPDX-License-Identifier: BSD-3-Clause
# Given weft.conf and then its page's source, prints the source with the settings filled in.
function escaped(text) {
    gsub(/[_*]/, "\\\\&", text)
    return text
}

NR == FNR {
    if (/^### /) {
        settings = settings "## " $2 "\n\n"
    } else if (/^# / && settings != "") {
        meaning = meaning " " substr($0, 3)
    } else if (/^#[a-z]/) {
        name = substr($1, 2)
        value = NF > 2 ? " = " escaped(substr($0, index($0, "=") + 2)) : ""
        settings = settings "*" escaped(name) "*" value "\n\t" escaped(substr(meaning, 2)) "\n\n"
        meaning = ""
    }
    next
}

/^@SETTINGS@$/ {
    printf "%s", settings
    next
}

{
    if (at = index($0, "@SYSCONFDIR@")) {
        $0 = substr($0, 1, at - 1) escaped(directory) substr($0, at + length("@SYSCONFDIR@"))
    }
    print
}
