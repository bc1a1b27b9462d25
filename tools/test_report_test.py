import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

GOOGLETEST = """\
[       OK ] A.Good (0 ms)
[  SKIPPED ] A.Absent (0 ms)
[  FAILED  ] B/A.Bad/0, where GetParam() = 4 (12 ms)
[  PASSED  ] 1 test.
[  SKIPPED ] 1 test, listed below:
[  SKIPPED ] A.Absent
[  FAILED  ] 1 test, listed below:
[  FAILED  ] B/A.Bad/0, where GetParam() = 4
"""

UNITTEST = """\
import unittest

class A(unittest.TestCase):
    def test_good(self):
        self.assertTrue(True)

    def test_bad_twice(self):
        for number in (1, 2):
            with self.subTest(number):
                self.fail()

    @unittest.skip("not here")
    def test_absent(self):
        self.fail()

unittest.main()
"""


def run(tool, *arguments):
    command = [sys.executable, f"tools/{tool}.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


class Report(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=" x")))

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def totals(self, log, status):
        output = {"name": "test.log", "uri": self.write("log", log).as_uri()}
        event = {
            "id": {"testResult": {"label": "//:t"}},
            "testResult": {"status": status, "testActionOutput": [output]},
        }
        cases = run("test_report", "cases", self.write("events", json.dumps(event))).stdout
        result = run("test_report", "totals", self.write("cases", cases))
        return result.returncode, result.stdout

    def test_googletest_cases_count_once_and_skipped_ones_in_neither_total(self):
        self.assertEqual(
            self.totals(GOOGLETEST, "FAILED"), (1, "1 skipped: //:t A.Absent\n1 passed, 1 failed\n")
        )

    def test_python_tests_count_by_case(self):
        log = run("run_python_test", self.write("a.py", UNITTEST)).stderr
        self.assertEqual(
            self.totals(log, "FAILED"), (1, "1 skipped: //:t A.test_absent\n1 passed, 1 failed\n")
        )

    def test_a_target_that_is_skipped_whole_is_no_pass(self):
        self.assertEqual(
            self.totals("[  SKIPPED ] all (0 ms)\n", "PASSED"),
            (0, "1 skipped: //:t all\n0 passed, 0 failed\n"),
        )

    def test_a_target_with_no_cases_is_one(self):
        self.assertEqual(self.totals("", "PASSED"), (0, "1 passed, 0 failed\n"))

    def test_a_crash_after_passing_cases_is_a_failure(self):
        log = "[       OK ] A.Good (0 ms)\n"
        self.assertEqual(self.totals(log, "TIMEOUT"), (1, "1 passed, 1 failed\n"))


if __name__ == "__main__":
    unittest.main()
