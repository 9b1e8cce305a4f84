"""The ranks' output on its way to the user."""

import os
import re
import select
import signal
import stat
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from cluster import wait_until
from cluster.jobs import by_rank
from cluster.terminal import Terminal

HOSTS = ["-H", "qs2:1,qs3:2"]


def python(code):
    return ["/usr/bin/python3", "-S", "-c", f"import os, random, sys\n{code}"]


# Every line is one letter many times and then its length, and is written in pieces.
CHATTER = python("""
rank = int(os.environ["RANK"])
random.seed(rank)
for length in [3_000_000, *(random.choice([1, 80, 80, 5000, 70_000]) for _ in range(400))]:
    line = b"%s %d\\n" % (b"abc"[rank : rank + 1] * length, length)
    descriptor = random.choice([1, 2])
    while line:
        line = line[os.write(descriptor, line[: random.randint(1, 100_000)]) :]
""")


def test_lines_never_mix_or_split(way):
    result = way.run(*HOSTS, *CHATTER, stderr=subprocess.STDOUT)
    assert result.returncode == 0
    counts = Counter()
    for line in result.stdout.splitlines()[1:]:
        rank, text, length = re.fullmatch(r"\[(?:1,)?(\d)\]<std...>:(\w+) (\d+)", line).groups()
        assert text == "abc"[int(rank)] * int(length)
        counts[rank] += 1
    assert counts == {"0": 401, "1": 401, "2": 401}


def test_untagged_output_of_one_rank_is_its_bytes(usual_way):
    every_byte = python("os.write(1, bytes(range(256)) * 300)")
    result = usual_way.run(*HOSTS, "--no-tag-output", "--output-ranks", "2", *every_byte)
    assert os.fsencode(result.stdout) == bytes(range(256)) * 300


def most_used(pid):
    """The peak memory of a gpurun, and the size of the files that it has open."""
    folder = Path("/proc", str(pid))
    peak = int(re.search(r"VmHWM:\s*(\d+)", (folder / "status").read_text())[1]) << 10
    files = [each.stat() for each in (folder / "fd").iterdir()]
    return peak, sum(each.st_size for each in files if stat.S_ISREG(each.st_mode))


def test_a_line_without_an_end_flows_in_bounded_room(usual_way, sanitized):
    size = 160 << 20
    script = f"[ $RANK != 0 ] || {{ head -c {size} /dev/zero; read line; }}"
    process = usual_way.cluster.start_gpurun(
        "-H", "localhost:2", "--no-tag-output", "sh", "-c", script, stdin=subprocess.PIPE
    )
    left = size
    while left:
        assert select.select([process.stdout], [], [], 60)[0], f"{left} bytes are held back"
        piece = os.read(process.stdout.fileno(), 1 << 20)
        assert piece == bytes(len(piece) or 1)
        left -= len(piece)
    memory, disk = most_used(process.pid)
    assert (process.communicate("\n", timeout=60)[0], process.returncode, disk) == ("", 0, 0)
    assert sanitized or memory < size / 2


def test_very_long_lines_cannot_deadlock_ranks_that_wait_for_each_other(usual_way):
    folder = usual_way.cluster.shared / "long-lines"
    folder.mkdir()
    program = python("""
import time
rank = int(os.environ["RANK"])
sys.stdout.write("ab"[rank] * 10_000_000 if rank < 2 else ("c" * 999 + "\\n") * 2000)
sys.stdout.flush()
open(f"{sys.argv[1]}/{rank}", "w").close()
while len(os.listdir(sys.argv[1])) < 3:
    time.sleep(0.05)
""")
    files = folder.with_name("long-lines-output")
    result = usual_way.run("-H", "localhost:3", "--output-filename", files, *program, folder)
    lines = by_rank(result.stdout)
    assert result.returncode == 0
    assert sum(map(len, lines.values())) == result.stdout.count("\n")
    assert lines[2] == ["c" * 999] * 2000
    for rank, letter in enumerate("ab"):
        assert "".join(lines[rank]) == letter * 10_000_000
        assert (files / f"rank.{rank}/stdout").read_text() == letter * 10_000_000


def test_chosen_ranks_only_but_a_hidden_failure_is_still_quoted(usual_way):
    script = "echo out; [ $RANK != 1 ] || { sleep 0.5; echo hidden >&2; exit 3; }"
    result = usual_way.run(*HOSTS, "--output-ranks", "0,2", "sh", "-c", script)
    assert by_rank(result.stdout) == {0: ["out"], 2: ["out"]}
    assert by_rank(result.stderr) == {}
    assert result.stderr.endswith("| hidden\n")


def test_choosing_no_rank_of_the_job_is_a_usage_error(usual_way):
    result = usual_way.run(*HOSTS, "--output-ranks", "3-5", "true")
    assert result.returncode == 2
    assert "its last is 2" in result.stderr


def test_mpirun_s_harmless_warning_is_left_out(usual_way):
    warning = "plm:rsh: Warning: setpgid(5,5) failed in parent"
    script = f'#!/bin/sh\necho "{warning}" >&2\necho other >&2\nexec /usr/bin/mpirun "$@"\n'
    mpirun = usual_way.cluster.shared / "noisy/mpirun"
    usual_way.cluster.launcher.write(mpirun, script, mode=0o755)
    result = usual_way.run(*HOSTS, "true", env={"PATH": f"{mpirun.parent}:/usr/bin"}, check=True)
    assert result.stderr.splitlines()[1:] == ["other"]


def test_a_last_line_without_an_end_gets_one(usual_way):
    result = usual_way.run(*HOSTS, "printf", "last")
    assert sorted(result.stdout.splitlines(True)) == [f"[1,{n}]<stdout>:last\n" for n in range(3)]


def test_timestamps(usual_way):
    result = usual_way.run("-H", "qs3", "--prefix-output-with-timestamp", "echo", "now")
    assert re.fullmatch(r"\w{3} \w{3} +\d+ [\d:]{8} \d{4}\[1,0\]<stdout>:now\n", result.stdout)


def test_a_progress_bar_shows_while_it_runs(way):
    script = r"[ $RANK != 1 ] || printf '\r10%%\r20%%' >&2; exec sleep 600"
    job = way.start(*HOSTS, "sh", "-c", script)
    job.wait_for("<stderr>:20%")
    assert "<stderr>:10%\r" in job.stderr
    assert "<stderr>:\r" not in job.stderr
    job.signal(signal.SIGTERM)
    assert job.wait() == 143


def test_a_c_program_s_lines_arrive_without_a_flush(way):
    job = way.start(*HOSTS, "sh", "-c", "(echo live; sleep 600) | sed s/live/seen/")
    job.wait_for(":seen", 3)
    job.signal(signal.SIGTERM)
    assert job.wait() == 143


def test_a_slow_reader_slows_the_job_down(way):
    process = way.cluster.start_gpurun(
        *way.options,
        *HOSTS,
        "sh",
        "-c",
        "echo $$ >/tmp/yes$RANK; exec yes $(seq 200)",
        env=way.peer.env if way.peer else None,
    )
    process.stdout.readline()
    worker = way.machine("qs3")
    pid = wait_until(
        lambda: worker.path("/tmp/yes2").exists() and worker.path("/tmp/yes2").read_text().strip(),
        "rank 2",
    )
    history = []

    def has_stood_still():
        history.append(
            int(re.search(r"wchar: (\d+)", worker.path(f"/proc/{pid}/io").read_text())[1])
        )
        return len(history) > 15 and len(set(history[-5:])) == 1

    wait_until(has_stood_still, "the rank to be held up")
    assert history[-1] < 2 << 20
    worker.path("/tmp/yes2").unlink()
    process.stdout.close()
    assert process.wait(60) == 128 + signal.SIGPIPE


def test_every_rank_gets_a_turn_with_a_slow_reader(usual_way):
    process = usual_way.cluster.start_gpurun("-H", "qs2:6,qs3:6", "yes", "x" * 1000)
    heard = set()
    for _ in range(200_000):
        heard.add(process.stdout.readline().partition("<")[0])
        if len(heard) == 12:
            break
    process.stdout.close()
    assert (len(heard), process.wait(60)) == (12, 141)


def test_head_ends_the_job_quietly(way):
    options = " ".join(way.options)
    pipeline = (
        f"gpurun {options} -H qs2:1,qs3:2 --no-tag-output yes | head -n 2; exit ${{PIPESTATUS[0]}}"
    )
    result = way.cluster.launcher.run(pipeline, check=False, env=way.peer.env if way.peer else None)
    assert (result.returncode, result.stdout) == (141, "y\ny\n")
    assert "error" not in result.stderr


def test_a_signal_ends_gpurun_though_its_reader_takes_nothing(usual_way):
    process = usual_way.cluster.start_gpurun(*HOSTS, "yes")
    process.stdout.readline()
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 143
    assert "bytes of output are lost: the reader took nothing for 30 s" in process.stderr.read()


def test_a_full_disk_under_the_output_does_not_end_the_job(usual_way):
    flag = usual_way.cluster.shared / "went-on"
    result = usual_way.cluster.launcher.run(
        f"gpurun -H qs2,qs3 sh -c 'seq 100000; touch {flag}' >/dev/full"
    )
    assert flag.exists()
    assert result.stderr.count("cannot write to stdout") == 1


def test_a_prompt_of_rank_0_shows_on_a_terminal(usual_way):
    script = "[ $RANK != 0 ] || { printf 'name? '; read name; echo hello $name; }"
    terminal = Terminal(usual_way.cluster, *HOSTS, "sh", "-c", script)
    terminal.wait_for("name? ")
    os.write(terminal.keyboard, b"Ada\n")
    terminal.wait_for("hello Ada")
    assert terminal.process.wait(60) == 0


@pytest.mark.parametrize(
    ("env", "size"),
    [
        ({"COLUMNS": "", "LINES": ""}, "24 80"),
        ({"COLUMNS": "132", "LINES": "50"}, "50 132"),
        ({"COLUMNS": "0", "LINES": "many"}, "24 80"),
    ],
)
def test_a_rank_s_terminal_has_a_size_though_gpurun_has_none(usual_way, env, size):
    script = "stty size <&1"
    result = usual_way.run(*HOSTS, "sh", "-c", script, env=env, stdin=subprocess.DEVNULL)
    assert by_rank(result.stdout) == {rank: [size] for rank in range(3)}


def test_a_rank_s_terminal_follows_gpurun_s_less_the_tag(way):
    script = "trap 'stty size <&1' WINCH; stty size <&1; while :; do sleep 600 & wait $!; done"
    command = [*way.options, *HOSTS, "sh", "-c", script]
    terminal = Terminal(way.cluster, *command, size=(40, 120), env=way.peer and way.peer.env)
    tags = [f"[{'' if way.name == 'gloo' else '1,'}{rank}]<stdout>:" for rank in range(3)]
    for tag in tags:
        terminal.wait_for(f"{tag}40 {120 - len(tag)}")
    terminal.resize(30, 100)
    for tag in tags:
        terminal.wait_for(f"{tag}30 {100 - len(tag)}")
    terminal.process.terminate()
    assert terminal.process.wait(60) == 143


def test_timestamps_narrow_a_rank_s_terminal_too(usual_way):
    command = ["-H", "qs2", "--prefix-output-with-timestamp", "sh", "-c", "stty size <&1"]
    terminal = Terminal(usual_way.cluster, *command, size=(40, 120))
    terminal.wait_for(f":40 {120 - len('Mon Mar  2 09:14:07 2026[1,0]<stdout>:')}")
    assert terminal.process.wait(60) == 0


def test_colour_only_on_a_terminal_that_wants_it(usual_way):
    def screen(**env):
        terminal = Terminal(usual_way.cluster, "-H", "qs2", "false", env={"TERM": "xterm", **env})
        terminal.wait_for("exited with status 1")
        terminal.process.wait(60)
        return terminal.screen

    assert "\033[1;31merror" in screen()
    assert "\033[1;" not in screen(NO_COLOR="1")
    assert "\033" not in usual_way.run("-H", "qs2", "false").stderr
