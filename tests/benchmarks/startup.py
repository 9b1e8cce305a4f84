"""Whole-process time of a job of one allreduce, under gpurun and its peers in turn."""

from statistics import median

from cluster.peers import Peer

from .rig import Rig

HOST_COUNTS = [2, 8, 32]
ROUNDS = 5

GPURUN = "gpurun"
FIRST_LAUNCH = "gpurun, first launch"
UNCACHED = "horovodrun `--disable-cache`"
CACHED = "horovodrun, cached"
PLAIN = "mpirun, horovodrun's flags"
TUNED = "mpirun, tuned"


def mpirun(rig, *parameters):
    return [
        *("mpirun", "--allow-run-as-root", "--tag-output", *rig.slots),
        *("-bind-to", "none", "-map-by", "slot", "-mca", "pml", "ob1"),
        *("-mca", "btl_tcp_if_include", "eth0", "-x", "NCCL_SOCKET_IFNAME=eth0"),
        *(word for name, value in parameters for word in ("-mca", name, value)),
    ]


def timers(rig):
    horovod = Peer.named("horovod_openmpi")
    if not horovod.installed:
        raise SystemExit("horovodrun is not installed: ./dev peers needs micromamba")

    def first_launch():
        for host in rig.hosts:
            host.run(["rm", "-rf", "/root/.cache/gpurun"])
        return rig.time_job([rig.program, *rig.slots])

    def horovodrun(*options):
        return rig.time_job(["horovodrun", *rig.slots, *options], env=horovod.env)

    tuned = mpirun(
        rig,
        ("btl", "self,vader,tcp"),
        ("osc", "^ucx,rdma"),
        ("plm_rsh_args", "-o KexAlgorithms=curve25519-sha256"),
        # These hosts share the machine's cores, which gpurun's settings allow for too.
        ("mpi_yield_when_idle", "1"),
    )
    return {
        FIRST_LAUNCH: first_launch,
        GPURUN: lambda: rig.time_job([rig.program, *rig.slots]),
        TUNED: lambda: rig.time_job(tuned),
        PLAIN: lambda: rig.time_job(mpirun(rig, ("btl", "^openib"))),
        CACHED: lambda: horovodrun("--network-interface", "eth0"),
        UNCACHED: lambda: horovodrun("--disable-cache", "--start-timeout", "300"),
    }


def measure(host_count, prefix):
    with Rig(host_count, prefix) as rig:
        launchers = timers(rig)
        rounds = [{name: run() for name, run in launchers.items()} for _ in range(1 + ROUNDS)]
    # The first round fills the page cache, and horovodrun's own.
    seconds = {name: median(each[name] for each in rounds[1:]) for name in launchers}
    ours = seconds.pop(GPURUN)
    return {
        GPURUN: f"{ours:.2f} s",
        **{name: f"{theirs:.2f} s ({theirs / ours:.2f}x)" for name, theirs in seconds.items()},
    }
