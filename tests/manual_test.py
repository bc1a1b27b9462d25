"""Runs the manual's samples against an installation. Those for several hosts are run by
faults/manual_hosts_test.py, and those for Bazel and CMake by workspace_test.sh and package_test.sh."""

import re
import unittest
from pathlib import Path

from programs import WHOLE_FILE, WithManual, samples

PAGES = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]


def bare(code):
    return re.sub(r"//.*|\s", "", code)


class Manual(WithManual):
    def test_console_sessions_print_what_they_show(self):
        self.assertGreater(self.follow_console_sessions(*PAGES), 20)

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
        self.assertGreater(self.follow_python_sessions(*PAGES), 5)


if __name__ == "__main__":
    unittest.main()
