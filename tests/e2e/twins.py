"""Asserting that a fault is found, on just the guilty hosts, and that its healthy twin is not."""

import json
from contextlib import contextmanager

from cluster.jobs import brief, check

NAMES = ["qs2", "qs3", "qs4"]
HOSTS = ("-H", "qs[2-4]:2")


def launch_findings(cluster, *arguments, **options):
    """Those of a launch of `true`, unless the arguments end in a command of their own."""
    report = cluster.shared / "launch.json"
    command = [] if "--" in arguments else ["true"]
    report.unlink(missing_ok=True)
    result = cluster.gpurun("--dry-run", "--json", report, *arguments, *command, **options)
    findings = json.loads(report.read_text())["findings"]
    has_error = any(finding["severity"] == "error" for finding in findings)
    assert result.returncode == (125 if has_error else 0), result.stderr
    return [finding for finding in findings if not finding["check"].startswith("dry-run.")]


class Found:
    """What the fault's findings say, once the block has ended."""

    message = fix = None


@contextmanager
def fault(cluster, *expected, quick, arguments=HOSTS, **options):
    """The block injects a fault into a cluster that is silent until then.

    Each expected finding is "SEVERITY ID HOST...". A launch must find them too if `quick`, and else
    nothing.
    """
    assert check(cluster, *arguments, **options) == []
    found = Found()
    yield found
    wanted = [(severity, name, hosts) for severity, name, *hosts in map(str.split, expected)]
    findings = check(cluster, *arguments, **options)
    assert brief(findings) == wanted, findings
    assert brief(launch_findings(cluster, *arguments, **options)) == (wanted if quick else [])
    found.message = "\n".join(finding["message"] for finding in findings)
    found.fix = "\n".join(finding["fix"] for finding in findings)
    assert found.fix or all(severity in ("note", "unknown") for severity, *_ in wanted)


def shadow(machine, path, text):
    """Makes a file of /proc or /sys read otherwise there."""
    copy = machine.write(f"/run/shadows/{path}", text)
    machine.run(["mount", "--bind", copy, path])
