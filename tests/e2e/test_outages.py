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


def test_a_silent_host_is_named_and_stops_its_own_ranks(way):
    job = Counting(way, "--host-timeout", "2", "--grace", "1").job
    with way.cluster["qs3"].cut_off():
        assert job.wait() == 125
        assert "error  host.silent  qs3 gave no sign of life for 2 s" in job.stderr
        way.cluster.end_idle_sessions()


def test_a_shorter_outage_loses_nothing(way):
    counting = Counting(way, "--host-timeout", "6")
    with way.cluster["qs3"].cut_off():
        time.sleep(2)
    counting.ends_well()
    way.cluster.end_idle_sessions()


@pytest.mark.parametrize("name", ["qs2", "qs3"])
def test_a_broken_ssh_connection_is_made_again(way, name):
    counting = Counting(way)
    way.cluster[name].end_sessions()
    counting.job.wait_for(f"the SSH connection to {name} broke and was made again")
    counting.ends_well()


def test_a_signal_waits_for_a_connection_that_is_being_made_again(usual_way):
    job = usual_way.start(
        *HOSTS, "sh", "-c", "trap 'echo saved; exit' TERM; echo ready $$; sleep 600 & wait"
    )
    job.ready(3)
    worker = usual_way.cluster["qs3"]
    worker.stop_sshd()
    worker.end_sessions()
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
