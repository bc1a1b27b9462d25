"""A broker and the demo service in a folder of their own, for tests that are written in Python."""

import os
import re
import subprocess
import tempfile
import textwrap
import time
import unittest
from pathlib import Path

PATIENCE = 20
PROGRAMS = [str(Path(folder).absolute()) for folder in ("client/cli", "broker", "examples")]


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
