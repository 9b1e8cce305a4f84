"""A cluster that every launcher can use."""

import time

from cluster import Cluster
from cluster.jobs import Way

TUNING = {
    "btl": "self,vader,tcp",
    "osc": "^ucx,rdma",
    "plm_rsh_args": "-o KexAlgorithms=curve25519-sha256",
    # These hosts share the machine's cores, which gpurun's settings allow for too.
    "mpi_yield_when_idle": "1",
}


class Rig(Cluster):
    """One slot a host. Launchers start on the first, which is how horovodrun is used."""

    def __init__(self, host_count, prefix):
        names = [f"node{number:03}" for number in range(host_count)]
        super().__init__(*names, prefix=prefix)
        self.pin_neighbours()
        # mpirun's daemons log in to each other.
        for host in self.hosts:
            self.give_key(host)
        self.program = self.prefix / "bin/gpurun"
        self.first = self.hosts[0]
        self.slots = ["-np", host_count, "-H", ",".join(f"{name}:1" for name in names)]
        self.job = Way("openmpi4", self).mpi_job

    def mpirun(self, parameters):
        """horovodrun's command line, with these MCA parameters in place of its `btl`."""
        return [
            *("mpirun", "--allow-run-as-root", "--tag-output", *self.slots),
            *("-bind-to", "none", "-map-by", "slot", "-mca", "pml", "ob1"),
            *("-mca", "btl_tcp_if_include", "eth0", "-x", "NCCL_SOCKET_IFNAME=eth0"),
            *(word for pair in parameters.items() for word in ("-mca", *pair)),
        ]

    def time(self, command, **options):
        """The whole-process time of a command, and its output."""
        began = time.perf_counter()
        result = self.first.run(command, timeout=600, **options)
        elapsed = time.perf_counter() - began
        # What one launcher leaves running must not slow the next.
        self.leftovers()
        return elapsed, result.stdout

    def time_job(self, launcher, **options):
        """The time of a job of one allreduce, which must span every host."""
        elapsed, output = self.time([*launcher, self.job, "once"], **options)
        assert f":{len(self.hosts)} ranks\n" in output, output
        return elapsed
