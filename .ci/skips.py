#!/usr/bin/python3
"""usage: .ci/skips.py REFERENCE_DATA JUNIT_REPORT...

Says how many tests each run skipped, and why. If the directory of reference data is there, it fails
unless the tests that need it ran, each with its list of cases."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree


class Test(NamedTuple):
    name: str  # with its case in brackets, if it has a list of them
    needs_data: bool
    why_skipped: str | None


def read_report(path: Path) -> Iterator[Test]:
    for case in ElementTree.parse(path).iter("testcase"):
        skipped = case.find("skipped")
        yield Test(
            name=f"{case.get('classname')}.{case.get('name')}",
            needs_data=case.find("properties/property[@name='reference_data']") is not None,
            why_skipped=None if skipped is None else skipped.get("message", ""),
        )


def print_skips(run: str, tests: list[Test]) -> None:
    reasons = Counter(test.why_skipped for test in tests if test.why_skipped is not None)
    print(f"{run}: {reasons.total()} of {len(tests)} tests skipped")
    for reason, count in reasons.most_common():
        print(f"{count:6}  {reason}")


def find_neglect(tests: list[Test]) -> Iterator[str]:
    """What shows that these tests, which need the reference data, did not use it."""
    if all(test.why_skipped is not None for test in tests):
        yield "none of its tests ran"
    for test in tests:
        if test.why_skipped is not None:
            yield f"{test.name} was skipped: {test.why_skipped}"
    cases = Counter(test.name.partition("[")[0] for test in tests if "[" in test.name)
    for function, count in cases.items():
        if count == 1:
            yield f"{function} has a list of only one case"


def main(data: Path, reports: list[Path]) -> int:
    problems: list[str] = []
    for report in reports:
        tests = list(read_report(report))
        print_skips(report.stem, tests)
        if data.is_dir():
            problems += find_neglect([test for test in tests if test.needs_data])
    for problem in dict.fromkeys(problems):
        print(f"the reference data is in {data}, but {problem}")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]]))
