"""`gpurun hosts` as installed. The grammar's details are in the unit tests."""

import os
import subprocess
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def gpurun_hosts(tmp_path):
    """Runs in an empty folder and home, outside any scheduler's allocation."""

    def run(*arguments, **variables):
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("SLURM_", "PBS_", "LSB_", "XDG_"))
        }
        return subprocess.run(
            [os.environ["GPURUN_PREFIX"] + "/bin/gpurun", "hosts", *arguments],
            cwd=tmp_path,
            env={**inherited, "HOME": str(tmp_path), **variables},
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )

    return run


@pytest.mark.parametrize(
    ("option", "name", "expected"),
    [
        ("--hostfile", "hosts", "qs2:4 qs3:8"),
        (
            "--hostfile",
            "hosts.mixed",
            "qs2:4 qs3:8 qs4:2 gpu01:8 gpu02:8 gpu03:8 gpu20:8 192.168.60.7:4 [fd00::7]:4 spare",
        ),
        ("--config", "gpurun.ini", "qs2:4 qs3:8 gpu01:2 gpu02:2"),
    ],
)
def test_examples(gpurun_hosts, option, name, expected):
    result = gpurun_hosts(option, EXAMPLES / name)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == expected.split()


def test_allocation_is_used_and_announced(gpurun_hosts):
    result = gpurun_hosts(SLURM_JOB_NODELIST="gpu[1-2]")
    assert (result.returncode, result.stdout) == (0, "gpu1\ngpu2\n")
    assert "SLURM_JOB_NODELIST" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--hostfile", "typo"], "typo:2: 'four' is not a slot count"),
        (["--hostfile", "missing"], "missing: cannot read the file"),
        (["-H", "qs2:4", "qs3:8"], "-H qs2:4,qs3:8"),
        (["-H", "gpu[1-999999999]"], "the limit is 65536"),
        (["--hostfiel", "typo"], "did you mean --hostfile?"),
    ],
)
def test_mistakes_exit_2(gpurun_hosts, tmp_path, arguments, message):
    (tmp_path / "typo").write_text("qs2:4\nqs3:four\n")
    result = gpurun_hosts(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
