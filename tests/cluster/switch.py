"""The cluster's bridges, which live in a network namespace of their own."""

import ipaddress
import itertools
import subprocess

from .locations import SYSTEM_PATH


def _ip(pid, commands):
    subprocess.run(
        ["nsenter", f"--net=/proc/{pid}/ns/net", "ip", "-batch", "-"],
        input="".join(f"{command}\n" for command in commands),
        env={"PATH": SYSTEM_PATH},
        text=True,
        check=True,
    )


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

    def connect(self, subnet, plugs, mtu):
        """Joins each (host, interface name, host number) to a new bridge; returns the addresses."""
        network = ipaddress.ip_network(subnet)
        bridge = f"bridge{next(self._indexes)}"
        commands = [f"link add {bridge} up type bridge mcast_snooping 0"]
        for host, interface, _ in plugs:
            index = next(self._indexes)
            commands += [
                f"link add port{index} index {index} mtu {mtu} type veth"
                f" peer name {interface} mtu {mtu} netns {host.pid}",
                f"link set port{index} master {bridge} up",
            ]
        _ip(self._pid, commands)

        flags = "nodad" if network.version == 6 else "broadcast +"
        for host, interface, number in plugs:
            address = f"{network[number]}/{network.prefixlen}"
            commands = [f"address add {address} {flags} dev {interface}"]
            _ip(host.pid, [*commands, f"link set {interface} up", "link set lo up"])
        return {host.name: str(network[number]) for host, _, number in plugs}
