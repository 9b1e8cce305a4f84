"""Seeded fault injection: one fault at a random moment, from the first login to the exit.

A round counts only if its fault hit something, and is played again until it does.
GPURUN_FAULT_ROUNDS sets the number of rounds for each way, and GPURUN_FAULT_SEED the first seed.
"""

import os
import random
import re
import signal
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

ROUNDS = int(os.environ.get("GPURUN_FAULT_ROUNDS", "4"))
FIRST_SEED = int(os.environ.get("GPURUN_FAULT_SEED", "0"))
TRIES = 3
RANKS = {"qs2": 1, "qs3": 2}
NAMES = {
    "rank": ("mpi_job", "waiter"),
    "daemon": ("orted", "prted", "hydra_pmi_proxy"),
    "mpirun": ("mpirun", "prterun"),
    "helper": ("gpurun-node", "gpurun-agent"),
}
SIGNALS = [signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP]
STARTING, RUNNING, ENDING = "starting", "running", "ending"
START_SECONDS = 0.7


class Round:
    """A job that cannot end before `let_end()`. Each fault returns what it hit, or None."""

    def __init__(self, way, chance, moment, timeouts):
        self.way, self.cluster, self.chance, self.moment = way, way.cluster, chance, moment
        self.host = self.cluster[chance.choice(list(RANKS))]
        self.folder = Path(tempfile.mkdtemp(dir=self.cluster.shared))
        self.expected = None
        flag, waiter = self.folder / "end", self.folder / "waiter"
        waiter.write_text(f"#!/bin/sh\necho ready $$\nuntil [ -e {flag} ]; do sleep 0.05; done\n")
        waiter.chmod(0o755)
        work = waiter if way.name == "gloo" else f"{way.mpi_job} until {flag}"
        # Each rank leaves a child behind, and only a rank that has done its work says so.
        script = f"(setsid tail -f /dev/null >/dev/null 2>&1 &); {work} && echo finished"
        self.job = way.start("-H", "qs2:1,qs3:2", "--grace=1", *timeouts, "sh", "-c", script)

    def let_end(self):
        (self.folder / "end").touch()

    def is_running(self):
        return self.job.process.poll() is None

    def expect(self, status, words=""):
        """While the job starts or ends, other outcomes are right too."""
        if self.moment == RUNNING:
            self.expected = status, words

    def find(self, choose):
        """The processes that `choose` picks, as soon as there are any."""
        while self.is_running():
            if found := [each for each in self.cluster.leftovers(wait=0) if choose(each)]:
                return found
            time.sleep(0.01)
        return []

    def signal_one(self, kind):
        # UCX, in some MPIs, takes HUP for a request to log more.
        number = self.chance.choice(SIGNALS[:-1] if kind == "rank" else SIGNALS)
        found = self.find(lambda each: each.name.startswith(NAMES[kind]))
        if not found:
            return None
        victim = self.chance.choice(found)
        name, _, container = victim.machine.partition("/")
        machine = self.way.machine(name) if container else self.cluster[name]
        if machine.run(f"kill -{number:d} {victim.pid}", check=False).returncode != 0:
            return None
        if kind == "rank":
            self.expect(128 + number, rf"job\.failed  rank \d on {name} ")
        # Hydra starts the first host's proxy itself, and does not notice its end.
        elif kind != "helper" and number == signal.SIGKILL and (kind, name) != ("daemon", "qs2"):
            self.expect(125, rf"job\.failed  \w+ on {name} was killed by SIGKILL")
        return f"{number.name} to {victim}"

    def signal_gpurun(self):
        number = self.chance.choice(SIGNALS)
        if not self.is_running():
            return None
        self.job.signal(number)
        self.expect(-number if number == signal.SIGKILL else 128 + number)
        return f"{number.name} to gpurun"

    def sessions(self, host):
        return self.find(lambda each: each.machine == host.name and each.name.startswith("sshd"))

    def cut(self, machines, until):
        """A cut has hit something if it came between gpurun and a session."""
        if not self.sessions(self.host):
            return None
        with ExitStack() as stack:
            for machine in machines:
                stack.enter_context(machine.cut_off())
            has_hit = self.is_running() and self.sessions(self.host)
            until()
        return has_hit and f"a cut at {machines}"

    def brief_cut(self):
        self.expect(0)
        machines = self.chance.choice([[self.host], self.cluster.hosts, [self.cluster.launcher]])
        return self.cut(machines, lambda: time.sleep(self.chance.uniform(0.2, 2)))

    def lasting_cut(self):
        self.expect(125, rf"host\.silent  {self.host.name} ")
        return self.cut([self.host], self.job.wait)

    def launcher_offline(self):
        self.expect(125, r"launcher\.offline")
        return self.cut([self.cluster.launcher], self.job.wait)

    def kill(self, host, processes):
        if not processes:
            return None
        pids = [each.pid for each in processes]
        # Stopped first, so that none has time to react to another's end.
        host.run(["kill", "-STOP", *pids], check=False)
        result = host.run(["kill", "-KILL", *pids], check=False)
        return result.stderr.count("\n") < len(pids) and f"KILL to {processes}"

    def end_sessions(self):
        self.expect(0)
        hosts = self.chance.choice([[self.host], self.cluster.hosts])
        hits = [self.kill(host, self.sessions(host)) for host in hosts]
        return any(hits) and f"the sessions of {hosts}"

    def lock_out(self):
        self.expect(125, rf"host\.lost  {self.host.name} (?s:.*)A new login failed")
        sessions = self.sessions(self.host)
        self.host.path("/root/.ssh/authorized_keys").unlink()
        try:
            if hit := self.kill(self.host, sessions):
                self.job.wait()
            return hit
        finally:
            self.host.authorize()

    def reboot(self):
        self.expect(125, rf"host\.lost  {self.host.name} ")
        if not self.sessions(self.host):
            return None
        listener = self.host.path("/run/sshd.pid").read_text().strip()
        machines = dict.fromkeys([self.host, self.way.machine(self.host.name)])
        hits = []
        # No new login gets in until nothing of the job is left.
        self.host.run(["kill", "-STOP", listener])
        for machine in machines:
            while own := set(machine.processes()) - self.cluster.services:
                hits.append(self.kill(machine, own))
        self.host.run(["kill", "-CONT", listener])
        return any(hits) and f"KILL to all on {self.host}"


SHORT = ["--host-timeout=2"]
FAULTS = {
    "rank": (lambda round_: round_.signal_one("rank"), []),
    "daemon": (lambda round_: round_.signal_one("daemon"), []),
    "mpirun": (lambda round_: round_.signal_one("mpirun"), []),
    "helper": (lambda round_: round_.signal_one("helper"), []),
    "gpurun": (Round.signal_gpurun, []),
    "brief cut": (Round.brief_cut, []),
    "sessions": (Round.end_sessions, []),
    "reboot": (Round.reboot, []),
    "lasting cut": (Round.lasting_cut, SHORT),
    "launcher offline": (Round.launcher_offline, SHORT),
    "denied login": (Round.lock_out, SHORT),
}


def play(way, kind, moment, chance):
    """Returns whether the fault hit anything."""
    fault, timeouts = FAULTS[kind]
    if timeouts and moment == STARTING:
        timeouts = [*timeouts, "--start-timeout=4", "--ssh-timeout=3"]
    round_ = Round(way, chance, moment, timeouts)
    job, cluster = round_.job, way.cluster
    if moment == STARTING:
        time.sleep(chance.uniform(0, START_SECONDS))
    else:
        job.ready(sum(RANKS.values()))
    if moment == ENDING:
        round_.let_end()
        time.sleep(chance.uniform(0, 0.05))
    hit = fault(round_)
    if not round_.expected or round_.expected[0] == 0:
        round_.let_end()

    status = job.wait()
    story = f"{kind} while {moment}: {hit}, status {status}:\n{job.stdout}{job.stderr}"
    if status == 0:
        assert job.stdout.count("finished") == sum(RANKS.values()), story
    elif kind != "gpurun":
        assert status > 0, story
        assert "error  " in job.stderr, story
    if hit and round_.expected:
        assert status == round_.expected[0], story
        assert re.search(round_.expected[1], job.stderr), story
    assert "gpurun0000" not in job.stderr, story

    if "cut" in kind or kind == "launcher offline":
        cluster.end_idle_sessions()
    assert cluster.leftovers(wait=15) == [], story
    if kind == "reboot":
        # Nothing was left there to clean up, so the next helper does.
        way.run("-H", round_.host.name, "true")
    if kind in ("mpirun", "daemon") and moment == STARTING and way.name == "openmpi5":
        # A rank that finds no daemon starts alone, and Open MPI then ignores the job's folder.
        for host in cluster.hosts:
            host.run("rm -rf /tmp/ompi.*")
    assert cluster.leftover_files() == [], story
    return bool(hit)


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + ROUNDS))
def test_no_fault_hangs_leaves_anything_or_passes_for_success(way, seed, record_property):
    chance = random.Random(f"{way.name} {seed}")
    kinds = [kind for kind in FAULTS if way.name != "gloo" or kind not in ("daemon", "mpirun")]
    kind, moment = chance.choice(kinds), chance.choice([STARTING, RUNNING, RUNNING, ENDING])
    for tries in range(1, TRIES + 1):
        if play(way, kind, moment, chance):
            record_property("fault", f"{kind} while {moment}, try {tries}")
            return
        moment = RUNNING if tries >= 2 else moment
    pytest.fail(f"{kind} hit nothing in {TRIES} tries")
