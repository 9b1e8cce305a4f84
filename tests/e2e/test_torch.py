"""torch.distributed jobs."""

import subprocess

import pytest

from cluster import CHECKOUT
from modes import MODES, UNEVEN, Mode, Recorder, assert_trained, values

EXAMPLE = CHECKOUT / "examples/train_ddp.py"
PLACES = {
    "RANK": ["0", "1", "2"],
    "LOCAL_RANK": ["0", "0", "1"],
    "WORLD_SIZE": ["3", "3", "3"],
    "LOCAL_WORLD_SIZE": ["1", "2", "2"],
    "GROUP_RANK": ["0", "1", "1"],
    "MASTER_ADDR": ["192.168.60.2"] * 3,
    "GLOO_SOCKET_IFNAME": ["eth0", "ens5", "ens5"],
}


@pytest.fixture(scope="module")
def cluster(make_module_cluster):
    cluster = make_module_cluster("qs2", "qs3")
    cluster["qs3"].rename_interface("eth0", "ens5")
    return cluster


@pytest.fixture(params=MODES)
def mode(request, cluster, peers):
    return Mode.named(request.param, cluster, peers)


def test_ranks_are_told_their_place(mode):
    ranks = mode.record(*UNEVEN)
    assert {name: values(ranks, name) for name in PLACES} == PLACES
    (port,) = set(values(ranks, "MASTER_PORT"))
    assert 1024 <= int(port) <= 65535


@pytest.mark.parametrize("name", ["openmpi4", "no-mpi"])
def test_no_torch_env(cluster, peers, name):
    ranks = Mode.named(name, cluster, peers).record(*UNEVEN, "--no-torch-env")
    assert [set(rank.env) & {*PLACES, "MASTER_PORT"} for rank in ranks] == [set()] * 3


def test_with_no_torch_env_the_user_s_own_master_is_forwarded(cluster, peers):
    exported = {"MASTER_ADDR": "qs3", "MASTER_PORT": "29500", "WORLD_SIZE": "3", "RANK": "0"}
    ranks = Mode.named("no-mpi", cluster, peers).record(*UNEVEN, "--no-torch-env", env=exported)
    for rank in ranks:
        assert [rank.env.get(name) for name in exported] == ["qs3", "29500", "3", None]


def test_x_replaces_a_torch_variable(cluster, peers):
    ranks = Mode.named("no-mpi", cluster, peers).record(*UNEVEN, "-x", "MASTER_PORT=29500")
    assert values(ranks, "MASTER_PORT") == ["29500"] * 3


def test_the_master_port_is_free_and_in_the_range(cluster):
    hold = (
        "import socket, sys\n"
        "held = [socket.create_server(('', port)) for port in range(21003, 21008)]\n"
        "print(flush=True)\n"
        "sys.stdin.read()"
    )
    take = (
        "import os, socket\n"
        "if os.environ['RANK'] == '0':\n"
        "    print(socket.create_server(('', int(os.environ['MASTER_PORT']))).getsockname()[1])"
    )
    with cluster["qs2"].popen(["python3", "-c", hold], stdin=subprocess.PIPE) as holder:
        holder.stdout.readline()
        options = ("--no-mpi", "--no-tag-output", "--port-range", "21000-21007")
        result = cluster.gpurun(*UNEVEN, *options, "python3", "-c", take, check=True)
    assert int(result.stdout) in range(21000, 21003)


def test_hosts_without_mpi_need_no_option(without_mpi):
    recorder = Recorder(without_mpi)
    result = without_mpi.gpurun(*UNEVEN, *recorder.command, check=True)
    assert result.stderr.endswith("with no MPI\n")
    assert values(recorder.ranks(), "RANK") == PLACES["RANK"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["openmpi4", "openmpi5", "mpich", "gloo"])
def test_the_example_trains(cluster, peers, name):
    result = Mode.named(name, cluster, peers).run(*UNEVEN, peers.horovod_gloo.python, EXAMPLE)
    assert_trained(result, "gloo")


@pytest.mark.slow
def test_the_example_trains_on_hosts_without_mpi(without_mpi, peers):
    result = without_mpi.gpurun(*UNEVEN, "python", EXAMPLE, env=peers.horovod_gloo.env)
    assert_trained(result, "gloo")
    assert result.stderr.splitlines()[0].endswith("with no MPI")
