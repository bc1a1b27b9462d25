"""Runs the manual's samples against an installation. Those for several hosts are run by
faults/manual_hosts_test.py, and those for Bazel and CMake by workspace_test.sh and package_test.sh."""

import contextlib
import doctest
import os
import re
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from programs import PATIENCE, WithDemo, samples

PAGES = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]
WHOLE_FILE = re.compile(r"// (\w+\.cc)\n")


def bare(code):
    return re.sub(r"//.*|\s", "", code)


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
            shell.wait(10 * PATIENCE)
            screen.seek(0)
            return screen.read()

    def test_console_sessions_print_what_they_show(self):
        prefix = self.folder / "prefix"
        subprocess.run(["tools/install.sh", prefix], env=os.environ | {"BUILT": "."}, check=True)
        os.environ["PKG_CONFIG_PATH"] = str(prefix / "lib/pkgconfig")
        os.environ["PATH"] = f"{prefix}/bin:{os.environ['PATH']}"
        for source in samples("cpp", *PAGES):
            if name := WHOLE_FILE.match(source):
                (self.folder / name[1]).write_text(source)
        steps = [
            step
            for block in samples("console", *PAGES)
            for step in re.findall(r"^\$ (.*\n(?:> .*\n)*)((?:[^$].*\n|\n)*)", block, re.M)
        ]
        self.assertGreater(len(steps), 20)
        for command, shown in steps:
            printed = self.type_in(command.replace("\n> ", "\n"))
            with self.subTest(command):
                flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
                self.assertTrue(
                    doctest.OutputChecker().check_output(shown, printed, flags), printed
                )

    def test_every_other_cpp_sample_is_part_of_a_program_that_a_test_runs(self):
        sources = [Path("tests/samples_test.cc"), *Path("examples/hello").glob("*.cc")]
        code = bare("".join(source.read_text() for source in sources))
        commands = "".join(samples("console", *PAGES))
        for sample in samples("cpp", *PAGES):
            name = WHOLE_FILE.match(sample)
            self.assertTrue(name[1] in commands if name else bare(sample) in code, sample)

    def test_the_config_file_and_the_policy_pass_the_check(self):
        (self.folder / "config.toml").write_text(*samples("toml", "docs/broker.md"))
        (self.folder / "policy.toml").write_text(*samples("toml", "docs/security.md"))
        (self.folder / "ci.token").write_text("secret")
        self.type_in(samples("sh", "docs/security.md")[0].split("\n\n")[0])
        self.assertEqual(self.type_in("objwired --check --config config.toml"), "ok\n")

    def test_python_sessions_print_what_they_show(self):
        text = "\n".join(samples("pycon", *PAGES))
        session = doctest.DocTestParser().get_doctest(text, {}, "the manual", None, 0)
        failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session)
        self.assertEqual(failed, 0)
        self.assertGreater(tried, 5)


if __name__ == "__main__":
    unittest.main()
