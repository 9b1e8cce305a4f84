"""Signals, the grace, and what is left afterwards. The `way` fixtures look for leftovers."""

import os
import re
import signal
import subprocess
import time

import pytest

from cluster import wait_until
from cluster.jobs import Running, by_rank

HOSTS = ["-H", "qs2:1,qs3:2"]
TIMEOUT = ["timeout", "--signal=INT", "600"]
READY = "echo ready $$; while :; do sleep 600 & wait $!; done"
STRAYS = "(trap '' TERM INT HUP; exec setsid sleep 601) & (setsid sleep 602 >/dev/null 2>&1 &);"


def shell(*parts):
    return ["sh", "-c", " ".join(parts)]


def python(code):
    return ["/usr/bin/python3", "-S", "-c", f"import os, signal, sys, time\n{code}"]


SAVES = python("""
seen = []
for number in (1, 2, 10, 12, 15):
    signal.signal(number, lambda number, _: seen.append(number))
print("ready", os.getpid())
while not {1, 2, 15} & set(seen):
    time.sleep(0.01)
time.sleep(float(sys.argv[1]))
print("saved", *seen)
""")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_reaches_every_rank_once_as_itself(way, number):
    job = way.start(*HOSTS, *SAVES, "0.2")
    job.ready(3)
    job.signal(number)
    assert job.wait() == 128 + number
    assert [lines[1:] for lines in by_rank(job.stdout).values()] == [[f"saved {number:d}"]] * 3


def test_a_rank_that_leaves_early_does_not_get_the_others_killed(mpi_way):
    # mpirun would kill them within 2 s.
    job = mpi_way.start(*HOSTS, mpi_way.mpi_job, "checkpoint", "3")
    job.ready(3)
    job.signal(signal.SIGINT)
    assert job.wait() == 130
    assert job.stdout.count("saved after 1 of signal 2") == 3


def test_a_program_under_a_shell_script_gets_the_grace_too(way):
    job = way.start(*HOSTS, "sh", "-c", '"$@"; echo never', "sh", *SAVES, "1.5")
    job.ready(3)
    job.signal(signal.SIGTERM)
    assert job.wait() == 143
    assert job.stdout.count("saved 15") == 3


def test_a_signal_to_every_gpurun_process_still_leaves_the_grace(pair):
    job = Running(pair, "-H", "localhost:2,qs3:1", *SAVES, "0.5")
    job.ready(3)
    ours = [each.pid for each in pair.launcher.processes() if each.name.startswith("gpurun")]
    pair.launcher.run(f"kill -TERM {' '.join(map(str, ours))}")
    assert job.wait() == 143
    assert job.stdout.count("saved 15") == 3


def start_under(wrapper, cluster, seconds_to_save):
    command = [*wrapper, "gpurun", *HOSTS, *SAVES, seconds_to_save]
    process = cluster.launcher.popen(command, stdin=subprocess.PIPE)
    for _ in range(3):
        assert ":ready " in process.stdout.readline()
    return process


def press_ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)


def test_under_timeout_one_interrupt_is_not_taken_for_two(pair):
    process = start_under(TIMEOUT, pair, "0.5")
    process.send_signal(signal.SIGALRM)
    assert process.communicate(timeout=60)[0].count("saved 2\n") == 3


def test_under_timeout_one_ctrl_c_is_not_taken_for_two(pair):
    process = start_under(TIMEOUT, pair, "0.5")
    press_ctrl_c(process)
    assert process.communicate(timeout=60)[0].count("saved 2\n") == 3


def test_under_timeout_a_second_ctrl_c_ends_the_job_at_once(pair):
    process = start_under(TIMEOUT, pair, "600")
    press_ctrl_c(process)
    assert any("Ctrl-C ends them at once" in line for line in process.stderr)
    press_ctrl_c(process)
    assert "did not end in time" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130


def test_another_signal_between_a_wrappers_two_interrupts_changes_nothing(pair):
    # The order in which timeout's signals are caught one time in several.
    wrapper = python("""
import subprocess
child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
sys.stdin.read()
for number in (signal.SIGINT, signal.SIGCONT, signal.SIGINT):
    child.send_signal(number)
    time.sleep(0.01)
child.wait()
""")
    process = start_under(wrapper, pair, "0.5")
    assert process.communicate(timeout=60)[0].count("saved 2\n") == 3


def test_usr1_and_usr2_are_passed_on(way):
    job = way.start(*HOSTS, *shell("trap 'echo one' USR1; trap 'echo two' USR2;", READY))
    job.ready(3)
    job.signal(signal.SIGUSR1)
    job.wait_for(":one", 3)
    job.signal(signal.SIGUSR2)
    job.wait_for(":two", 3)
    job.signal(signal.SIGTERM)
    assert job.wait() == 143


def test_ranks_that_outstay_the_grace_are_killed(way):
    job = way.start(*HOSTS, "--grace", "0.3", *shell("trap '' TERM;", READY))
    job.ready(3)
    job.signal(signal.SIGTERM)
    assert job.wait() == 143
    assert "killing 3 ranks that did not end in time" in job.stderr


def test_a_second_ctrl_c_ends_the_job_at_once(way):
    job = way.start(*HOSTS, "--grace", "600", *SAVES, "600")
    job.ready(3)
    job.signal(signal.SIGINT)
    job.wait_for("Ctrl-C ends them at once")
    job.signal(signal.SIGINT)
    assert job.wait() == 130
    assert way.cluster.leftovers(wait=0) == []


# Prints until it is held up. At TERM it prints more than any pipe holds, and then leaves a mark.
CHATTY = python("""
def say(text):
    while text:
        text = text[os.write(1, text):]
stopped = []
for number in (2, 15):
    signal.signal(number, lambda *_: stopped.append(1))
rank, count = os.environ["RANK"], 0
open(f"{sys.argv[1]}/ready{rank}", "w").close()
while not stopped:
    say(b"%099d\\n" % (count := count + 1))
for _ in range(10000):
    say(b"%099d\\n" % (count := count + 1))
open(f"{sys.argv[1]}/saved{rank}", "w").close()
say(b"checkpoint saved after %d\\n" % count)
""")


def start_unread(way, tmp_path, *wrapper, hosts="qs2,qs3", **options):
    """A job of two CHATTY ranks, whose stdout nobody reads yet."""
    marks = way.cluster.shared / tmp_path.name
    marks.mkdir()
    process = way.cluster.start_gpurun("-H", hosts, *wrapper, *CHATTY, marks, **options)
    wait_until(lambda: len(list(marks.glob("ready*"))) == 2, "the ranks")
    return process, marks


def wait_until_saved(marks):
    wait_until(lambda: len(list(marks.glob("saved*"))) == 2, "the checkpoints")


def assert_complete(stdout):
    ranks = by_rank(stdout)
    assert len(ranks) == 2
    for *numbers, last in ranks.values():
        assert last == f"checkpoint saved after {len(numbers)}"
        assert list(map(int, numbers)) == list(range(1, len(numbers) + 1))


def test_after_a_signal_a_reader_that_comes_back_gets_everything(usual_way, tmp_path):
    process, marks = start_unread(usual_way, tmp_path)
    process.send_signal(signal.SIGTERM)
    wait_until_saved(marks)
    assert any("bytes of output wait for their reader" in line for line in process.stderr)
    time.sleep(4)
    assert_complete(process.stdout.read())
    assert process.wait(60) == 143


def test_after_a_failure_a_slow_reader_costs_no_checkpoint(usual_way, tmp_path):
    wait = 'for marks; do :; done; until [ -e "$marks/fail" ]; do sleep 0.05; done'
    wrapper = ["sh", "-c", f'[ $RANK != 2 ] || {{ {wait}; exit 7; }}; exec "$@"', "sh"]
    process, marks = start_unread(usual_way, tmp_path, *wrapper, hosts="qs2:1,qs3:2")
    (marks / "fail").touch()
    wait_until_saved(marks)
    assert_complete(process.communicate(timeout=60)[0])
    assert process.returncode == 7


def test_a_signal_after_the_job_s_end_loses_no_output(usual_way):
    process = usual_way.cluster.start_gpurun(
        "-H", "qs2", "--verbose", "--no-tag-output", "seq", "40000"
    )
    assert any("cleaning up took" in line for line in process.stderr)
    process.send_signal(signal.SIGTERM)
    assert any("wait for their reader" in line for line in process.stderr)
    assert process.stdout.read().split() == [str(number) for number in range(1, 40001)]
    assert process.wait(60) == 143


@pytest.mark.parametrize("stderr", [subprocess.PIPE, subprocess.STDOUT], ids=["apart", "together"])
def test_a_second_ctrl_c_gives_up_on_the_reader_and_says_what_is_lost(usual_way, tmp_path, stderr):
    process, marks = start_unread(usual_way, tmp_path, stderr=stderr)
    process.send_signal(signal.SIGINT)
    wait_until_saved(marks)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    last_line = (process.stderr or process.stdout).read().splitlines()[-1]
    lost = re.fullmatch(
        r"gpurun: up to (\d+) bytes of output are lost: a second Ctrl-C .*", last_line
    )
    assert int(lost[1]) > 1_500_000


def test_strays_are_gone_when_gpurun_returns(way):
    result = way.run(*HOSTS, *shell(STRAYS, "echo finished"))
    assert (result.returncode, result.stdout.count("finished")) == (0, 3)
    assert [each for each in way.cluster.leftovers(wait=0) if each.name == "sleep"] == []


def test_nothing_remains_when_gpurun_is_killed(way):
    job = way.start(*HOSTS, *shell(STRAYS, "trap '' TERM HUP;", READY))
    job.ready(3)
    job.signal(signal.SIGKILL)
    job.wait()
    assert way.cluster.leftovers() == []


def test_nothing_remains_when_mpirun_is_killed(mpi_way):
    job = mpi_way.start(*HOSTS, *shell(STRAYS, READY))
    job.ready(3)
    master = mpi_way.machine("qs2")
    (mpirun,) = [each for each in master.processes() if each.name in ("mpirun", "prterun")]
    master.run(f"kill -KILL {mpirun.pid}")
    assert job.wait() == 125
    assert "job.failed  mpirun on qs2 was killed by SIGKILL" in job.stderr


def test_another_job_of_the_same_user_is_untouched(way):
    other = way.start(*HOSTS, *SAVES, "0")
    other.ready(3)
    killed = way.start(*HOSTS, *SAVES, "0")
    killed.ready(3)
    killed.signal(signal.SIGKILL)
    assert way.run(*HOSTS, "false").returncode == 1
    other.signal(signal.SIGTERM)
    assert other.wait() == 143
    assert other.stdout.count("saved 15") == 3


def test_ctrl_c_before_the_launch_names_what_was_awaited(make_cluster):
    cluster = make_cluster("qs2", "qs3")
    cluster["qs3"].write("/root/.bashrc", "touch /root/stuck; cat >/dev/null\n")
    job = Running(cluster, *HOSTS, "echo", "started")
    wait_until(cluster["qs3"].path("/root/stuck").exists, "the login")
    job.signal(signal.SIGINT)
    assert (job.wait(), job.stdout) == (130, "")
    assert re.search(r"interrupted while waiting for .*(qs3|qs\[2-3\]) \(logging in\)", job.stderr)
    assert (cluster.leftovers(), cluster.leftover_files()) == ([], [])
