# SPDX-License-Identifier: BSD-3-Clause
# Given weft.conf, prints all-settings.md.
BEGIN {
    print "<!-- SPDX-License-Identifier: BSD-3-Clause -->"
    print "<!-- `make update-packaging` writes this page from the settings' declarations. -->"
    print "# All settings\n"
    print "[settings.md](settings.md) says how to give them, and how values are written."
}

/^### / {
    printf "\n## %s\n\n| Setting | Default | Meaning | Accepts |\n|---|---|---|---|\n", $2
    started = 1
}

/^# / && started {
    text = text " " substr($0, 3)
}

/^#[a-z]/ {
    value = NF > 2 ? "`" substr($0, index($0, "=") + 2) "` " : ""
    sub(/ such as 4096, 64K or 1\.5G| with a unit \([^)]*\)| \(also yes[^)]*\)/, "", text)
    sub(/\. Accepts /, " | ", text)
    sub(/\.$/, "", text)
    printf "| `WEFT_%s` | %s|%s |\n", toupper(substr($1, 2)), value, text
    text = ""
}
