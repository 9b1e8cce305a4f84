"""The ways that gpurun starts ranks, and small programs that tell what the ranks saw."""

import json
import marshal
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

RANKS = Path(__file__).parent / "ranks"
OPEN_MPIS = ["openmpi4", "openmpi5"]
MPIS = [*OPEN_MPIS, "mpich"]
MODES = [*MPIS, "gloo", "no-mpi"]
NAMES = {
    "openmpi4": "Open MPI 4",
    "openmpi5": "Open MPI 5",
    "mpich": "MPICH",
    "gloo": "Gloo",
    "no-mpi": "no MPI",
}
UNEVEN = ("-H", "qs2:1,qs3:2")
UNEVEN_HOSTS = ["qs2", "qs3", "qs3"]
REFUSED = 125
_RANK_VARIABLES = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "HOROVOD_RANK"]


@dataclass(frozen=True)
class Seen:
    host: str
    arguments: list
    env: dict
    folder: str
    cpus: set

    @property
    def rank(self):
        return next(int(self.env[name]) for name in _RANK_VARIABLES if name in self.env)


class Recorder:
    """A command for the ranks, and afterwards what each of them saw."""

    def __init__(self, cluster):
        self.folder = Path(tempfile.mkdtemp(dir=cluster.shared))
        self.command = ["/usr/bin/python3", "-IS", RANKS / "record.py", self.folder]

    def ranks(self):
        seen = (Seen(**marshal.loads(file.read_bytes())) for file in self.folder.iterdir())
        return sorted(seen, key=lambda each: each.rank)


class Mode:
    """One of MODES, on a cluster."""

    def __init__(self, name, cluster, peers):
        self.name = name
        self.cluster = cluster
        self.peer = peers[name] if name in ("openmpi5", "mpich") else None
        self.env = self.peer.env if self.peer else {}
        self.options = [] if name in MPIS else [f"--{name}"]

    def gpurun(self, *arguments, env=None, **options):
        variables = {**self.env, **(env or {})}
        return self.cluster.gpurun(*self.options, *arguments, env=variables, **options)

    def record(self, *options, arguments=(), **run_options):
        """Runs a job that must succeed, and returns what its ranks saw, in their order."""
        recorder = Recorder(self.cluster)
        result = self.gpurun(*options, *recorder.command, *arguments, check=True, **run_options)
        assert f"with {NAMES[self.name]}\n" in result.stderr
        return recorder.ranks()

    def sum_program(self):
        """ranks/sum.c, built with this MPI."""
        program = self.cluster.shared / f"sum-{self.name}"
        if program.exists():
            return program
        if self.peer:
            return self.peer.compile(RANKS / "sum.c", program)
        subprocess.run(["mpicc", "-o", program, RANKS / "sum.c"], check=True)
        return program


def assert_summed(result, hosts=UNEVEN_HOSTS):
    """That ranks/sum.c ran as one job, with a rank on each of these hosts in turn."""
    assert result.returncode == 0, result.stdout + result.stderr
    size = len(hosts)
    assert sorted(re.findall(r"rank \d+ of .*", result.stdout)) == [
        f"rank {rank} of {size} on {host}: sum {sum(range(size))}"
        for rank, host in enumerate(hosts)
    ]


def findings_of(report):
    """(severity, check, hosts) of each finding in the text of a --json report."""
    findings = json.loads(report)["findings"]
    return [(each["severity"], each["check"], each["hosts"]) for each in findings]


def remove_mpi(*hosts):
    for host in hosts:
        host.hide(*(Path("/usr/bin", name).resolve() for name in ("mpirun", "orted")))
