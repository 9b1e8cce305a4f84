"""A folder under the user's home, on hosts whose logins have other homes."""

import pytest

from checking import expect, launch, restored
from cluster.jobs import by_rank

HOSTS = ("-H", "root@qs2,ml@qs3")
OURS, THEIRS = "/root/my proj", "/home/ml/my proj"
SCRIPT = "import os, sys, util\nprint(os.getcwd(), os.environ['PWD'], *sys.argv, sep='|')\n"


@pytest.fixture(scope="module")
def shared(make_module_cluster):
    cluster = make_module_cluster("qs2", "qs3")
    cluster["qs3"].add_user("ml")
    return cluster


@pytest.fixture
def pair(shared):
    with restored(shared):
        for machine, folder in zip((shared.launcher, *shared.hosts), (OURS, OURS, THEIRS)):
            machine.write(f"{folder}/train.py", SCRIPT)
            machine.write(f"{folder}/src/util.py", "")
        yield shared


def test_the_folder_and_the_paths_into_it_move_to_the_host_s_home(pair):
    words = ("{0}/train.py", "--out={0}", "/root/my project")
    command = ("python3", *(word.format(OURS) for word in words))
    result = pair.gpurun(*HOSTS, *command, cwd=OURS, env={"PYTHONPATH": f"{OURS}/src"}, check=True)
    line = "|".join(("{0}", "{0}", *words))
    assert by_rank(result.stdout) == {0: [line.format(OURS)], 1: [line.format(THEIRS)]}
    assert f"qs3 will use {THEIRS} in place of {OURS}" in result.stderr


def test_the_moved_folder_is_compared_with_ours(pair):
    pair["qs3"].write(f"{THEIRS}/src/util.py", "OLD = 1\n")
    findings = launch(pair, *HOSTS, "--", "python3", f"{OURS}/train.py", cwd=OURS)
    assert "\nsrc/util.py" in expect(findings, "warning job.sources qs3", "note job.workdir qs3")


def test_workdir_moves_too_and_a_missing_one_is_refused(pair):
    expect(launch(pair, *HOSTS, "--workdir", "~/my proj/src"), "note job.workdir qs3")
    expect(launch(pair, *HOSTS, "--workdir", "~/other"), "error job.workdir qs2 qs3")
