"""A broker and the demo service in a folder of their own, for tests that are written in Python."""

import contextlib
import doctest
import os
import re
import signal
import subprocess
import tempfile
import textwrap
import time
import unittest
from pathlib import Path

PATIENCE = 20
PROGRAMS = [str(Path(folder).absolute()) for folder in ("client/cli", "broker", "examples")]
WHOLE_FILE = re.compile(r"// (\w+\.cc)\n")


def eventually(condition, seconds=PATIENCE, pause=0.01):
    give_up = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < give_up:
        time.sleep(pause)
    return result


class WithDemo(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/tmp")))
        os.environ |= {
            "XDG_RUNTIME_DIR": str(self.folder),
            "XDG_STATE_HOME": str(self.folder),
            "PATH": os.pathsep.join([*PROGRAMS, os.environ["PATH"]]),
            "LANG": "C.UTF-8",
        }
        self.start("objwired", "--quiet").stdout.readline()
        self.demo = self.start("objwire-demo")
        self.demo.stdout.readline()

    def start(self, *command, **options):
        options = {"stdout": subprocess.PIPE, "text": True, "cwd": self.folder} | options
        process = self.enterContext(subprocess.Popen(command, **options))
        self.addCleanup(process.kill)
        return process

    def run_program(self, *command, **options):
        options = {
            "capture_output": True,
            "text": True,
            "cwd": self.folder,
            "timeout": PATIENCE,
        } | options
        return subprocess.run(command, **options)

    def cli(self, *words, **options):
        result = self.run_program("objwire", *words, **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout


def samples(language, *pages):
    """The manual's fenced blocks of one language."""
    pattern = re.compile(rf"^( *)```{language}\n(.*?)^\1```", re.M | re.S)
    return [
        textwrap.dedent(block)
        for page in pages
        for _, block in pattern.findall(Path(page).read_text())
    ]


def end_group(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


class WithManual(WithDemo):
    """Follows the samples of a manual's pages."""

    def type_in(self, command):
        """What it prints. Whatever it leaves in the background runs until the test ends."""
        with tempfile.TemporaryFile("w+") as screen:
            shell = self.start(
                "bash", "-c", command, stdout=screen, stderr=screen, start_new_session=True
            )
            self.addCleanup(end_group, shell)
            shell.wait(10 * PATIENCE)
            screen.seek(0)
            return screen.read()

    def install(self):
        prefix = self.folder / "prefix"
        subprocess.run(["tools/install.sh", prefix], env=os.environ | {"BUILT": "."}, check=True)
        os.environ["PKG_CONFIG_PATH"] = str(prefix / "lib/pkgconfig")
        os.environ["PATH"] = f"{prefix}/bin:{os.environ['PATH']}"

    def follow_console_sessions(self, *pages):
        """Checks each command's output against an installation, and returns how many ran."""
        self.install()
        for source in samples("cpp", *pages):
            if name := WHOLE_FILE.match(source):
                (self.folder / name[1]).write_text(source)
        steps = [
            step
            for block in samples("console", *pages)
            for step in re.findall(r"^\$ (.*\n(?:> .*\n)*)((?:[^$].*\n|\n)*)", block, re.M)
        ]
        for command, shown in steps:
            printed = self.type_in(command.replace("\n> ", "\n"))
            with self.subTest(command):
                flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
                self.assertTrue(
                    doctest.OutputChecker().check_output(shown, printed, flags), printed
                )
        return len(steps)

    def follow_python_sessions(self, *pages):
        """Checks each statement's output, and returns how many ran."""
        text = "\n".join(samples("pycon", *pages))
        session = doctest.DocTestParser().get_doctest(text, {}, "the manual", None, 0)
        failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session)
        self.assertEqual(failed, 0)
        return tried
