"""The cluster as a whole: its hosts, networks, keys and lifetime."""

import functools
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from .host import Host
from .locations import CACHE, CHECKOUT, ENGINES, PACKAGE, STATE_PARENT
from .sanitizers import REPORTS_FOLDER, take_reports
from .switch import Switch
from .waiting import wait_until

SUBNET = "192.168.60.0/24"


@functools.lru_cache(maxsize=None)
def missing_requirement(engines=False):
    """Why no cluster can start on this machine, or None."""
    if os.geteuid() != 0:
        return "the test cluster needs root"
    probe = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "true"]
    if subprocess.run(probe, capture_output=True, check=False).returncode != 0:
        return "namespaces are not allowed here"
    if engines and not (ENGINES / ".stamp").exists():
        return "Docker and Podman are not unpacked: run ./dev setup"
    return None


def _in_parallel(function, items):
    with ThreadPoolExecutor(max_workers=8) as pool:
        return list(pool.map(function, items))


class Cluster:
    """Hosts with the given names and a launching machine, on one subnet.

    `prefix` is an installed gpurun. It and the `visible` folders can be read everywhere.
    """

    def __init__(self, *names, docker=False, podman=False, prefix=None, visible=()):
        self.prefix = Path(prefix).resolve() if prefix else None
        self.children = []
        self.services = set()
        self._user_ids = {}
        # Only this process holds the writing end, so the hosts see it close however we end.
        self._tether, self._tether_hold = os.pipe()
        self._tethered = []
        self.state = Path(tempfile.mkdtemp(prefix="gpurun-cluster-", dir=STATE_PARENT))
        self.start_tethered(["bash", PACKAGE / "sweep.sh", self.state])
        try:
            self._make_folders([CHECKOUT, CACHE, self.prefix, *visible])
            self._boot(names)
            for engine in ["docker"] * docker + ["podman"] * podman:
                _in_parallel(lambda host, engine=engine: host.start_engine(engine), self.hosts)
        except BaseException:
            self.close()
            raise

    def _make_folders(self, visible):
        self.state.chmod(0o755)
        self.shared = self.state / "shared"
        self._reports = self.state / "sanitizer-reports"
        for folder in (self.shared, self._reports):
            folder.mkdir()
            folder.chmod(0o1777)
        folders = sorted({Path(path).resolve() for path in visible if path and Path(path).exists()})
        self.mounts = [(folder, folder, "ro") for folder in folders]
        self.mounts += [(self.shared, self.shared, "rw"), (self._reports, REPORTS_FOLDER, "rw")]

    def _boot(self, names):
        key = self.state / "id_ed25519"
        keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "test", "-f", key]
        subprocess.run(keygen, check=True)
        self._private_key = key.read_text()
        self.public_key = key.with_suffix(".pub").read_text()

        self._switch = Switch(self)
        everyone = _in_parallel(lambda name: Host(self, name), ["launcher", *names])
        self.launcher, *self.hosts = everyone
        self._by_name = {host.name: host for host in everyone}
        addresses = self.add_network(SUBNET, "eth0")
        hosts_file = "127.0.0.1 localhost\n::1 ip6-localhost\n"
        hosts_file += "".join(f"{address} {name}\n" for name, address in addresses.items())

        def configure(host):
            host.address = addresses[host.name]
            host.write("/etc/hosts", hosts_file)
            self.services.update(host.processes())
            if host is not self.launcher:
                host.new_host_key()
                host.authorize()
                host.restart_sshd()

        _in_parallel(configure, everyone)
        self.give_key(self.launcher)
        if self.prefix:
            self.launcher.path("/usr/local/bin/gpurun").symlink_to(self.prefix / "bin/gpurun")

    def start_tethered(self, argv, **options):
        """Starts a process whose stdin closes when the cluster or its owner ends."""
        process = subprocess.Popen(argv, stdin=self._tether, start_new_session=True, **options)
        self._tethered.append(process)
        return process

    def close(self):
        if not self._tethered:
            return
        os.close(self._tether_hold)
        os.close(self._tether)
        # A host cannot finish ending until we have reaped our children inside it.
        for child in self.children:
            child.kill()
        for process in self.children + self._tethered:
            process.wait()
        self._tethered = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def __getitem__(self, name):
        return self._by_name[name]

    def user_id(self, name):
        return self._user_ids.setdefault(name, 2000 + len(self._user_ids))

    def add_network(self, subnet, interfaces, *, mtu=1500):
        """Adds a subnet and returns each member's address by name.

        `interfaces` maps the members to their interface names; one name puts every host and the
        launcher on it. A host has the same number in every subnet: the launcher 1, the others 2 on.
        """
        if isinstance(interfaces, str):
            interfaces = dict.fromkeys(self._by_name, interfaces)
        numbers = {name: number for number, name in enumerate(self._by_name, start=1)}
        plugs = [(self[name], interface, numbers[name]) for name, interface in interfaces.items()]
        return self._switch.connect(subnet, plugs, mtu)

    def shape(self, name, *, send=None, receive=None, receive_from=None):
        """Limits a host's eth0 with tc, in Mbit/s, in place of any earlier limits.

        `receive_from` maps the names of other hosts to a rate for their traffic alone.
        """
        by_source = {self[other].address: rate for other, rate in (receive_from or {}).items()}
        self._switch.shape(self[name], "eth0", send, receive, by_source)

    def shape_all(self, megabits):
        """Lets every host send at this rate, and lifts the other limits."""
        _in_parallel(lambda host: self.shape(host.name, send=megabits), self.hosts)

    def pin_neighbours(self):
        """Spares eth0 its ARP requests. All hosts' answers share one table of the real machine,
        which about 32 hosts fill, but permanent entries do not count."""
        everyone = self._by_name.values()
        macs = {host: host.path("/sys/class/net/eth0/address").read_text() for host in everyone}
        batch = "".join(
            f"neighbour replace {host.address} dev eth0 nud permanent lladdr {mac}"
            for host, mac in macs.items()
        )
        _in_parallel(lambda host: host.run(["ip", "-batch", "-"], input=batch), everyone)

    def give_key(self, machine, user="root"):
        """Lets a user of a host or container log in to every host, whose keys it then knows."""
        folder = f"{machine.account(user).home}/.ssh"
        known = "".join(f"{host.name},{host.address} {host.host_key}\n" for host in self.hosts)
        machine.write(f"{folder}/id_ed25519", self._private_key, mode=0o600, user=user)
        machine.write(f"{folder}/id_ed25519.pub", self.public_key, user=user)
        machine.write(f"{folder}/known_hosts", known, user=user)

    def start_containers(self, name, **options):
        """Starts a container of this name on every host, and returns them in the hosts' order."""
        return _in_parallel(lambda host: host.start_container(name, **options), self.hosts)

    def gpurun(self, *arguments, on=None, check=False, **options):
        command = [self.prefix / "bin/gpurun", *arguments]
        return (on or self.launcher).run(command, check=check, **options)

    def start_gpurun(self, *arguments, on=None, **options):
        return (on or self.launcher).popen([self.prefix / "bin/gpurun", *arguments], **options)

    def _machines(self):
        hosts = self._by_name.values()
        return [*hosts, *(inner for host in hosts for inner in host.containers.values())]

    def leftover_files(self):
        """What gpurun and the MPIs keep in the temporary folders only while a job runs."""
        patterns = ["gpurun-job-*", "ompi.*", "prte.*", "vader_segment*", "sm_segment*"]
        return [
            f"{machine.name}:{folder}/{file.name}"
            for machine in self._machines()
            for folder in ("/tmp", "/dev/shm")
            for pattern in patterns
            for file in machine.path(folder).glob(pattern)
        ]

    def leftovers(self, wait=10):
        """Processes that the cluster did not start as services, after `wait` seconds to end."""

        def find():
            running = (process for machine in self._machines() for process in machine.processes())
            return [process for process in running if process not in self.services]

        with suppress(TimeoutError):
            wait_until(lambda: not find(), "processes to end", wait)
            return []
        return find()

    def end_idle_sessions(self):
        """After an outage, sshd keeps a session with nothing in it until TCP gives up."""
        wait_until(
            lambda: all(process.name.startswith("sshd") for process in self.leftovers(wait=0)),
            "all but sshd to end",
        )
        for host in self.hosts:
            host.end_sessions()

    def take_sanitizer_reports(self):
        """Removes and returns what the sanitizers have reported on any host or container."""
        return take_reports(self._reports)
