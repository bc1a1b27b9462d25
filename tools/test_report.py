"""Counts test cases, which Bazel does not: it counts targets, and a skipped one as a pass.

Usage: test_report.py cases EVENTS   Lists the cases of a run, from Bazel's build events in JSON
       test_report.py skipped CASES  Names the skipped ones in such a list, if there are any
       test_report.py totals CASES   The same, and then the totals; fails if a case failed
"""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote, urlparse

CASE = re.compile(r"\[ +(OK|FAILED|SKIPPED) +\] (\S+?)(?:, where .*)? \(\d+ ms\)$", re.M)
OUTCOMES = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}

Case = tuple[str, str]  # Its outcome and its name.


def cases_in_log(target: str, log: str, target_passed: bool) -> list[Case]:
    """A target that reports no cases is one case. So is a failure outside any, such as a crash."""
    cases = [(OUTCOMES[outcome], f"{target} {name}") for outcome, name in CASE.findall(log)]
    if not target_passed and not names(cases, "failed"):
        cases.append(("failed", target))
    return cases or [("passed", target)]


def cases_in_run(events: Iterable[str]) -> Iterator[Case]:
    for event in map(json.loads, events):
        if result := event.get("testResult"):
            log = "".join(
                Path(unquote(urlparse(output["uri"]).path)).read_text(errors="replace")
                for output in result.get("testActionOutput", [])
                if output["name"] == "test.log"
            )
            target = event["id"]["testResult"]["label"]
            yield from cases_in_log(target, log, result.get("status") == "PASSED")


def names(cases: list[Case], wanted: str) -> list[str]:
    return [name for outcome, name in cases if outcome == wanted]


def main(command: str, file: str) -> int:
    lines = Path(file).read_text().splitlines()
    if command == "cases":
        for case in cases_in_run(lines):
            print(*case, sep="\t")
        return 0
    cases = [(outcome, name) for outcome, name in (line.split("\t") for line in lines)]
    if skipped := names(cases, "skipped"):
        print(f"{len(skipped)} skipped: {', '.join(skipped)}")
    if command == "skipped":
        return 0
    failed = names(cases, "failed")
    print(f"{len(names(cases, 'passed'))} passed, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("cases", "skipped", "totals"):
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
