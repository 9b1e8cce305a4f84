"""Signals that gpurun inherits as ignored."""

import os
import signal
import time

import pytest

HOSTS = ["-H", "localhost:1,qs3:1"]
REPORTS = """
for name in HUP INT QUIT USR1 USR2; do trap "echo got $name" $name; done
echo ready
if [ $RANK = 0 ]; then read line; echo $line; else sleep 0.5; fi
"""


def start_ignoring(cluster, names, *arguments):
    """As the leader of its own process group, and with a pipe for its stdin."""
    reading, writing = os.pipe()
    wrapper = ["env", f"--ignore-signal={names}", "gpurun"]
    process = cluster.launcher.popen([*wrapper, *arguments], stdin=reading)
    os.close(reading)
    return process, open(writing, "w")


def test_ignored_signals_reach_neither_gpurun_nor_the_ranks(pair):
    names = ["HUP", "INT", "QUIT", "TERM", "TSTP", "USR1", "USR2"]
    process, keyboard = start_ignoring(pair, ",".join(names), *HOSTS, "sh", "-c", REPORTS)
    for _ in range(2):
        assert ":ready" in process.stdout.readline()
    for name in names:
        os.killpg(process.pid, signal.Signals[f"SIG{name}"])
    with keyboard:
        keyboard.write("finished\n")
    assert process.communicate(timeout=60)[0] == "[1,0]<stdout>:finished\n"
    assert process.returncode == 0


def test_a_signal_that_is_not_ignored_still_stops_the_job(pair):
    process, keyboard = start_ignoring(pair, "HUP,INT,QUIT", *HOSTS, "sh", "-c", REPORTS)
    with keyboard:
        assert ":ready" in process.stdout.readline()
        process.terminate()
        assert process.wait(60) == 143


@pytest.mark.parametrize("client", [[], ["--ssh-command", "ssh"]], ids=["libssh", "ssh"])
def test_ctrl_c_in_a_script_spares_its_background_job_from_start_to_end(pair, client):
    script = 'trap "" INT; nohup gpurun "$@" & echo started; wait $!'
    process = pair.launcher.popen(["sh", "-c", script, "sh", *client, *HOSTS, "echo", "done"])
    assert process.stdout.readline() == "started\n"
    give_up = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < give_up:
        os.killpg(process.pid, signal.SIGINT)
        time.sleep(0.0005)
    output, errors = process.communicate(timeout=1)
    assert (process.returncode, output.count(":done")) == (0, 2), errors


def test_an_ignored_sigchld_changes_nothing(pair):
    command = ["--ssh-command", "ssh", *HOSTS, "sh", "-c", "exit 3"]
    process, keyboard = start_ignoring(pair, "CHLD", *command)
    keyboard.close()
    assert "exited with status 3" in process.communicate(timeout=60)[1]
    assert process.returncode == 3
