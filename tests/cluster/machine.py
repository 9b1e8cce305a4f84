"""What hosts and containers have in common: commands, files, users and processes."""

import os
import shlex
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import PurePath

from .locations import SYSTEM_PATH
from .namespaces import spawn_inside


@dataclass(frozen=True)
class Process:
    machine: str
    pid: int  # As that machine sees it, so that machine.run(f"kill {pid}") works.
    started: int = field(repr=False)
    parent: int = field(compare=False)
    name: str = field(compare=False)
    argv: tuple = field(compare=False)


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int
    home: str
    shell: str


class Machine:
    def __init__(self, cluster, name, proc, environment=()):
        self.cluster = cluster
        self.name = name
        self.proc = proc
        self._environment = {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8", **dict(environment)}

    def __repr__(self):
        return f"<{type(self).__name__} {self.name}>"

    def popen(self, command, *, env=None, user="root", cwd=None, **options):
        """Starts an argv list or shell text. A None in `env` removes that variable."""
        argv = ["bash", "-c", command] if isinstance(command, str) else command
        account = self.account(user)
        identity = {"HOME": account.home, "SHELL": account.shell, "USER": user, "LOGNAME": user}
        variables = {**self._environment, **identity, **(env or {})}
        wrapper = ["env", "--ignore-environment", f"--chdir={cwd or account.home}"]
        wrapper += [f"{name}={value}" for name, value in variables.items() if value is not None]
        if account.uid != 0:
            ids = [f"--reuid={account.uid}", f"--regid={account.gid}"]
            wrapper = ["setpriv", *ids, "--init-groups", *wrapper]
        defaults = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
            "start_new_session": True,
            "env": {"PATH": SYSTEM_PATH},
        }
        words = [word if isinstance(word, bytes) else str(word) for word in argv]
        process = spawn_inside(self.proc, [*wrapper, *words], **{**defaults, **options})
        self.cluster.children.append(process)
        return process

    def run(self, command, *, input=None, check=True, timeout=120, **options):
        """Runs to the end. The output is text that keeps every byte, also a carriage return."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
            input = os.fsencode(input)
        timed_out = False
        with self.popen(command, text=False, **options) as process:
            try:
                streams = process.communicate(input, timeout)
            except subprocess.TimeoutExpired as expired:
                streams, timed_out = (expired.stdout, expired.stderr), True
            finally:
                process.kill()
        stdout, stderr = (os.fsdecode(stream or b"") for stream in streams)
        if timed_out or (check and process.returncode != 0):
            shown = command if isinstance(command, str) else shlex.join(map(str, command))
            outcome = f"ran over {timeout} s" if timed_out else f"exited {process.returncode}"
            raise AssertionError(f"on {self.name}, `{shown}` {outcome}:\n{stdout}{stderr}")
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def path(self, inside):
        """The path by which the test itself reaches a file of this machine."""
        outside = self.proc / "root"
        for part in PurePath("/", inside).parts[1:]:
            outside /= part
            # The kernel would follow an absolute link to the real machine's file.
            if outside.is_symlink() and (target := os.readlink(outside)).startswith("/"):
                outside = self.path(target)
        return outside

    def write(self, inside, content, *, mode=0o644, user="root"):
        """Writes text or bytes, making any missing folder, and returns the path given."""
        account = self.account(user) if user != "root" else None
        file = self.path(inside)
        created = [folder for folder in file.parents if not folder.exists()]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(os.fsencode(content))
        file.chmod(mode)
        if account:
            for owned in (*created, file):
                os.chown(owned, account.uid, account.gid)
        return inside

    def hide(self, *programs):
        """Makes programs of the machine's read-only /usr impossible to run here."""
        for program in programs:
            self.run(["mount", "--bind", "/dev/null", program])

    def set_speed(self, interface, megabits):
        """Changes the speed that /sys reports here; traffic is as fast as before."""
        file = self.write(f"/run/speeds/{interface}", f"{megabits}\n")
        self.run(["mount", "--bind", file, f"/sys/class/net/{interface}/speed"])

    def account(self, user):
        for line in self.path("/etc/passwd").read_text().splitlines():
            name, _, uid, gid, _, home, shell = line.split(":")
            if name == user:
                return Account(int(uid), int(gid), home, shell)
        raise KeyError(f"{self.name} has no user {user}")

    def add_user(self, name, *, shell="/bin/bash", groups=()):
        """Adds a user, with the same ID on every machine of the cluster."""
        options = ["--uid", self.cluster.user_id(name), "--shell", shell, "--password", "*"]
        self.run(["useradd", "--create-home", *options, "--groups", ",".join(groups), name])

    def processes(self):
        """The living processes of this machine, without those of its containers."""
        ours = os.readlink(self.proc / "ns/pid")
        found = []
        for folder in self.path("/proc").glob("[0-9]*"):
            with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
                name, _, rest = os.fsdecode((folder / "stat").read_bytes()).rpartition(") ")
                state, parent, *fields = rest.split()
                if state in "ZX" or os.readlink(folder / "ns/pid") != ours:
                    continue
                argv = os.fsdecode((folder / "cmdline").read_bytes()).rstrip("\0").split("\0")
                found.append(
                    Process(
                        machine=self.name,
                        pid=int(folder.name),
                        started=int(fields[17]),
                        parent=int(parent),
                        name=name.partition("(")[2],
                        argv=tuple(argv),
                    )
                )
        return found

    @contextmanager
    def starting_services(self):
        """Processes that start in this block are not leftovers."""
        before = set(self.processes())
        yield
        self.cluster.services.update(set(self.processes()) - before)
