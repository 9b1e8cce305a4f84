"""What the tests of logging in and of the helper's start have in common."""

import json
import re

import pytest

either_way = pytest.mark.parametrize(
    "way", [(), ("--ssh-command", "ssh")], ids=["libssh", "system-ssh"]
)


class Report:
    """What a `gpurun check` said about getting onto the hosts."""

    ARGUMENTS = ("check", "--verbose", "--json", "-")

    def __init__(self, status, stdout, stderr):
        assert stdout.startswith("{"), stderr
        self.status = status
        self.text = stderr
        self.findings = [
            finding
            for finding in json.loads(stdout)["findings"]
            if finding["check"].startswith(("ssh.", "host.helper"))
        ]
        self.reached = dict(re.findall(r"(\S+): reached in [\d.]+ s, (?:with|as) (.*)", stderr))

    def about(self, host):
        found = [finding for finding in self.findings if host in finding["hosts"]]
        assert len(found) == 1, self.text
        return found[0]

    def error(self, host, check):
        """The host's only finding, which must be this error."""
        finding = self.about(host)
        assert (finding["check"], finding["severity"]) == (check, "error"), self.text
        assert self.status == 1
        assert host not in self.reached
        return finding

    def way_to(self, host):
        """How the host was reached, which must have gone without a finding."""
        assert (self.status, self.findings) == (0, []), self.text
        return self.reached[host]


def use_quick_key_exchange(cluster):
    """OpenSSH's first choice would take most of these tests' time."""
    cluster.launcher.write("/etc/ssh/ssh_config", "KexAlgorithms curve25519-sha256\n")
    return cluster


def check(cluster, *arguments, **options):
    result = cluster.gpurun(*Report.ARGUMENTS, *arguments, **options)
    return Report(result.returncode, result.stdout, result.stderr)


def start_check(cluster, *arguments):
    """Returns a function that waits for the report."""
    process = cluster.start_gpurun(*Report.ARGUMENTS, *arguments)

    def finish():
        stdout, stderr = process.communicate(timeout=120)
        return Report(process.returncode, stdout, stderr)

    return finish


def printed(result):
    """The lines of a job that succeeded, without their rank tags."""
    assert result.returncode == 0, result.stderr
    return [re.sub(r"^\[[\d,]+\]<stdout>:", "", line) for line in result.stdout.splitlines()]
