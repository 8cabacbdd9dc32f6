# SPDX-License-Identifier: BSD-3-Clause
"""Programs get their words unchanged through any remote shell, and are never left running."""

import subprocess
import sys
from pathlib import Path, PurePosixPath

from support import Test
from weftbench.errors import RunError
from weftbench.hosts import Host

# As ssh does, it joins its arguments for a shell, and its death does not reach the program.
LIKE_SSH = ["sh", "-c", 'exec 3<&0; sh -c "$*" <&3 & wait $!', "ssh"]
ENDLESS = ["sh", "-c", "echo $$ >&2; exec sleep 600"]


def has_ended(pid: str) -> bool:
    try:
        return "zombie" in Path(f"/proc/{int(pid)}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


class HostTest(Test):
    def test_words_stay_words(self) -> None:
        word = "a b'\"$(exit 1)`x`;\n*\\ é"
        program = self.scratch / "a=b c"
        program.symlink_to("/bin/sh")
        for prefix in [list[str](), ["env"], LIKE_SSH]:
            said = Host(PurePosixPath(), prefix=prefix).run(
                [str(program), "-c", 'printf %s "$1$V"', "sh", word], {"V": word})
            self.assertEqual(said, word * 2)

    def test_a_failure_has_the_programs_last_words(self) -> None:
        failing = ["sh", "-c", "echo no route >&2; exit 3"]
        host = Host(PurePosixPath(), prefix=LIKE_SSH)
        self.assertRaisesRegex(RunError, "on the server .* status 3 / no route", host.run, failing)
        with host.start(failing) as process:
            self.assertRaisesRegex(RunError, "ended early", process.until, lambda: None)
        self.assertRaisesRegex(RunError, "cannot start",
                               Host(PurePosixPath(), prefix=["/no/ssh"]).run, ["true"])

    def test_a_program_that_hangs_times_out(self) -> None:
        self.assertRaisesRegex(RunError, "more than 0.05 s",
                               Host(PurePosixPath(), timeout=0.05).run, ENDLESS)

    def test_a_program_ends_with_its_block(self) -> None:
        with Host(PurePosixPath(), prefix=LIKE_SSH).start(ENDLESS) as process:
            pid = process.until(lambda: process.errors)
        self.assertTrue(has_ended(pid))

    def test_a_program_ends_if_the_tool_is_killed(self) -> None:
        script = (f"from weftbench.hosts import Host; p = Host('', prefix={LIKE_SSH})"
                  f".start({ENDLESS}); print(p.until(lambda: p.errors), flush=True); p.finish()")
        with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as tool:
            assert tool.stdout is not None
            pid = tool.stdout.readline().decode()
            ran = not has_ended(pid)
            tool.kill()
        self.assertTrue(ran)
        self.eventually(lambda: has_ended(pid))
