# SPDX-License-Identifier: BSD-3-Clause
"""Holds the manual against the sources. Runs the check that is named, or else lists them."""
import json
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/*.md")), *sorted(TOP.glob("examples/**/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# A fragment may use these without including them.
PRELUDES = {
    "c": "#include <stdio.h>\n#include <stdlib.h>\n"
    "#include <weft/memhooks.h>\n#include <weft/weft.h>\n",
    "cpp": "#include <iostream>\n#include <unordered_map>\n"
    "#include <weft/weft.hpp>\nusing namespace std::chrono_literals;\n",
}
COMPILERS = {"c": "cc -std=c11", "cpp": "c++ -std=c++20"}
WARNINGS = "-Wall -Wextra -Werror -Wno-missing-field-initializers -Wno-unused-parameter"

Faults = Iterator[str]


def read(name: str | Path) -> str:
    return (TOP / name).read_text(encoding="utf-8")


def read_all(*patterns: str) -> str:
    return "\n".join(read(path) for pattern in patterns for path in TOP.glob(pattern))


def rows(page: str) -> list[list[str]]:
    return [line[2:-2].split(" | ") for line in read(page).splitlines() if line.startswith("| ")]


def defaults() -> dict[str, str]:
    entries = re.findall(r"^#([a-z]\w*) = ?(.*)", read("contrib/weft.conf"), re.MULTILINE)
    return {"WEFT_" + name.upper(): value for name, value in entries}


def at_least(count: int, found: int, what: str) -> Faults:
    """Keeps a check from passing because it no longer finds anything to check."""
    if found < count:
        yield f"found only {found} {what}"


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_lead_somewhere() -> Faults:
    reached = {TOP / "README.md"}
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", BLOCK.sub("", read(page))):
            name, _, anchor = link.partition("#")
            target = (page.parent / name).resolve() if name else page
            reached |= {target} - {page}
            if not target.exists() or (anchor and anchor not in anchors(target)):
                yield f"{page}: {link} does not exist"
    yield from (f"{page}: no page links to it" for page in PAGES if page not in reached)


def names_exist() -> Faults:
    name = r"\b(?:weft|WEFT)_\w+"
    code = read_all("include/**/*.h*", "src/**/*.[ch]*", "examples/plugin/*.c", "contrib/*.sh",
                    "tests/**/*.sh", "tests/harness/*.cpp", "cmake/*.in", "bench/**/*.py")
    known = {*re.findall(name, code), *defaults(), "WEFT_NAME", "WEFT_SEQPACKET_EAGER_LIMIT"}
    for page in PAGES:
        for used in sorted(set(re.findall(name, read(page))) - known):
            if not (used.endswith("_") and any(each.startswith(used) for each in known)):
                yield f"{page}: there is no {used}"


def quoted_messages_are_real() -> Faults:
    """A row that starts with a phrase in backticks quotes messages; an ellipsis is a gap."""
    sources = re.sub(r'"\s*\n\s*"', "", read_all("src/**/*.[ch]pp")).replace('\\"', '"')
    quotes = [quote.strip() for row in rows("docs/troubleshooting.md") if row[0].startswith("`")
              for _, quote in re.findall(r"(`+)(.+?)\1", row[0]) if " " in quote]
    yield from at_least(20, len(quotes), "messages")
    for quote in quotes:
        if not re.search(".*".join(map(re.escape, quote.split("…"))), sources):
            yield f"no message says: {quote}"


def named_limits_are_true() -> Faults:
    headers = read_all("include/weft/api/*.h")
    macros = dict(re.findall(r"#define (WEFT_MAX_\w+) (\d+)", headers))
    stated = {row[2].strip("`"): row[1] for row in rows("docs/limits.md")
              if re.fullmatch(r"`WEFT_\w+`", row[2]) and len(row) == 4}
    true = defaults() | macros
    for name in {*stated, *macros}:
        if stated.get(name) != true[name]:
            yield f"{name} is {true[name]}, not {stated.get(name)}"


def wire_tables_are_true() -> Faults:
    source = read("src/core/endpoint/wire.hpp")
    declared: set[tuple[str, str]] = set()
    for body in re.findall(r"enum class (?:Type|Field) .*?{(.*?)};", source, re.DOTALL):
        number = 0
        for name, given in re.findall(r"^ +(\w+)(?: = (\d+))?,", body, re.MULTILINE):
            number = int(given or number + 1)
            declared.add((str(number), f"`{name}`"))
    table = rows("docs/wire.md")
    stated = {(row[0], row[1]) for row in table if row[0].isdigit() and len(row) > 2}
    yield from at_least(30, len(declared), "frames and fields")
    yield from (f"wire.md and wire.hpp differ on {entry}" for entry in declared ^ stated)
    for name, size in (row[:2] for row in table if row[1].isdigit()):
        if f"sizeof({name}) == {size}" not in source:
            yield f"{name} does not have {size} bytes"


def blocks(language: str) -> Iterator[tuple[Path, int, str]]:
    """Each block's page, first line and text."""
    for page in PAGES:
        text = read(page)
        for block in BLOCK.finditer(text):
            if block[1] == language:
                yield page, text.count("\n", 0, block.start(2)) + 1, block[2]


def run(command: str, output: str | None = None, directory: str = ".") -> Faults:
    done = subprocess.run(["timeout", "120", "bash", "-ec", command], cwd=directory, text=True,
                          capture_output=True, check=False)
    if done.returncode != 0 or output not in (None, done.stdout):
        yield f"{command}\nended with {done.returncode}, and printed:\n{done.stdout}{done.stderr}"


def code_compiles_and_programs_run() -> Faults:
    """The fragments of a language are compiled together, since the headers take the time."""
    programs = 0
    for language, compiler in COMPILERS.items():
        fragments = ""
        for page, line, text in blocks(language):
            located = f'#line {line} "{page}"\n{text}'
            if "int main(" not in text:
                fragments += located
                continue
            programs += 1
            Path(f"program.{language}").write_text(located, encoding="utf-8")
            yield from run(f"{compiler} {WARNINGS} program.{language} -o program "
                           "$(pkg-config --cflags --libs weft) && ./program")
        yield from at_least(1, len(fragments), f"fragments of {language}")
        Path(f"fragments.{language}").write_text(PRELUDES[language] + fragments, encoding="utf-8")
        yield from run(f"{compiler} {WARNINGS} -fsyntax-only fragments.{language} "
                       "$(pkg-config --cflags weft)")
    yield from at_least(1, programs, "programs")


def sessions_print_what_they_show() -> Faults:
    """A `console` block runs in a copy of examples/. Other commands install or need hosts."""
    shutil.copytree(TOP / "examples", "examples")
    sessions = [text.splitlines(keepends=True) for _, _, text in blocks("console")]
    yield from at_least(3, len(sessions), "sessions")
    for lines in sessions:
        commands = "".join(line[2:] for line in lines if line.startswith("$ "))
        output = "".join(line for line in lines if not line.startswith("$ "))
        yield from run(commands, output, "examples")


def other_blocks_parse() -> Faults:
    for _, _, text in blocks("sh"):
        yield from run(f"bash -nc {shlex.quote(text)}")
    for _, _, text in blocks("json"):
        json.loads(text)
    for _, _, text in blocks("ini"):
        Path("example.conf").write_text(text, encoding="utf-8")
        yield from run("WEFT_CONFIG=example.conf WEFT_LOG_FILE= WEFT_LOG_LEVEL=warn "
                       "$(pkg-config --variable=prefix weft)/bin/weft-info 2>&1 >/dev/null", "")


CHECKS: dict[str, Callable[[], Faults]] = {
    check.__name__: check
    for check in (links_lead_somewhere, names_exist, quoted_messages_are_real,
                  named_limits_are_true, wire_tables_are_true, code_compiles_and_programs_run,
                  sessions_print_what_they_show, other_blocks_parse)
}

if __name__ == "__main__":
    if len(sys.argv) == 1:
        print(*CHECKS, sep="\n")
    else:
        sys.exit("\n".join(CHECKS[sys.argv[1]]()) or 0)
