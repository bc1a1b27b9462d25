"""The released manual's programs still compile against this build, and print what they did."""

import unittest

from programs import WithManual

PAGE = "tests/released/manual.md"


class ReleasedManual(WithManual):
    def test_console_sessions_print_what_they_showed(self):
        self.assertEqual(self.follow_console_sessions(PAGE), 14)

    def test_python_sessions_print_what_they_showed(self):
        self.assertGreater(self.follow_python_sessions(PAGE), 10)


if __name__ == "__main__":
    unittest.main()
