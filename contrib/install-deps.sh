#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Installs the Debian packages that the named files of contrib/deps list; by default, build.txt's.
set -euo pipefail

lists=$(dirname "$0")/deps
architecture=$(dpkg --print-architecture 2>/dev/null || true)
packages=()
for group in "${@:-build}"; do
    if [ ! -f "$lists/$group.txt" ]; then
        echo "usage: $0 [GROUP...]" >&2
        echo "Groups: $(basename --suffix=.txt "$lists"/*.txt | paste -sd' ')" >&2
        exit 2
    fi
    while read -r package only; do
        if [[ $package == [a-z0-9]* && ($only != \[* || $only == *"$architecture"*) ]]; then
            packages+=("$package")
        fi
    done <"$lists/$group.txt"
done

if ! command -v apt-get >/dev/null; then
    echo "There is no apt here. Make sure that you have the likes of: ${packages[*]}" >&2
    exit 0
fi

missing=()
for package in "${packages[@]}"; do
    status=$(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null || true)
    [[ $status == installed* ]] || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
if [ "$(id -u)" != 0 ]; then
    if ! command -v sudo >/dev/null; then
        echo "As root, run: apt-get install ${missing[*]}" >&2
        exit 1
    fi
    apt=(sudo "${apt[@]}")
fi
echo "Installing ${missing[*]}"
# One unreachable source need not matter; if it does, the installation says so.
"${apt[@]}" update || true
"${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null
