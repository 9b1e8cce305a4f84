"""python -m cluster.demo PREFIX: the check and the benchmark on two hosts' containers."""

import subprocess
import sys

from . import Cluster, missing_requirement

HOSTS = "qs2:4,qs3:8"
CONTAINER = "horovod_1"


def say(text):
    print(f"\n==> {text}", flush=True)


def check_and_bench(start, options):
    for subcommand in ("check", "bench"):
        arguments = [subcommand, *options]
        say(" ".join(["gpurun", *arguments]))
        if status := start(arguments).wait():
            return status
    return 0


def main(prefix):
    if reason := missing_requirement(engines=True):
        say(f"Using this machine alone, because {reason}")
        return check_and_bench(lambda words: subprocess.Popen([f"{prefix}/bin/gpurun", *words]), [])

    say(f"Raising qs2 and qs3, each with sshd, Docker and the container {CONTAINER}")
    with Cluster("qs2", "qs3", docker=True, prefix=prefix) as cluster:
        cluster.start_containers(CONTAINER)
        cluster.launcher.write("/root/hosts", f"{HOSTS}\n")
        say(f"The file hosts holds {HOSTS}")
        status = check_and_bench(
            lambda words: cluster.start_gpurun(*words, stdout=None, stderr=None),
            ["--hostfile", "hosts", "--container", CONTAINER],
        )
    say("The cluster is gone")
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
