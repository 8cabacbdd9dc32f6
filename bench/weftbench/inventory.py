# SPDX-License-Identifier: BSD-3-Clause
"""Asks a host for its hardware, and for the versions and settings of what will be measured."""

import json
import shlex

from .errors import RunError, UsageError
from .hosts import Host
from .results import Facts

SYSTEM = {
    "cpu": "lscpu | sed -n 's/^Model name: *//p' | sort -u",
    "cpus": "getconf _NPROCESSORS_ONLN",
    "caches": r"lscpu | sed -n 's/^\(L[123][di]*\) cache: */\1 /p'",
    "hypervisor": "lscpu | sed -n 's/^Hypervisor vendor: *//p'",
    "governor": "cat /sys/devices/system/cpu/cpu0/cpufreq/scaling_governor",
    "memory": "awk '/^MemTotal/ { printf \"%.0f GiB\", $2 / 1048576 }' /proc/meminfo",
    "adapters": "for d in /sys/class/infiniband/*; do test -d $d &&"
                " echo ${d##*/} $(cat $d/hca_type $d/fw_ver $d/ports/*/rate); done",
    "kernel": "uname -srm",
    "system": '. /etc/os-release && echo "$PRETTY_NAME"',
    "settings": "env | grep -E '^(WEFT|UCX|FI)_' | sort",
}


def _software(host: Host) -> dict[str, str]:
    """A program is installed if its entry prints something."""
    build = shlex.quote(str(host.build))
    ucx_info = str(host.ucx / "bin/ucx_info") if host.ucx else "ucx_info"
    libraries = [f"{name}={value}" for name, value in host.ucx_libraries.items()]
    version = r"grep -Eo '[0-9]+\.[0-9]+\.[0-9]+' | head -n 1"
    return {
        "weft-perf": f"{shlex.quote(host.weft_perf)} --version | {version}",
        "commit": f"git -C {build} describe --always --dirty",
        "configured": f"{build}/config.status --config",
        "library": f"cat {build}/.libs/libweft*.so | cksum",
        "bench/growth": f"test -x {build}/bench/growth && echo built",
        "bench/bare": f"test -x {build}/bench/bare && echo built",
        "bench/ucx": f"{shlex.join(['env', *libraries])} {build}/bench/ucx version | {version}",
        "ucx_perftest": f"command -v {shlex.quote(host.ucx_perftest)} >/dev/null &&"
                        f" {shlex.quote(ucx_info)} -v | {version}",
        "fi_pingpong": f"command -v fi_pingpong >/dev/null && fi_info --version | {version}",
    }


def _transports(host: Host) -> str:
    try:
        plugins = json.loads(host.run([str(host.build / "weft-info"), "--json"],
                                      {"WEFT_TRANSPORTS": "all"}))["plugins"]
        return " ".join(plugin["name"] for plugin in plugins if plugin["selected"])
    except (ValueError, KeyError, TypeError) as error:
        raise RunError(f"weft-info printed something else than its JSON: {error}") from error


def take_inventory(host: Host) -> Facts:
    questions = {**SYSTEM, **_software(host)}
    script = "".join(f"printf '\\0'; ({command}) 2>/dev/null\n" for command in questions.values())
    answers = host.run(["sh", "-c", script + ":"], {"LC_ALL": "C"}).split("\0")[1:]
    facts = {name: ", ".join(answer.strip().splitlines())
             for name, answer in zip(questions, answers) if answer.strip()}
    where = "the server" if host.prefix else "this host"
    if "weft-perf" not in facts:
        raise UsageError(f"{host.weft_perf} does not run on {where}: run make, and name the build "
                         f"directory with --{'remote-' if host.prefix else ''}build")
    if host.ucx and "ucx_perftest" not in facts:
        raise UsageError(f"{host.ucx_perftest} does not run on {where}")
    return {**facts, "transports": _transports(host)}
