"""The checks of a host's disks, limits, memory, system and RDMA."""

from pathlib import Path

import pytest

from cluster.hardware import ACTIVE, UNCABLED, cover, fit_gpus, fit_rdma
from cluster.jobs import Running, brief, check
from twins import HOSTS, NAMES, fault, shadow

IN_CONTAINERS = (*HOSTS, "--container", "job")
WITHOUT_NCCL = (*HOSTS, "--skip-check", "gpu.allreduce,gpu.xid")


@pytest.fixture
def trio(make_cluster):
    return make_cluster(*NAMES)


@pytest.fixture(scope="module")
def docker_hosts(make_module_cluster):
    cluster = make_module_cluster(*NAMES, docker=True)
    cluster.start_containers("job")
    return cluster


def restart(host, *run_args):
    host.run("docker rm -f job")
    return host.start_container("job", run_args=run_args)


@pytest.fixture
def contained(docker_hosts):
    """A test may start qs3's container anew."""
    yield docker_hosts
    restart(docker_hosts["qs3"])


@pytest.mark.parametrize(
    "run_args, expected, quick, words",
    [
        (["--shm-size=64m"], "warning host.shm", True, "only 64 MiB of /dev/shm in the container"),
        (["--ulimit=nofile=256"], "warning host.open-files", True, "only 256 files"),
        (["--memory=300m"], "warning host.memory", False, "only 300 MiB of memory"),
    ],
)
def test_a_container_s_limit_is_low(contained, run_args, expected, quick, words):
    with fault(contained, f"{expected} qs3", quick=quick, arguments=IN_CONTAINERS) as found:
        restart(contained["qs3"], *run_args)
    assert words in found.message


def test_a_login_s_open_file_limit_is_low(trio):
    trio["qs2"].write("/root/.bashrc", "ulimit -Sn 1024\n")
    with fault(trio, "warning host.open-files qs4", quick=True):
        trio["qs4"].write("/root/.bashrc", "ulimit -Sn 512\n")


@pytest.mark.parametrize(
    "folder, options, fill, severity, words",
    [
        ("/root/work", "size=4m", "cat /dev/zero >/root/work/fill", "error", "a full disk under"),
        ("/root/work", "nr_inodes=2", "touch /root/work/fill", "error", "no inodes left"),
        ("/root/work", "size=50m", "true", "warning", "only 50 MiB free under"),
        ("/tmp", "size=4m", "cat /dev/zero >/tmp/fill", "error", "a full disk under /tmp"),
    ],
)
def test_a_disk_is_full(trio, folder, options, fill, severity, words):
    for host in trio.hosts:
        host.run("mkdir /root/work")
    trio["qs2"].run("mount -t tmpfs -o ro,size=4k tmpfs /root/work")
    arguments = (*HOSTS, "--workdir", "/root/work")
    with fault(trio, f"{severity} host.disk qs3", quick=True, arguments=arguments) as found:
        remount = ",remount" if folder == "/tmp" else ""
        trio["qs3"].run(f"mount -t tmpfs -o {options}{remount} tmpfs {folder} && ({fill} || true)")
    assert words in found.message


def test_little_memory_is_free(trio):
    with fault(trio, "warning host.memory qs2", quick=False) as found:
        shadow(trio["qs2"], "/proc/meminfo", "MemTotal: 1073741824 kB\nMemAvailable: 8388608 kB\n")
    assert "only 8.0 GiB of its 1024.0 GiB" in found.message


def test_the_kernel_and_the_system_differ(trio):
    with fault(trio, "warning host.system qs3", "note host.system qs4", quick=False) as found:
        trio["qs3"].path("/etc").joinpath("os-release").unlink()
        trio["qs3"].write("/etc/os-release", 'NAME="Rocky Linux"\nID="rocky"\nVERSION_ID="9.4"\n')
        shadow(trio["qs4"], "/proc/sys/kernel/osrelease", "4.18.0-553.el8\n")
    assert "qs3 has rocky 9, where" in found.message
    assert "qs4 has Linux 4.18.0-553.el8, where" in found.message


def test_an_earlier_job_left_a_rank_but_a_running_job_is_no_leftover(trio):
    job = Running(trio, *HOSTS, "sh", "-c", "echo ready $$; exec sleep 600")
    job.ready(6)
    with fault(trio, "warning host.leftovers qs3", quick=False) as found:
        orphan = "OMPI_COMM_WORLD_RANK=5 setsid sleep 600 >/dev/null 2>&1 & echo $!"
        pid = trio["qs3"].run(orphan).stdout.strip()
    assert f"sleep ({pid})" in found.message
    assert found.fix.endswith(f"kill {pid}")


# RDMA


@pytest.fixture
def fabric(trio):
    for host in trio.hosts:
        fit_rdma(host, ACTIVE, ACTIVE, UNCABLED)
    return trio


def test_a_port_is_down(fabric):
    with fault(fabric, "warning rdma.port qs3", quick=True) as found:
        fit_rdma(fabric["qs3"], ACTIVE, UNCABLED, UNCABLED)
    assert "qs3 has 1 active RDMA port, where qs[2,4] have 2\nDown: mlx5_1:1." in found.message
    assert check(fabric, *HOSTS, "--tcp") == []
    for chosen in ("mlx5_0", "=mlx5_0:1", "^mlx5_1"):
        assert check(fabric, *HOSTS, env={"NCCL_IB_HCA": chosen}) == []


def test_nccl_s_devices_match_no_port(fabric):
    findings = check(fabric, *HOSTS, env={"NCCL_IB_HCA": "mlx5_9"})
    assert brief(findings) == [("warning", "rdma.access", NAMES)]


def test_a_gpu_host_with_no_port_up_cannot_join(fabric):
    for host in fabric.hosts:
        fit_gpus(host, model="GeForce")
    with fault(fabric, "error rdma.port qs2", quick=True, arguments=WITHOUT_NCCL):
        fit_rdma(fabric["qs2"], UNCABLED, UNCABLED, UNCABLED)


def test_no_subnet_manager_runs(trio):
    for host in trio.hosts:
        fit_rdma(host, UNCABLED)
    with fault(trio, "warning rdma.port qs2 qs3 qs4", quick=True) as found:
        for host in trio.hosts:
            fit_rdma(host, {**ACTIVE, "state": "2: INIT"})
    assert "opensm" in found.fix


def test_a_port_is_slower_than_the_rest(trio):
    storage = {**ACTIVE, "rate": "100 Gb/sec (2X HDR)"}
    fit_rdma(trio["qs2"], storage, ACTIVE, ACTIVE)
    for name in ("qs3", "qs4"):
        fit_rdma(trio[name], ACTIVE, ACTIVE, storage)
    with fault(trio, "warning rdma.speed qs4", quick=True) as found:
        fit_rdma(trio["qs4"], {**ACTIVE, "rate": "200 Gb/sec (2X NDR)"}, ACTIVE, storage)
    assert "mlx5_0:1 at 200 Gb/s, where qs[2-3] have 400 Gb/s" in found.message


def test_a_link_flaps(fabric):
    fit_rdma(fabric["qs2"], {**ACTIVE, "counters/link_downed": 1}, ACTIVE)
    with fault(fabric, "warning rdma.flaps qs4", quick=False) as found:
        shadow(fabric["qs4"], "/proc/uptime", "172800.00 1.00\n")
        fit_rdma(fabric["qs4"], ACTIVE, {**ACTIVE, "counters/link_downed": 37})
    assert "mlx5_1:1 37 times in 2.0 days" in found.message


def test_gpudirect_is_missing(fabric):
    for host in fabric.hosts:
        fit_gpus(host)
        modules = cover(host, "/sys/module")
        if host.name != "qs4":
            (modules / "nvidia_peermem").mkdir()
    version = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  550.54.15  Release Build\n"
    cover(fabric["qs4"], "/proc/driver")
    fabric["qs4"].write("/proc/driver/nvidia/version", version)
    for host in fabric.hosts:
        shadow(host, "/proc/sys/kernel/osrelease", "5.15.0-91-generic\n")
    with fault(fabric, "warning rdma.gpudirect qs3", quick=False, arguments=WITHOUT_NCCL):
        fabric["qs3"].path("/sys/module/nvidia_peermem").rmdir()


def test_a_container_cannot_use_rdma(make_cluster):
    cluster = make_cluster("qs2", "qs3", docker=True)
    shown = "--volume=/sys/class:/sys/class:ro"
    able = [shown, "--device=/dev/infiniband", "--cap-add=IPC_LOCK"]
    for host in cluster.hosts:
        fit_rdma(host, ACTIVE)
        host.start_container("job", run_args=able)
    arguments = ("-H", "qs2,qs3", "--container", "job")

    with fault(cluster, "warning rdma.access qs3", quick=True, arguments=arguments) as found:
        restart(cluster["qs3"], shown)
    assert "cannot open the RDMA device mlx5_0 in the container" in found.message

    restart(cluster["qs3"], *able)
    with fault(cluster, "warning rdma.memlock qs3", quick=True, arguments=arguments) as found:
        restart(cluster["qs3"], shown, "--device=/dev/infiniband", "--ulimit=memlock=65536")
    assert "may lock only 64 KiB of memory in the container" in found.message
    assert "--ulimit memlock=-1" in found.fix

    restart(cluster["qs3"], *able).hide(*Path("/usr/lib").glob("*/libibverbs.so.1"))
    findings = check(cluster, *arguments, "--no-mpi")
    assert brief(findings) == [("warning", "rdma.access", ["qs3"])]
    assert "no libibverbs" in findings[0]["message"]
