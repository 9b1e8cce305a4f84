"""Seeded fault injection: one fault at a random moment, from the first login to the exit.

GPURUN_FAULT_ROUNDS sets the number of rounds for each way, and GPURUN_FAULT_SEED the first seed.
"""

import os
import random
import signal
import time

ROUNDS = int(os.environ.get("GPURUN_FAULT_ROUNDS", "4"))
FIRST_SEED = int(os.environ.get("GPURUN_FAULT_SEED", "0"))
TIMEOUTS = ["--grace=1", "--host-timeout=2", "--start-timeout=5", "--ssh-timeout=3"]
RANKS = 3
NAMES = {
    "rank": ("mpi_job", "sleep"),
    "daemon": ("orted", "prted", "hydra_pmi_proxy"),
    "mpirun": ("mpirun", "prterun"),
    "helper": ("gpurun-node", "gpurun-agent"),
}
SIGNALS = [signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP]


def start(way):
    # Each rank leaves a child behind, and only a rank that has done its work says so.
    work = "sleep 0.3" if way.name == "gloo" else f"{way.mpi_job} rounds 20 >/dev/null"
    script = f"(setsid tail -f /dev/null >/dev/null 2>&1 &); {work} && echo finished"
    return way.start("-H", "qs2:1,qs3:2", *TIMEOUTS, "sh", "-c", script)


def strike(way, job, target, chance):
    """Signals a process of that kind as soon as there is one."""
    number = chance.choice(SIGNALS)
    if target == "gpurun":
        job.signal(number)
        return f"{number.name} to gpurun"
    machines = {
        each.name: each
        for name in ("qs2", "qs3")
        for each in (way.cluster[name], way.machine(name))
    }
    while job.process.poll() is None:
        found = [p for p in way.cluster.leftovers(wait=0) if p.name.startswith(NAMES[target])]
        if found:
            victim = chance.choice(found)
            machines[victim.machine].run(f"kill -{number:d} {victim.pid}", check=False)
            return f"{number.name} to {victim}"
    return f"no {target} was left"


def play(way, seed, length):
    chance = random.Random(f"{way.name} {seed}")
    targets = ["rank", "helper", "gpurun", "link"]
    target = chance.choice(targets if way.name == "gloo" else [*targets, "daemon", "mpirun"])
    job = start(way)
    time.sleep(chance.uniform(0, length))
    if target == "link":
        host = way.cluster[chance.choice(["qs2", "qs3"])]
        is_brief = chance.random() < 0.3
        fault = f"a cut at {host.name}"
        with host.cut_off():
            time.sleep(0.5) if is_brief else job.wait()
    else:
        fault = strike(way, job, target, chance)
    status = job.wait()
    story = f"seed {seed}, {fault}, status {status}:\n{job.stdout}{job.stderr}"
    if status == 0:
        assert job.stdout.count("finished") == RANKS, story
    elif target != "gpurun":
        assert status > 0, story
        assert "error  " in job.stderr, story
    if target == "link":
        way.cluster.end_idle_sessions()
    assert way.cluster.leftovers() == [], story
    assert way.cluster.leftover_files() == [], story
    return target, status


def test_no_fault_hangs_leaves_anything_or_passes_for_success(way):
    began = time.monotonic()
    assert start(way).wait() == 0
    length = time.monotonic() - began
    outcomes = [play(way, seed, length) for seed in range(FIRST_SEED, FIRST_SEED + ROUNDS)]
    print(way.name, sorted(outcomes))
