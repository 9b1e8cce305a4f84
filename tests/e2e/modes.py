"""Each MPI and each way to do without one, and small programs that tell what the ranks saw."""

import marshal
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from cluster import CHECKOUT
from cluster.jobs import Way

PROGRAMS = CHECKOUT / "tests/programs"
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
        self.command = ["/usr/bin/python3", "-IS", PROGRAMS / "record.py", self.folder]

    def ranks(self):
        seen = (Seen(**marshal.loads(file.read_bytes())) for file in self.folder.iterdir())
        return sorted(seen, key=lambda each: each.rank)


class Mode(Way):
    @classmethod
    def named(cls, name, cluster, peers):
        mode = super().named(name, cluster, peers)
        if name == "no-mpi":
            mode.options = ["--no-mpi"]
        return mode

    def record(self, *options, arguments=(), **run_options):
        """Runs a job that must succeed, and returns what its ranks saw, in their order."""
        recorder = Recorder(self.cluster)
        result = self.run(*options, *recorder.command, *arguments, check=True, **run_options)
        assert f"with {NAMES[self.name]}\n" in result.stderr
        return recorder.ranks()

    def paste(self, *arguments, env=None):
        """Runs the command that --dry-run prints in a shell on the first host."""
        command = self.run("--dry-run", *arguments, env=env or {}, check=True).stdout
        variables = {**(self.peer.env if self.peer else {}), **(env or {})}
        return self.cluster.hosts[0].run(command, env=variables, timeout=60)

    @property
    def sum_program(self):
        """tests/programs/sum.c, built for this MPI."""
        program = self.cluster.shared / f"sum-{self.name}"
        if not program.exists() and self.peer:
            self.peer.compile(PROGRAMS / "sum.c", program)
        elif not program.exists():
            subprocess.run(["mpicc", "-o", program, PROGRAMS / "sum.c"], check=True)
        return program


def values(ranks, name):
    """Each rank's value of a variable, or None."""
    return [rank.env.get(name) for rank in ranks]


def assert_summed(result, hosts=UNEVEN_HOSTS):
    """That sum.c ran as one job, with a rank on each of these hosts in turn."""
    assert result.returncode == 0, result.stdout + result.stderr
    size = len(hosts)
    assert sorted(re.findall(r"rank \d+ of .*", result.stdout)) == [
        f"rank {rank} of {size} on {host}: sum {sum(range(size))}"
        for rank, host in enumerate(hosts)
    ]


def assert_trained(result, backend):
    """That an example trained on UNEVEN as one job."""
    assert result.returncode == 0, result.stdout + result.stderr
    pattern = r"rank (\d) of 3 over (\w+): loss (\S+) -> (\S+), weights (\w+)"
    reports = sorted(re.findall(pattern, result.stdout))
    assert [report[:2] for report in reports] == [(rank, backend) for rank in "012"]
    assert all(float(last) < float(first) / 10 for _, _, first, last, _ in reports)
    assert len({first for _, _, first, _, _ in reports}) == 3, "the ranks had the same data"
    assert len({weights for *_, weights in reports}) == 1


def admit_only(host, ports):
    """A firewall that lets in SSH and these ports. It spares loopback, as a site's would."""
    rules = f"iif lo accept; tcp dport != {{ 22, {ports} }} tcp flags syn / syn,ack reject"
    chain = f"chain c {{ type filter hook input priority 0; {rules}; }}"
    host.run(["nft", "-f", "-"], input=f"table inet test {{ {chain}; }}\n")
