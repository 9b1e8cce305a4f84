"""How long each test takes. `python3 -m suite.durations JUNIT_XML...` refreshes the record."""

import re
import statistics
import sys
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

RECORD = Path(__file__).with_name("durations.txt")
TESTS = Path(__file__).parents[1] / "e2e"
# A test that is not in the record is new, or too quick to be worth a line.
DEFAULT_SECONDS = 2
LEAST_RECORDED_SECONDS = 4


def function_of(nodeid):
    """`tests/e2e/test_a.py::test_b[c]` gives `test_a.py::test_b`."""
    return nodeid.partition("[")[0].rpartition("/")[2]


def read():
    """The mean seconds of a case, by function."""
    rows = (line.split() for line in RECORD.read_text().splitlines())
    return {function: int(seconds) for function, seconds in rows}


def _measured(logs):
    times = defaultdict(list)
    for log in logs:
        for case in ElementTree.parse(log).iter("testcase"):
            if all(case.find(outcome) is None for outcome in ("failure", "error", "skipped")):
                module = case.get("classname").rpartition(".")[2]
                function = function_of(f"{module}.py::{case.get('name')}")
                times[function].append(float(case.get("time")))
    return {function: statistics.mean(cases) for function, cases in times.items()}


def _exists(function):
    file, name = function.split("::")
    return (TESTS / file).exists() and re.search(rf"def {name}\(", (TESTS / file).read_text())


def refresh(logs):
    """Tests that did not run, or did not pass, keep their old durations."""
    durations = {**read(), **_measured(logs)}
    RECORD.write_text(
        "".join(
            f"{function} {seconds:.0f}\n"
            for function, seconds in sorted(durations.items())
            if seconds >= LEAST_RECORDED_SECONDS and _exists(function)
        )
    )


if __name__ == "__main__":
    refresh(sys.argv[1:])
