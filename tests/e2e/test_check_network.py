"""The checks of the job's network; test_network.py has those that choose it."""

import pytest

from cluster.hardware import fit_gpus
from cluster.jobs import brief, check
from twins import HOSTS, NAMES, fault, launch_findings, shadow


@pytest.fixture
def trio(make_cluster):
    return make_cluster(*NAMES)


def drop(host, rule, hook="input"):
    chain = f"chain c {{ type filter hook {hook} priority 0; {rule} drop; }}"
    host.run(["nft", "-f", "-"], input=f"table inet test {{ {chain}; }}\n")


def repoint(host, name, address):
    hosts = host.path("/etc/hosts")
    lines = [line for line in hosts.read_text().splitlines() if not line.endswith(f" {name}")]
    hosts.write_text("\n".join([*lines, f"{address} {name}\n"]))


@pytest.mark.parametrize("hook", ["input", "output"])
def test_a_host_is_cut_off_in_one_direction(trio, hook):
    launcher = trio.launcher.address
    peers = f"ip saddr != {launcher}" if hook == "input" else f"ip daddr != {launcher}"
    with fault(trio, "error net.reach qs3", quick=True):
        drop(trio["qs3"], f"{peers} tcp flags syn / syn,ack", hook)


def test_only_check_tries_every_pair(make_cluster):
    cluster = make_cluster("qs2", "qs3", "qs4", "qs5", "qs6")
    with fault(
        cluster, "error net.reach qs5 qs3", quick=False, arguments=("-H", "qs[2-6]")
    ) as found:
        drop(cluster["qs5"], f"ip saddr {cluster['qs3'].address} tcp flags syn / syn,ack")
    assert "qs3 cannot connect to qs5" in found.message


def test_mtus_differ(trio):
    with fault(trio, "warning net.mtu qs3", quick=True) as found:
        trio["qs3"].run("ip link set eth0 mtu 1400")
    assert "qs3 has an MTU of 1400 on eth0, where qs[2,4] have 1500" in found.message
    assert "ip link set eth0 mtu 1500" in found.fix


@pytest.mark.parametrize("narrow", [["qs2"], ["qs4"], NAMES])
def test_a_switch_port_drops_jumbo_frames(trio, narrow):
    trio.add_network("10.1.0.0/24", dict.fromkeys(NAMES, "big0"), mtu=9000)
    arguments = (*HOSTS, "--network-interface", "big0")
    with fault(
        trio, "error net.packets " + " ".join(narrow), quick=True, arguments=arguments
    ) as found:
        for name in narrow:
            trio.set_port_mtu(trio[name], "big0", 1500)
    assert "to 9000" in found.fix


def test_a_link_is_slower_than_the_rest(trio):
    with fault(trio, "warning net.speed qs4", quick=True) as found:
        trio["qs4"].set_speed("eth0", 1000)
    assert "a link of 1 Gb/s on eth0, where qs[2-3] have 10 Gb/s" in found.message


def test_a_faster_link_is_no_fault_and_an_unknown_speed_no_pass(trio):
    with fault(trio, "unknown net.speed qs3", quick=False):
        trio["qs2"].set_speed("eth0", 10_000)
        trio["qs3"].set_speed("eth0", -1)
    trio["qs3"].set_speed("eth0", 100_000)
    assert check(trio, *HOSTS) == []


def test_one_machine_is_listed_twice(trio):
    twice = ("-H", f"qs2:1,qs3:1,{trio['qs3'].address}:1")
    assert brief(launch_findings(trio, *twice)) == [("warning", "net.duplicate", ["192.168.60.3"])]
    for host in trio.hosts:
        fit_gpus(host)
    assert brief(launch_findings(trio, *twice)) == [("error", "net.duplicate", ["192.168.60.3"])]
    assert launch_findings(trio, *twice, "--gpus", "qs3:0", "--gpus", "192.168.60.3:1") == []


@pytest.mark.parametrize("value", ["eth", "=eth0", "ib,eth0", "^lo,ens"])
def test_nccl_s_interface_matches_nothing(trio, value):
    expected = ["error net.nccl-interface qs3", "note net.interface qs3"]
    with fault(trio, *expected, quick=True, env={"NCCL_SOCKET_IFNAME": value}) as found:
        trio["qs3"].rename_interface("eth0", "ens5")
    assert "through ens5" in found.message
    assert value not in found.message.replace("have eth0", "")


def test_nccl_s_interface_is_loopback(trio):
    findings = launch_findings(trio, *HOSTS, "-x", "NCCL_SOCKET_IFNAME=lo")
    assert brief(findings) == [("error", "net.nccl-interface", NAMES)]
    assert launch_findings(trio, "-H", "qs2:2", "-x", "NCCL_SOCKET_IFNAME=lo") == []


@pytest.mark.parametrize("address", ["127.0.0.1", "192.168.60.99"])
def test_a_host_resolves_another_s_name_wrongly(trio, address):
    with fault(trio, "warning net.name qs4", quick=False) as found:
        repoint(trio["qs4"], "qs2", address)
    assert f"qs4 has the address {address} for qs2" in found.message


def test_of_two_hosts_the_one_with_the_wrong_address_is_blamed(trio):
    with fault(trio, "warning net.name qs2", quick=False, arguments=("-H", "qs2,qs3")):
        repoint(trio["qs2"], "qs3", "192.168.60.99")


def test_a_host_s_own_name_is_loopback(trio):
    with fault(trio, "warning net.name qs3", quick=False):
        repoint(trio["qs3"], "qs3", "127.0.1.1")
    for host in trio.hosts:
        repoint(host, host.name, "127.0.1.1")
    assert brief(check(trio, *HOSTS)) == [("note", "net.name", NAMES)]


def test_names_that_only_the_launcher_knows_are_no_fault(trio):
    for host in trio.hosts:
        host.write("/etc/hosts", "127.0.0.1 localhost\n")
    assert check(trio, *HOSTS) == []


@pytest.mark.parametrize("shift, words", [("+90", "ahead of"), ("-3600", "behind")])
def test_a_clock_is_off(trio, shift, words):
    """Namespaces share the real clock, so this host's `date` is off instead."""
    with fault(trio, "warning net.clock qs2", quick=False) as found:
        program = f'#!/bin/sh\nexec /usr/bin/date -d "{shift} seconds" "$@"\n'
        trio["qs2"].write("/usr/local/bin/date", program, mode=0o755)
    assert words in found.message


def test_an_interface_counts_errors(trio):
    statistics = "/sys/class/net/eth0/statistics"
    shadow(trio["qs2"], f"{statistics}/rx_errors", "5000\n")
    shadow(trio["qs2"], f"{statistics}/rx_packets", "90000000000\n")
    with fault(trio, "warning net.errors qs3", quick=False) as found:
        shadow(trio["qs3"], f"{statistics}/rx_errors", "5000\n")
    assert "5000 errors" in found.message
