"""Usage: run_python_test.py SCRIPT [ARG...]

Runs the script, and has unittest print each case's outcome as GoogleTest does, for test_report.py.
"""

import runpy
import sys
import time
import unittest


class ReportingResult(unittest.TextTestResult):
    def _failure_count(self) -> int:
        return len(self.failures) + len(self.errors) + len(self.unexpectedSuccesses)

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self._started = time.monotonic()
        self._earlier_failures = self._failure_count()
        self._earlier_skips = len(self.skipped)

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        skips = self.skipped[self._earlier_skips :]
        if self._failure_count() > self._earlier_failures:
            outcome = "  FAILED  "
        else:
            outcome = "  SKIPPED " if skips else "       OK "
        milliseconds = round(1000 * (time.monotonic() - self._started))
        name = test.id().removeprefix("__main__.")
        lines = [*(reason for _, reason in skips), f"[{outcome}] {name} ({milliseconds} ms)"]
        print("", *lines, sep="\n", file=sys.stderr, flush=True)


if __name__ == "__main__":
    unittest.TextTestRunner.resultclass = ReportingResult
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
