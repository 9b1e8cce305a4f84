"""Whole-process time of a job of one allreduce, under gpurun and its peers in turn."""

from statistics import median

from cluster.peers import Peer

from .rig import TUNING, Rig

HOST_COUNTS = [2, 8, 32]
ROUNDS = 5

GPURUN = "gpurun"
FIRST_LAUNCH = "gpurun, first launch"
UNCACHED = "horovodrun `--disable-cache`"
CACHED = "horovodrun, cached"
PLAIN = "mpirun, horovodrun's flags"
TUNED = "mpirun, tuned"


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

    return {
        FIRST_LAUNCH: first_launch,
        GPURUN: lambda: rig.time_job([rig.program, *rig.slots]),
        TUNED: lambda: rig.time_job(rig.mpirun(TUNING)),
        PLAIN: lambda: rig.time_job(rig.mpirun({"btl": "^openib"})),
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
