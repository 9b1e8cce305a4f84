"""Adds up meson's BUILD.json and pytest's BUILD.xml logs in a folder, and fails on a bad total."""

import json
import os
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def unit_results(log):
    skipped = "failed" if os.environ.get("CI") == "true" else "skipped"
    outcomes = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": skipped}
    for line in log.read_text().splitlines():
        test = json.loads(line)
        yield outcomes.get(test["result"], "failed"), test["name"], "the unit test skipped itself"


def pytest_results(log):
    for test in ElementTree.parse(log).iter("testcase"):
        name = f"{test.get('classname')}::{test.get('name')}"
        if test.find("failure") is not None or test.find("error") is not None:
            yield "failed", name, None
        elif (skip := test.find("skipped")) is not None:
            yield "skipped", name, skip.get("message")
        else:
            yield "passed", name, None


def main(folder):
    totals, skip_reasons = Counter(), Counter()
    for pattern, read in (("*.json", unit_results), ("*.xml", pytest_results)):
        for log in sorted(folder.glob(pattern)):
            for outcome, name, reason in read(log):
                totals[outcome] += 1
                if outcome == "failed":
                    print(f"Failed in the {log.stem} build: {name}")
                elif outcome == "skipped":
                    skip_reasons[reason] += 1
    for reason, count in skip_reasons.most_common():
        print(f"Skipped {count}: {reason}")
    print(f"{totals['passed']} passed, {totals['failed']} failed")
    return 1 if totals["failed"] or not totals["passed"] else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
