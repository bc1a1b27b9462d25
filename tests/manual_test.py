"""Runs the manual's sessions: every `console` block with a shell, and every `pycon` block."""

import doctest
import re
import unittest
from pathlib import Path

from programs import WithDemo

PAGES = [Path("README.md").absolute(), *sorted(Path("docs").absolute().glob("*.md"))]


def blocks(language):
    return [
        (page.name, block)
        for page in PAGES
        for block in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
    ]


class Manual(WithDemo):
    def test_console_sessions_print_what_they_show(self):
        steps = [
            step
            for _, block in blocks("console")
            for step in re.findall(r"^\$ (.*\n(?:> .*\n)*)((?:[^$].*\n|\n)*)", block, re.M)
        ]
        self.assertGreater(len(steps), 5)
        for command, shown in steps:
            printed = self.run_program(
                "bash", "-c", "exec 2>&1\n" + command.replace("\n> ", "\n")
            ).stdout
            with self.subTest(command):
                flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
                self.assertTrue(
                    doctest.OutputChecker().check_output(shown, printed, flags), printed
                )

    def test_python_sessions_print_what_they_show(self):
        text = "\n".join(block for _, block in blocks("pycon"))
        session = doctest.DocTestParser().get_doctest(text, {}, "the manual", None, 0)
        failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session)
        self.assertEqual(failed, 0)
        self.assertGreater(tried, 5)


if __name__ == "__main__":
    unittest.main()
