"""A launch with --sync, beside parallel rsync over ssh followed by the same launch."""

import random
import shutil
import time
from contextlib import suppress
from statistics import median

from cluster.jobs import Running

from .footprint import peak_megabytes
from .rig import Rig

HOST_COUNTS = [8]
ROUNDS = 5
FILES = 5000
FILE_BYTES = 10_000
FOLDER = "/root/project"


def make_tree(rig, files, size):
    for host in rig.hosts:
        shutil.rmtree(host.path(FOLDER), ignore_errors=True)
    top = rig.first.path(FOLDER)
    noise = random.Random(0).getrandbits(16 * size).to_bytes(2 * size, "little")
    for number in range(files):
        file = top / f"package{number // 500}/part{number // 50}/module{number}.dat"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(noise[number % size :][:size])
    (top / "edited").write_text("0\n")
    rig.first.run(["git", "init", "-q"], cwd=FOLDER)


class Site(Rig):
    """The launching machine is none of the hosts, so every host needs a copy."""

    def __init__(self, host_count, prefix):
        super().__init__(host_count, prefix)
        self.first = self.launcher
        self.launch = [self.program, *self.slots]
        self.edits = 0

    def rsync(self):
        names = " ".join(host.name for host in self.hosts)
        script = f'for h in {names}; do rsync -a --exclude=.git ./ $h:{FOLDER} & done; wait; "$@"'
        return ["sh", "-c", script, "sh", *self.launch]

    def time_copy(self, launcher):
        """Every rank must see the last edit."""
        elapsed, output = self.time([*launcher, "cat", "edited"], cwd=FOLDER)
        assert output.count(f":{self.edits}\n") == len(self.hosts), output
        return elapsed

    def time_first_and_edit(self, launcher):
        for host in self.hosts:
            shutil.rmtree(host.path(FOLDER), ignore_errors=True)
        first = self.time_copy(launcher)
        self.edits += 1
        # rsync goes by size and time.
        self.first.write(f"{FOLDER}/edited", f"{self.edits}\n" + "\n" * self.edits)
        return first, self.time_copy(launcher)

    def measure_memory(self, files, size):
        shutil.rmtree(self.first.path(FOLDER), ignore_errors=True)
        make_tree(self, files, size)
        command = ("sh", "-c", "echo ready $$; exec sleep 600")
        job = Running(self, "--sync", *self.slots, *command, cwd=FOLDER)
        helper = 0
        while ":ready " not in job.stdout:
            assert job.process.poll() is None, job.stderr
            for process in self.hosts[0].processes():
                if process.argv[:1] == ("gpurun-node",) or process.name.startswith("gpurun"):
                    # It may have ended since.
                    with suppress(OSError, TypeError):
                        helper = max(helper, peak_megabytes(self.hosts[0], process.pid))
            time.sleep(0.02)
        (gpurun,) = [each.pid for each in self.first.processes() if each.name == "gpurun"]
        cell = f"{peak_megabytes(self.first, gpurun):.0f} MB, and {helper:.1f} MB on a host"
        job.process.terminate()
        job.wait()
        return cell


def measure(host_count, prefix):
    with Site(host_count, prefix) as site:
        make_tree(site, FILES, FILE_BYTES)
        rounds = [
            (
                *site.time_first_and_edit([*site.launch, "--sync"]),
                site.time_copy(site.launch),
                *site.time_first_and_edit(site.rsync()),
            )
            for _ in range(1 + ROUNDS)
        ]
        first, edit, plain, rsync_first, rsync_edit = map(median, zip(*rounds[1:]))
        return {
            "A launch alone": f"{plain:.2f} s",
            "One file edited, `--sync`": f"{edit:.2f} s ({edit - plain:+.2f} s)",
            "One file edited, rsync": f"{rsync_edit:.2f} s ({rsync_edit / edit:.2f}x)",
            "First copy, `--sync`": f"{first:.2f} s",
            "First copy, rsync": f"{rsync_first:.2f} s ({rsync_first / first:.2f}x)",
            "Memory": site.measure_memory(FILES, FILE_BYTES),
            "Memory, files 10 times as large": site.measure_memory(FILES, 10 * FILE_BYTES),
            "Memory, 10 times as many files": site.measure_memory(10 * FILES, FILE_BYTES),
        }
