"""Hosts that fall silent, and the interruptions that a healthy job must live through."""

import signal
import time

import pytest

from cluster import wait_until
from cluster.jobs import by_rank

HOSTS = ["-H", "qs2:1,qs3:2"]


class Counting:
    """Ranks that print numbers until they are told to end, so that any loss shows."""

    def __init__(self, way, *options, **popen):
        self.flag = way.cluster.shared / "enough"
        self.flag.unlink(missing_ok=True)
        loop = f"until [ -e {self.flag} ]; do i=$((i+1)); echo $i; sleep 0.02; done"
        self.job = way.start(*HOSTS, *options, "sh", "-c", f"echo ready $$; {loop}", **popen)
        self.job.ready(3)

    def ends_well(self):
        self.flag.touch()
        assert self.job.wait() == 0, self.job.stderr
        for lines in by_rank(self.job.stdout).values():
            assert lines[1:] == [str(number) for number in range(1, len(lines))]


@pytest.fixture
def cut(pair):
    """Drops a host's traffic without a word, until the test ends or it is mended."""
    walled = []

    def cut_off(host):
        rules = "".join(
            f"chain {hook} {{ type filter hook {hook} priority 0; {side} eth0 drop; }};"
            for hook, side in (("input", "iifname"), ("output", "oifname"))
        )
        host.run(["nft", "-f", "-"], input=f"table inet cut {{ {rules} }}\n")
        walled.append(host)

    def mend():
        while walled:
            walled.pop().run("nft delete table inet cut")

    cut_off.mend = mend
    yield cut_off
    mend()


def sessions(host):
    return [each for each in host.processes() if each.argv[0].startswith("sshd: root")]


def end_sessions(host):
    host.run(f"kill -KILL {' '.join(str(each.pid) for each in sessions(host))}")


def test_a_silent_host_is_named_and_stops_its_own_ranks(way, cut):
    job = Counting(way, "--host-timeout", "2", "--grace", "1").job
    cut(way.cluster["qs3"])
    assert job.wait() == 125
    assert "error  host.silent  qs3 gave no sign of life for 2 s" in job.stderr
    assert [each for each in way.cluster.leftovers(wait=0) if each.machine.startswith("qs2") and each.name == "sh"] == []
    wait_until(
        lambda: all(each.name == "sshd" for each in way.cluster.leftovers(wait=0)),
        "the host that was cut off to clean up",
    )
    for session in sessions(way.cluster["qs3"]):
        way.cluster["qs3"].run(f"kill {session.pid}", check=False)


def test_a_shorter_outage_loses_nothing(way, cut):
    counting = Counting(way, "--host-timeout", "8")
    cut(way.cluster["qs3"])
    time.sleep(3)
    cut.mend()
    counting.ends_well()


@pytest.mark.parametrize("name", ["qs2", "qs3"])
def test_a_broken_ssh_connection_is_made_again(way, name):
    counting = Counting(way)
    end_sessions(way.cluster[name])
    counting.job.wait_for(f"the SSH connection to {name} broke and was made again")
    counting.ends_well()


def test_a_signal_waits_for_a_connection_that_is_being_made_again(usual_way):
    job = usual_way.start(*HOSTS, "sh", "-c", "trap 'echo saved; exit' TERM; echo ready $$; sleep 600 & wait")
    job.ready(3)
    worker = usual_way.cluster["qs3"]
    worker.stop_sshd()
    end_sessions(worker)
    job.signal(signal.SIGTERM)
    job.wait_for("saved", 1)
    worker.restart_sshd()
    assert (job.wait(), job.stdout.count("saved")) == (143, 3)


def test_ctrl_z_outlasts_the_host_timeout(usual_way):
    # A process group with no parent in its session ignores SIGTSTP, so a shell must start it.
    cluster = usual_way.cluster
    flag = cluster.shared / "resumed"
    rank = f"echo ready; until [ -e {flag} ]; do sleep 0.1; done"
    shell = cluster.launcher.popen(
        f"set -m; gpurun -H qs2,qs3 --host-timeout 2 sh -c '{rank}' & set +m; wait -f $!"
    )
    assert all("ready" in shell.stdout.readline() for _ in range(2))
    (gpurun,) = [each for each in cluster.launcher.processes() if each.name == "gpurun"]
    cluster.launcher.run(f"kill -TSTP {gpurun.pid}")
    status = cluster.launcher.path(f"/proc/{gpurun.pid}/status")
    wait_until(lambda: "T (stopped)" in status.read_text(), "gpurun to stop")
    time.sleep(3.5)
    cluster.launcher.run(f"kill -CONT {gpurun.pid}")
    flag.touch()
    assert shell.wait(60) == 0


def test_a_paused_reader_outlasts_the_host_and_stall_timeouts(usual_way):
    options = ["--host-timeout", "2", "--stall-timeout", "2", "--no-tag-output"]
    process = usual_way.cluster.start_gpurun(*HOSTS, *options, "seq", "300000")
    assert process.stdout.readline() == "1\n"
    time.sleep(3.5)
    assert sum(1 for _ in process.stdout) == 3 * 300000 - 1
    assert process.wait(60) == 0
