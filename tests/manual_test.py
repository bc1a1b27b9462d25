"""Runs the manual's sessions: every `console` block with a shell, and every `pycon` block."""

import contextlib
import doctest
import os
import re
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from programs import PATIENCE, WithDemo

TUTORIAL = Path("docs/tutorial.md")
PAGES = sorted({Path("README.md"), *Path("docs").glob("*.md")} - {TUTORIAL})


def blocks(language, pages):
    pattern = rf"^```{language}\n(.*?)^```"
    return [block for page in pages for block in re.findall(pattern, page.read_text(), re.M | re.S)]


def end_group(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


class Manual(WithDemo):
    def type_in(self, command):
        """What it prints. Whatever it leaves in the background runs until the test ends."""
        with tempfile.TemporaryFile("w+") as screen:
            shell = self.start(
                "bash", "-c", command, stdout=screen, stderr=screen, start_new_session=True
            )
            self.addCleanup(end_group, shell)
            shell.wait(3 * PATIENCE)
            screen.seek(0)
            return screen.read()

    def check_console_sessions(self, pages):
        steps = [
            step
            for block in blocks("console", pages)
            for step in re.findall(r"^\$ (.*\n(?:> .*\n)*)((?:[^$].*\n|\n)*)", block, re.M)
        ]
        self.assertGreater(len(steps), 5)
        for command, shown in steps:
            printed = self.type_in(command.replace("\n> ", "\n"))
            with self.subTest(command):
                flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
                self.assertTrue(
                    doctest.OutputChecker().check_output(shown, printed, flags), printed
                )

    def test_console_sessions_print_what_they_show(self):
        self.check_console_sessions(PAGES)

    def test_the_tutorial_works_against_an_installation(self):
        prefix = self.folder / "prefix"
        subprocess.run(["tools/install.sh", prefix], env=os.environ | {"BUILT": "."}, check=True)
        os.environ["PKG_CONFIG_PATH"] = str(prefix / "lib/pkgconfig")
        os.environ["PATH"] = f"{prefix}/bin:{os.environ['PATH']}"
        for source in blocks("cpp", [TUTORIAL]):
            (self.folder / source.split()[1]).write_text(source)
        self.check_console_sessions([TUTORIAL])

    def test_python_sessions_print_what_they_show(self):
        text = "\n".join(blocks("pycon", PAGES))
        session = doctest.DocTestParser().get_doctest(text, {}, "the manual", None, 0)
        failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session)
        self.assertEqual(failed, 0)
        self.assertGreater(tried, 5)


if __name__ == "__main__":
    unittest.main()
