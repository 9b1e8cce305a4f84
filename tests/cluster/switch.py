"""The cluster's bridges, which live in a network namespace of their own."""

import ipaddress
import itertools
import subprocess

from .locations import SYSTEM_PATH

# A bucket makes up for a late timer on a busy machine, and a queue keeps TCP from losing packets.
BUCKET_SECONDS = 0.01
QUEUE_PACKETS = 5000


def _batch(program, pid, commands):
    subprocess.run(
        ["nsenter", f"--net=/proc/{pid}/ns/net", program, "-batch", "-"],
        input="".join(f"{command}\n" for command in commands),
        env={"PATH": SYSTEM_PATH},
        text=True,
        check=True,
    )


def _shape(pid, device, megabits, by_source):
    """Limits what leaves a device, and what leaves it from some addresses to other rates."""
    commands = [f"qdisc replace dev {device} root pfifo", f"qdisc delete dev {device} root"]
    if megabits or by_source:
        commands.append(f"qdisc add dev {device} root handle 1: htb default 1")
    for number, (source, rate) in enumerate({None: megabits, **by_source}.items(), start=1):
        if not rate:
            continue
        place, bucket = f"1:{number:x}", int(rate * 1e6 / 8 * BUCKET_SECONDS)
        commands += [
            f"class add dev {device} parent 1: classid {place} htb rate {rate}mbit"
            f" burst {bucket} cburst {bucket} quantum 65536",
            f"qdisc add dev {device} parent {place} pfifo limit {QUEUE_PACKETS}",
        ]
        if source:
            commands.append(
                f"filter add dev {device} parent 1: protocol ip"
                f" u32 match ip src {source} flowid {place}"
            )
    _batch("tc", pid, commands)


class Switch:
    def __init__(self, cluster):
        holder = cluster.start_tethered(
            ["unshare", "--net", "sh", "-c", "echo ready; exec cat"], stdout=subprocess.PIPE
        )
        with holder.stdout:
            if not holder.stdout.readline():
                raise RuntimeError("could not make a network namespace")
        self._pid = holder.pid
        # The kernel brings a veth up late, by up to a second, if both ends have the same index.
        self._indexes = itertools.count(1000)
        self._ports = {}

    def connect(self, subnet, plugs, mtu):
        """Joins each (host, interface name, host number) to a new bridge; returns the addresses."""
        network = ipaddress.ip_network(subnet)
        bridge = f"bridge{next(self._indexes)}"
        commands = [f"link add {bridge} up type bridge mcast_snooping 0"]
        for host, interface, _ in plugs:
            index = next(self._indexes)
            self._ports[host, interface] = f"port{index}"
            commands += [
                f"link add port{index} index {index} mtu {mtu} type veth"
                f" peer name {interface} mtu {mtu} netns {host.pid}",
                f"link set port{index} master {bridge} up",
            ]
        _batch("ip", self._pid, commands)

        flags = "nodad" if network.version == 6 else "broadcast +"
        for host, interface, number in plugs:
            address = f"{network[number]}/{network.prefixlen}"
            commands = [f"address add {address} {flags} dev {interface}"]
            _batch("ip", host.pid, [*commands, f"link set {interface} up", "link set lo up"])
        return {host.name: str(network[number]) for host, _, number in plugs}

    def shape(self, host, interface, send, receive, by_source):
        _shape(host.pid, interface, send, {})
        _shape(self._pid, self._ports[host, interface], receive, by_source)
